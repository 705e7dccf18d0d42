"""A JSON document of any size. The structure around the records is walked here, and each record is decoded whole."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping
from json import JSONDecodeError
from pathlib import Path
from typing import Any

from mdm.connectors.json_values import DECODER, as_records
from mdm.connectors.options import listed, take
from mdm.connectors.records import LONGEST_RECORD, Records, table_of, too_deep, too_long
from mdm.connectors.table import Table
from mdm.connectors.text_file import TextFile
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.nesting import DEEPEST

PIECE = 1 << 20
WHOLE = "."
"""As the option `records`: the document's own items, or the document itself."""
_SPACE = re.compile(r"[ \t\n\r\ufeff]*")
_USUAL = {"data", "items", "records", "results", "rows", "value", "entry", "hits", "content"}


def read(path: Path, options: Mapping[str, str]) -> Table:
    place, encoding, lists = take(path, "json", options, "records", "encoding", "lists")
    file = TextFile.at(path, encoding)
    place = place or _find_records(file)
    others: set[str] = set()
    table = table_of(path, lambda: _records(file, place, others), listed(lists), file.notes)
    if others and "records" not in options:
        table.notes.append(f"{path.name}: read the list '{place}', and not {', '.join(sorted(others)[:5])}.")
    table.options.update({} if place == WHOLE else {"records": place})
    return table


def envelope(path: Path, encoding: str | None) -> dict[str, Any]:
    """The plain values that stand beside a page's records, by dotted name. A list of links counts by relation."""
    scanner, members = _Scanner(TextFile.at(path, encoding)), dict[str, Any]()
    for place, value, text in scanner.walk(WHOLE) if scanner.peek() == "{" else ():
        if not text and type(value) is not list and len(members) < 1_000:
            members[place] = value
        elif place in ("link", "links") and type(value) is dict and value.get("relation", value.get("rel")) == "next":
            members["links.next"] = value.get("url", value.get("href"))
    return members


class _Scanner:
    def __init__(self, file: TextFile) -> None:
        self.path, self._pieces = file.path, file.pieces(PIECE)
        self._text, self._at, self._lines, self.items = "", 0, 1, 0

    def _extend(self) -> bool:
        if piece := next(self._pieces, ""):
            self._lines += self._text.count("\n", 0, self._at)
            self._text, self._at = self._text[self._at :] + piece, 0
        return bool(piece)

    def peek(self) -> str:
        """The next mark, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._text, self._at):
                self._at = space.end()
            if self._at < len(self._text) or not self._extend():
                return self._text[self._at : self._at + 1]

    def take(self, marks: str) -> str:
        if not (mark := self.peek()) or mark not in marks:
            raise self._invalid(f"expecting {' or '.join(map(repr, marks))}" if mark else "it ends too soon", self._at)
        self._at += 1
        return mark

    def value(self) -> tuple[Any, str]:
        self.peek()
        while True:
            try:
                value, end = DECODER.raw_decode(self._text, self._at)
                if end - self._at > LONGEST_RECORD:
                    raise too_long(self.path, self.items + 1)
                # A number at the very end may go on in the next piece.
                if end < len(self._text) - 2 or not self._extend():
                    text, self._at = self._text[self._at : end], end
                    return value, text
            except RecursionError:
                raise too_deep(self.path) from None
            except JSONDecodeError as error:
                cut = error.msg.startswith("Unterminated") or error.pos > len(self._text) - 12
                if cut and len(self._text) - self._at > LONGEST_RECORD:
                    raise too_long(self.path, self.items + 1) from None
                if not (cut and self._extend()):
                    raise self._invalid(error.msg.lower().removesuffix(" at"), error.pos) from None

    def each(self, closing: str) -> Iterator[None]:
        """Stops before each item of the array or object that starts here."""
        self._at += 1
        while self.peek() != closing:
            yield
            if self.take("," + closing) == closing:
                return
        self._at += 1

    def walk(self, place: str, depth: int = 0) -> Iterator[tuple[str, Any, str]]:
        """Each array's items with its place, and each place with no text as it is reached."""
        if depth > DEEPEST:
            raise too_deep(self.path)
        if (mark := self.peek()) == "[":
            yield place, [], ""
            for _ in self.each("]"):
                yield place, *self.value()
                self.items += 1
        elif mark == "{":
            for _ in self.each("}"):
                if self.peek() != '"':
                    raise self._invalid("expecting a name in double quotes", self._at)
                key = self.value()[0]
                self.take(":")
                yield from self.walk(f"{place}.{key}" if depth else key, depth + 1)
        else:
            yield place, self.value()[0], ""

    def _invalid(self, problem: str, at: int) -> InputError:
        line = self._lines + self._text.count("\n", 0, at)
        return InputError(f"{self.path}, line {line:,}: not valid JSON: {problem}. Mend it, or export it again.")


def _find_records(file: TextFile) -> str:
    """The largest list of objects, unless the document looks like one record that has lists."""
    scanner, sizes, counts, plain = _Scanner(file), Counter[str](), Counter[str](), 0
    if not (mark := scanner.peek()):
        raise InputError(f"{file.path} is empty. To say that there are no records, it should hold [].")
    if mark != "{":
        return WHOLE
    members = Counter[str]()
    for place, value, text in scanner.walk(WHOLE):
        if not text and type(value) is not list:
            plain += 1
            members[place.partition(".")[2]] += 1
        elif type(value) is dict or (not text and place.rpartition(".")[2].lower() in _USUAL):
            sizes[place] += len(text)
            counts[place] += 1
        if sizes[place] > 1 << 18:
            return place
        if plain > 10_000:
            break
    # Objects of the same members under different names are records by their ids, or columns as pandas writes them.
    if plain > 10_000 or (not sizes and "" not in members and len(members) > 1 and plain > 2 * len(members)):
        raise InputError(f"{file.path} holds no list of records. Export it as an array of objects.")
    if not sizes:
        return WHOLE
    largest = max(sizes, key=sizes.__getitem__)
    is_envelope = plain < 3 or counts[largest] > 3 or largest.rpartition(".")[2].lower() in _USUAL
    return largest if is_envelope and (not scanner.peek() or largest.lower() in _USUAL) else WHOLE


def _values(scanner: _Scanner, wanted: str, others: set[str]) -> Iterator[tuple[Any, str]]:
    found = wanted == WHOLE
    while mark := scanner.peek():
        if wanted == WHOLE and mark != "[":
            if mark != "{":
                scanner.take("[{")
            yield scanner.value()
            scanner.items += 1
            continue
        for place, value, text in scanner.walk(WHOLE):
            if place == wanted and (text or value is None or type(value) is list):
                found = True
                yield from [(value, text)] if text else ()
            elif type(value) is dict and len(others) < 100:
                others.add(place)
    if not found:
        raise InputError(f"{scanner.path} has no list '{wanted}' for the option 'records'. {choices(wanted, others)}")


def _records(file: TextFile, place: str, others: set[str]) -> Iterator[Records]:
    chunk: list[tuple[int, Any, str]] = []
    size = 0
    for number, (value, text) in enumerate(_values(_Scanner(file), place, others), 1):
        chunk.append((number, value, text))
        if (size := size + len(text)) > PIECE:
            yield as_records(chunk)
            chunk, size = [], 0
    yield as_records(chunk)
