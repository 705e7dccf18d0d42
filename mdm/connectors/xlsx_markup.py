"""The XML inside a workbook.

A regular expression takes each block of cells that is written in the usual way, and expat takes any other. Both
see only fragments, in which no entity can be declared.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from io import TextIOWrapper
from pathlib import Path
from xml.parsers import expat
from zipfile import ZipFile

import polars as pl

from mdm.connectors.records import LONGEST_RECORD, too_deep
from mdm.model.errors import InputError
from mdm.model.nesting import DEEPEST

BLOCK = 1 << 21
UNCALCULATED = "uncalculated"
_LARGEST_SMALL_PART = 1 << 25
_SCHEMA = dict.fromkeys(("column", "row", "style", "kind", "value"), pl.String)
_PLAIN_TEXT = r'<t(?: xml:space="preserve")?>([^<]*)</t>'
_CELL = re.compile(
    r'<c r="([A-Z]{1,3})([0-9]+)"(?: s="([0-9]+)")?(?: t="([A-Za-z]+)")?(?: ?/>|></c>|>'
    r'(?:<v>|<is><t(?: xml:space="preserve")?>)([^<]*)(?:</v>|</t></is>)</c>)'
)
_MERGED = re.compile(rb"""mergeCell\s+ref=["']([A-Z]{1,3})([0-9]{1,7}):[A-Z]{1,3}([0-9]{1,7})["']""")
_STRING = re.compile(f"<si>{_PLAIN_TEXT}</si>")
_UNUSUAL = re.compile(r"&(?!(?:amp|lt|gt|quot|apos);)|<[!?]")
_ENTITIES = {"&amp;": "&", "&lt;": "<", "&gt;": ">", "&quot;": '"', "&apos;": "'"}


@cache
def place_of(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(reversed(letters))) - 1


def _letters(place: int) -> str:
    return (_letters(place // 26 - 1) if place >= 26 else "") + chr(65 + place % 26)


def _parse(
    path: Path,
    text: str | bytes,
    start: Callable[[list[str], dict[str, str]], None],
    data: Callable[[list[str], str], None] | None = None,
) -> None:
    """Handlers get the names of the open elements."""
    names: list[str] = []

    def opened(name: str, attributes: dict[str, str]) -> None:
        names.append(name.rpartition(":")[2])
        if len(names) > DEEPEST:
            raise too_deep(path)
        start(names, attributes)

    def refuse(*_: object) -> None:
        raise InputError(f"{path} declares XML entities, which no workbook does. Save it again as .xlsx.")

    parser = expat.ParserCreate()
    parser.buffer_text, parser.StartElementHandler, parser.StartDoctypeDeclHandler = True, opened, refuse
    parser.EndElementHandler = lambda _: names.pop()
    if data:
        parser.CharacterDataHandler = lambda characters: data(names, characters)
    parser.Parse(text, True)


def tags(path: Path, archive: ZipFile, part: str) -> dict[str, list[dict[str, str]]]:
    """The attributes of a small part's elements, by `parent/name`."""
    found = defaultdict[str, list[dict[str, str]]](list)

    def start(names: list[str], attributes: dict[str, str]) -> None:
        if attributes and len(names) <= 3:
            found["/".join(names[-2:])].append({key.rpartition(":")[2]: text for key, text in attributes.items()})

    if archive.getinfo(part).file_size > _LARGEST_SMALL_PART:
        raise InputError(f"{path}: its part {part} has over {_LARGEST_SMALL_PART:,} bytes, which is the limit.")
    _parse(path, archive.read(part), start)
    return found


def _blocks(path: Path, archive: ZipFile, part: str, container: str, item: str) -> Iterator[str]:
    """The container's content, cut after whole items."""
    with TextIOWrapper(archive.open(part), encoding="utf-8-sig") as stream:
        text = stream.read(max(BLOCK, 1 << 20))
        if "<!DOCTYPE" in text[:4096]:
            _parse(path, text, lambda *_: None)
        if not (opening := re.search(rf"<(\w{{1,20}}:|){container}(?:\s[^<>]*?)?(/?)>", text)) or opening[2]:
            return
        text, closing, item_end = text[opening.end() :], f"</{opening[1]}{container}>", f"</{opening[1]}{item}>"
        while (end := text.find(closing)) < 0:
            done, mark, text = text.rpartition(item_end)
            yield done + mark
            if len(text) > LONGEST_RECORD:
                # Rows with nothing but a style close themselves.
                text = re.sub(r"<row [^<>]*/>", "", text)
            if len(text) > LONGEST_RECORD:
                raise InputError(f"{path} has a row or value of over {LONGEST_RECORD:,} characters, the limit.")
            if not (more := stream.read(BLOCK)):
                raise expat.ExpatError
            text += more
        yield text[:end]
        while stream.read(BLOCK):  # Only at the end is the checksum tested.
            pass


def _is_text(names: list[str]) -> bool:
    return names[-1] == "v" or (names[-1] == "t" and "rPh" not in names)  # rPh says how to pronounce it.


def shared_strings(path: Path, archive: ZipFile, part: str) -> Iterator[pl.Series]:
    for block in _blocks(path, archive, part, "sst", "si"):
        usual = _STRING.findall(block)
        if block.count("<") == 4 * len(usual) and not _UNUSUAL.search(block):
            yield pl.Series(usual, dtype=pl.String).str.replace_many(_ENTITIES)
        else:
            yield _any_strings(path, block)


def _any_strings(path: Path, block: str) -> pl.Series:
    strings: list[list[str]] = [[]]
    _parse(
        path,
        f"<x>{block}</x>",
        lambda names, _: strings.append([]) if names[-1] == "si" else None,
        lambda names, text: strings[-1].append(text) if _is_text(names) else None,
    )
    return pl.Series(["".join(pieces) for pieces in strings[1:]], dtype=pl.String)


def cells(path: Path, archive: ZipFile, part: str) -> Iterator[pl.DataFrame]:
    """Each cell's column letters, row, style, kind and value, as text that is empty where absent."""
    row = 0
    for block in _blocks(path, archive, part, "sheetData", "row"):
        usual = _CELL.findall(block)
        if usual and block.count("<c") == len(usual) and not _UNUSUAL.search(block):
            frame = pl.DataFrame(list(zip(*usual, strict=True)), _SCHEMA, orient="col")
            row = int(usual[-1][1])
            yield frame.with_columns(pl.col("value").str.replace_many(_ENTITIES)) if "&" in block else frame
        elif block:
            frame, row = _any_cells(path, block, row)
            yield frame


def merged_cells(archive: ZipFile, part: str) -> set[tuple[int, int, int]]:
    """Each one's place, first row and last row. They are listed after the rows, so they take a pass of their own."""
    found, tail = set(), b""
    with archive.open(part) as stream:
        while piece := stream.read(BLOCK):
            found.update(_MERGED.findall(text := tail + piece))
            tail = text[-100:]
    return {(place_of(letters.decode()), int(top), int(bottom)) for letters, top, bottom in found}


def _any_cells(path: Path, block: str, row: int) -> tuple[pl.DataFrame, int]:
    found: list[list[str]] = [[""] * 5]
    formulas: list[list[str]] = []
    place = -1

    def start(names: list[str], attributes: dict[str, str]) -> None:
        nonlocal row, place
        if names[-1] == "c":
            letters = attributes.get("r", "").rstrip("0123456789")[:3]
            place = place_of(letters) if letters else place + 1
            found.append([letters or _letters(place), str(row), attributes.get("s", ""), attributes.get("t", ""), ""])
        elif names[-1] == "row":
            row, place = int(attributes.get("r", row + 1)), -1
        elif names[-1] == "f":
            formulas.append(found[-1])

    def data(names: list[str], text: str) -> None:
        if _is_text(names):
            found[-1][4] += text

    _parse(path, f"<x>{block}</x>", start, data)
    for cell in formulas:
        cell[3] = cell[3] if cell[4] or cell[3] == "str" else UNCALCULATED
    return pl.DataFrame(found[1:], _SCHEMA, orient="row"), row
