"""Tells a file's format. Names often mislead (an `.xls` that is a web page), so the content speaks first."""

import re
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from mdm.model.errors import InputError

_EXTENSIONS = {
    **dict.fromkeys((".parquet", ".pq", ".parq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "excel"),
    **dict.fromkeys((".jsonl", ".ndjson"), "jsonl"),
    **dict.fromkeys((".xml", ".rss", ".atom"), "xml"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".fwf", ".prn"), "fixed"),
    ".json": "json",
    ".flat": "flat",
}
_SIGNATURES = {
    b"\x1f\x8b": "gzip",
    b"PAR1\x15": "parquet",
    b"\xd0\xcf\x11\xe0": "excel",
    b"SQLite format 3\0": "sqlite",
}
_UNREAD = {".pdf", ".ods", ".xlsb", ".numbers", ".doc", ".docx", ".mdb", ".accdb", ".tar", ".7z", ".rar", ".bz2", ".xz"}
_FLAT_RECORD = re.compile(r"\d+\|[^|\n]+\|[^|\n]*\|[^|\n]*\|[^|\n]*\|")


def packing_of(path: Path) -> str | None:
    """`gzip`, `zip`, or a binary format."""
    with path.open("rb") as stream:
        start = stream.read(16)
    if start.startswith((b"PK\x03\x04", b"PK\x05\x06")):
        with suppress(BadZipFile, UnicodeError, NotImplementedError), ZipFile(path) as archive:
            if {"[Content_Types].xml", "mimetype"} & set(archive.namelist()):
                return "excel"
        return "zip"
    return next((name for signature, name in _SIGNATURES.items() if start.startswith(signature)), None)


def format_of(path: Path) -> str:
    extension = path.suffix.lower()
    if extension in _UNREAD:
        raise InputError(f"{path}: {extension} files cannot be read. Save it as CSV or Parquet, or name a reader.")
    if packing := packing_of(path):
        return packing
    with path.open("rb") as stream:
        start = stream.read(1 << 14)
    # Only ASCII marks are looked for, so there is no need to know the encoding.
    text = start.replace(b"\0", b"").decode("latin-1").lstrip("\xef\xbb\xbf\xfe\xff\x1e \t\r\n")
    named = _EXTENSIONS.get(extension)
    if re.match(r"(?is)(<\?xml[^>]*>\s*|<!--.*?-->\s*){0,5}<(!doctype html|html|table|head|body|meta)[\s>]", text):
        return "html" if named != "xml" or "<html" in text.lower() else "xml"
    if re.match(r"\{[^\n]*\}\s*\n\s*\{", text) and not re.match(r'\{"(data|items|results)":', text):
        return "jsonl"
    if named == "jsonl" and re.match(r"\[|\{\s*\n", text) and not re.match(r"\[[^\n]*\]\s*\n\s*\S", text):
        return "json"
    if named:
        return named
    if re.match(r'\[\s*[{\]]|\{\s*["}]', text):
        return "json"
    if re.match(r"<[?!]|<[\w:.-]+(\s+[\w:]+=[^>]*)?>\s*<", text):
        return "xml"
    if _FLAT_RECORD.match(text) and ("#$" in text or path.with_name("object.xml").is_file()):
        return "flat"
    first, *others = text.splitlines()[:6] or [""]
    gaps = [line for line in (first, *others) if re.search(r"\S {2,}\S", line)]
    return "fixed" if len(gaps) > len(others) / 2 and not re.search(r"[,;\t|]", gaps[0]) else "csv"
