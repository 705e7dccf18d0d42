"""A file or a paged service on the web."""

import re
from collections.abc import Iterator
from contextlib import closing, suppress
from dataclasses import replace
from hashlib import file_digest
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import httpx

from mdm.connectors.combined import combine_nested
from mdm.connectors.downloads import Download, Downloader, NotFoundError
from mdm.connectors.feeds import feed_envelope
from mdm.connectors.formats import format_of
from mdm.connectors.json_document import envelope
from mdm.connectors.readers import ReadOptions, open_file
from mdm.connectors.table import Batch, Table
from mdm.connectors.text_file import BAD_BYTES, TextFile
from mdm.model.errors import ConfigError, InputError
from mdm.model.locations import Location

_NEXT_LINK = re.compile(r"(.*\.)?(next(_?page)?(_?(records)?(url|link))?|next\.(href|url|link)|__next)", re.IGNORECASE)
# These match the last part of a member's or a header's name, in lower case and with its letters alone.
_SAYS_MORE = re.compile(r"(has|is)?(more|next|truncated)\w*")
_SAYS_LAST = re.compile(r"(is)?last(page)?|done")
_TOKEN = re.compile(
    r"(has)?(more|next\w*)|\w*(cursor|continuation|pagetoken|pagingtoken)\w*|prevarchive|after|scrollid"
)
_ROW_COUNT = re.compile(r"total(count|items|results|records|rows|size|elements|entries)?|(record|item)?count")
_PAGE_COUNT = re.compile(r"(wp)?(total|n|nb|num|numberof)?pages|(total)?pages?count|lastpage")
_PAGING_HEADER = re.compile(r"(x-(wp-|ms-|pagination-)?)?(total.*|page-count|has-more|next-(page|cursor)|continuation)")
_DECODED = ("csv", "fixed", "flat", "json", "jsonl", "html")


def read_web(location: Location, reading: ReadOptions) -> Table:
    with (
        closing(Downloader(location, reading.folder)) as site,
        TemporaryDirectory(prefix=".web-", dir=reading.scratch) as scratch,
    ):
        return combine_nested(
            location.where,
            lambda lists: _pages(location, site, replace(reading, lists={*reading.lists, *lists}), Path(scratch)),
        )


def _pages(location: Location, site: Downloader, reading: ReadOptions, scratch: Path) -> Iterator[tuple[str, Table]]:
    paging, seen, total, members = location.connection.paging, set[bytes](), 0, dict[str, Any]()
    parameter = paging.parameter or paging.by
    first = paging.first if paging.first is not None else int(paging.by == "page")
    url: httpx.URL | None = (
        site.start.copy_set_param(parameter, first) if paging.by in ("page", "offset") else site.start
    )
    while url is not None:
        if len(seen) == paging.max_pages:
            raise InputError(f"{location.where} has over {paging.max_pages:,} pages. If so it should, raise max_pages.")
        try:
            page = site.get(url, scratch)
        except NotFoundError:
            if seen and paging.by in ("page", "offset") and not _sign_of_more(members, total, len(seen)):
                return  # So some services say that the pages have run out.
            raise
        if seen and not page.path.stat().st_size:
            return
        with page.path.open("rb") as file:
            if (digest := file_digest(file, "sha256").digest()) in seen:
                raise ConfigError(f"{location.where} gave the same page twice. Check the connection's paging.")
            seen.add(digest)
        in_charset = _in_charset(page, reading)
        table = open_file(page.path, in_charset, location.where)
        rows: list[int] = []
        table.notes[:] = [note.replace(page.path.name, location.where) for note in table.notes]
        yield "", replace(table, batches=_counted(table.batches, rows))
        total += sum(rows)
        if "records" in table.options:  # A last, empty page could not show where the records are.
            reading = replace(reading, options={**(reading.options or {}), "records": table.options["records"]})
        if paging.by == "none":
            return
        page, members = _with_envelope(page, in_charset)
        if paging.by in ("page", "offset"):
            step = len(seen) if paging.by == "page" else total
            url = site.start.copy_set_param(parameter, first + step) if sum(rows) else None
        else:
            url = _following(location, site, page, members, total, len(seen))


def _in_charset(page: Download, reading: ReadOptions) -> ReadOptions:
    """A server's default of UTF-8 says nothing about the files that it holds."""
    if page.charset in (None, "utf-8", "utf8", "us-ascii", "binary") or reading.is_plugin:
        return reading
    options, kind = reading.options or {}, reading.reader or format_of(page.path)
    if kind == "xml":
        _recode_xml(page)
    elif kind in _DECODED and "encoding" not in options:
        return replace(reading, options={**options, "encoding": TextFile.at(page.path, None, page.charset).encoding})
    return reading


def _recode_xml(page: Download) -> None:
    """XML that declares no encoding must be UTF-8."""
    with TextFile.at(page.path, None, page.charset).open() as text:
        if not re.match(r"\s*<\?xml[^>]*encoding", start := text.read(200)):
            page.path.unlink()  # The open stream goes on reading the old file.
            with page.path.open("w", encoding="utf-8") as copy:
                # XML forbids U+FFFE, so a bad byte is still refused.
                pieces = chain([start], iter(lambda: text.read(1 << 20), ""))
                copy.writelines(piece.replace(BAD_BYTES, "\ufffe") for piece in pieces)


def _with_envelope(page: Download, reading: ReadOptions) -> tuple[Download, dict[str, Any]]:
    """What stands beside the page's records, and the headers that services add for paging."""
    members = {name: value for name, value in page.headers.items() if _PAGING_HEADER.fullmatch(name)}
    match reading.reader or format_of(page.path):
        case "json":
            return page, members | envelope(page.path, (reading.options or {}).get("encoding"))
        case "xml":
            members |= feed_envelope(page.path)
            return replace(page, next_link=page.next_link or members.get("next")), members
    return page, members


def _counted(batches: Iterator[Batch], counts: list[int]) -> Iterator[Batch]:
    for batch in batches:
        counts.append(batch.rows.height + len(batch.unreadable))
        yield batch


def _following(
    location: Location, site: Downloader, page: Download, members: dict[str, Any], rows: int, pages: int
) -> httpx.URL | None:
    paging = location.connection.paging
    texts = {name: value for name, value in members.items() if isinstance(value, str) and value}
    if paging.next:
        lead = texts.get(paging.next)
    else:
        links = (value for name, value in texts.items() if _NEXT_LINK.fullmatch(name))
        lead = page.next_link or next((link for link in links if re.match(r"https?://|[/?]|\w+\?", link)), None)
    if lead is None:
        if sign := _sign_of_more(members, rows, pages) if pages == 1 else _says_more(members):
            raise ConfigError(
                f"{location.where} seems to have more pages, going by '{sign}'. Give the connection "
                f"`paging: {{{_likely_paging(sign, members)}}}`, with the parameter that the service's manual names, "
                "or `paging: {by: none}` to read this page alone."
            )
        return None
    if paging.by == "cursor":
        return site.start.copy_set_param(paging.parameter or "cursor", lead)
    with suppress(httpx.InvalidURL):
        if site.serves(url := page.url.join(lead)):
            return url
    raise InputError(f"{location.where} puts its next page on another host, which is not followed.")


def _sign_of_more(members: dict[str, Any], rows: int, pages: int) -> str | None:
    """The name of a member which shows that the rows and pages so far are not all."""
    for name, value in members.items():
        word, text = _bare_name(name), "" if value is None else str(value).lower()
        number = int(text[:18]) if text.isdecimal() else 0
        if (_ROW_COUNT.fullmatch(word) and number > rows) or (_PAGE_COUNT.fullmatch(word) and number > pages):
            return name
        if pages == 1 and _is_token(name, value):
            return name
    return _says_more(members)


def _likely_paging(sign: str, members: dict[str, Any]) -> str:
    """Only advice: a service ignores a parameter that it does not know, or may take it for a filter."""
    for name, value in members.items():
        last = name.rpartition(".")[2]
        if _is_token(name, value) and not re.search("prev|start|before", last, re.IGNORECASE):
            if re.search("next.?(page|offset)$", last, re.IGNORECASE) and str(value).isdecimal():
                break
            # `nextPageToken` goes back as `pageToken`, and `next_cursor` as `cursor`.
            parameter = re.sub("^(?:next|end)[-_]?(.)", lambda found: found[1].lower(), last)
            return f"by: cursor, next: {name}, parameter: {'cursor' if parameter == 'next' else parameter}"
    words = {_bare_name(name) for name in members}
    counter = next((word for word in ("offset", "skip") if word in words and "page" not in _bare_name(sign)), "page")
    return f"by: {'page' if counter == 'page' else 'offset'}, parameter: {counter}"


def _is_token(name: str, value: Any) -> bool:
    word, text = _bare_name(name), "" if value is None else str(value).lower()
    # An offset that is a number tells where this page starts; any other leads to the next.
    is_named_so = _TOKEN.fullmatch(word) or (word == "offset" and not text.isdecimal())
    return bool(is_named_so) and text not in ("", "0", "-1", "false", "true")


def _says_more(members: dict[str, Any]) -> str | None:
    """A last page may still have a cursor, or a total that has since grown. This is a plain yes."""
    words = {"true": _SAYS_MORE, "false": _SAYS_LAST}
    said = ((name, words.get(str(value).lower())) for name, value in members.items())
    return next((name for name, pattern in said if pattern and pattern.fullmatch(_bare_name(name))), None)


def _bare_name(name: str) -> str:
    return re.sub("^x-(ms-|pagination-)?|[^a-z]", "", name.rpartition(".")[2].lower())
