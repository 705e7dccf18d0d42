"""A JSON document of any size, from ijson's stream of events.

It is an array, an object that holds one, or one object after another. `records` takes a dotted path to the array, such
as `result.people`, or `.` for the document itself. By default it is the largest list of objects. Numbers keep every
digit, `NaN` is empty, and a last comma is passed over.
"""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain, count
from pathlib import Path
from typing import Any

import ijson

from mdm.connectors.json_values import HALF_A_CHARACTER, as_records, number_text
from mdm.connectors.options import listed, take
from mdm.connectors.records import LONGEST_RECORD, Records, table_of, too_deep, too_long
from mdm.connectors.table import Table
from mdm.connectors.text_file import BAD_BYTES, TextFile
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.nesting import DEEPEST

PIECE = 1 << 16
WHOLE = "."
"""As the option `records`: the document's own items, or the document itself."""
_LAX = re.compile(
    r"""(?P<strict>(?:[^",NI\ufeff-]++|-(?!I)|,(?!\s*[]}])|"(?:[^"\\\0-\x1f]++|\\(?!u[dD]).)*+")++)"""
    r"""|(?P<text>"(?:[^"\\]++|\\.)*+")|(?P<unclosed>".*)|(?P<no_number>NaN|-?Infinity)|(?P<idle>[,\ufeff])|.""",
    re.DOTALL,
)
_READY = frozenset({"string", "null", "boolean"})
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
    members: dict[str, Any] = {}
    for place, value, is_item in _Document(TextFile.at(path, encoding)).walk():
        if place == WHOLE:
            break
        if not is_item and type(value) is not list and len(members) < 1_000:
            members[place] = value
        elif place in ("link", "links") and type(value) is dict and value.get("relation", value.get("rel")) == "next":
            members["links.next"] = value.get("url", value.get("href"))
    return members


class _Document:
    def __init__(self, file: TextFile) -> None:
        self.file, self.items, self.characters, self.is_damaged = file, 0, 0, False
        self.outermost, self._item_start = 0, 0
        pieces = map(str.encode, filter(None, self._strict_pieces()))
        self._events = ijson.basic_parse(ijson.from_iter(pieces), multiple_values=True)

    def _line_of_fault(self) -> int:
        """ijson does not say where a fault is, so it is given the document again, a line at a time."""
        number, again, events = 1, _Document(self.file), ijson.sendable_list()
        parser = ijson.basic_parse_coro(events, multiple_values=True)
        with suppress(ijson.JSONError, ValueError):
            for text in again._strict_pieces():
                again._item_start = again.characters
                for line in text.encode().splitlines(keepends=True):
                    parser.send(line)
                    events.clear()
                    number += line.endswith(b"\n")
        return number

    def _strict_pieces(self) -> Iterator[str]:
        """Programs write NaN, a last comma and raw tabs in text, all of which ijson refuses."""
        held = ""
        for piece in chain(self.file.pieces(PIECE), [""]):
            self.characters += len(piece)
            if self.characters - self._item_start > LONGEST_RECORD + 2 * PIECE:
                raise too_long(self.file.path, self.items + 1)
            text = held + piece
            self.is_damaged |= BAD_BYTES in piece
            cut = max(text.rfind(","), text.rfind("{"), 0) if piece else len(text)
            held = text[cut:]
            for found in _LAX.finditer(text, 0, cut):
                if found.lastgroup == "unclosed" and piece:
                    held = found[0] + held
                elif found.lastgroup == "text":
                    mended, halves = HALF_A_CHARACTER.subn(BAD_BYTES, json.loads(found[0], strict=False))
                    self.is_damaged |= halves > 0
                    yield json.dumps(mended, ensure_ascii=False)
                else:
                    yield {"no_number": "null", "idle": ""}.get(found.lastgroup or "", found[0])

    def walk(self, *, whole: bool = False) -> Iterator[tuple[str, Any, bool]]:
        """Each place with its value, or with an empty list and then each of its items. The flag is true for an item.

        With `whole`, an outermost object is itself an item.
        """
        try:
            for event, value in self._events:
                self.outermost += 1
                if event == "start_map" and whole:
                    yield WHOLE, self._item(event, value), True
                else:
                    yield from self._walk(event, value, WHOLE, 0)
        except (ijson.JSONError, ValueError) as error:
            if not self.characters:
                raise InputError(
                    f"{self.file.path} is empty. To say that there are no records, it should hold []."
                ) from None
            # The error's later lines quote the data.
            problem = "it ends too soon" if "EOF" in str(error) else str(error).partition("\n")[0].rstrip(".")
            place = f"{self.file.path}, line {self._line_of_fault():,}"
            raise InputError(f"{place}: not valid JSON: {problem}. Mend it, or export it again.") from None

    def _walk(self, event: str, value: Any, place: str, depth: int) -> Iterator[tuple[str, Any, bool]]:
        if depth > DEEPEST:
            raise too_deep(self.file.path)
        if event == "start_array":
            yield place, [], False
            for start in iter(self._events.__next__, ("end_array", None)):
                yield place, self._item(*start), True
        elif event == "start_map":
            for _, key in iter(self._events.__next__, ("end_map", None)):
                event, value = next(self._events)
                yield from self._walk(event, value, f"{place}.{key}" if depth else key, depth + 1)
        else:
            self._item_start = self.characters
            yield place, self._value(event, value, 0), False

    def _item(self, event: str, value: Any) -> Any:
        item = self._value(event, value, 0)
        self.items, self._item_start = self.items + 1, self.characters
        return item

    def _value(self, event: str, value: Any, depth: int) -> Any:
        """ijson's own builder has no limit on depth, at a cost that grows as the square of it."""
        if depth > DEEPEST:
            raise too_deep(self.file.path)
        if event == "start_array":
            starts = iter(self._events.__next__, ("end_array", None))
            return [self._value(event, value, depth + 1) for event, value in starts]
        if event == "start_map":
            members: dict[str, Any] = {}
            for event, value in self._events:
                if event == "map_key":
                    key = value
                elif event == "end_map":
                    return members
                else:
                    members[key] = value if event in _READY else self._value(event, value, depth + 1)
        return str(value) if type(value) is int else number_text(str(value)) if event == "number" else value


def _find_records(file: TextFile) -> str:
    """The largest list of objects, unless the document looks like one record that has lists."""
    sizes, counts, members, plain = Counter[str](), Counter[str](), Counter[str](), 0
    for place, value, is_item in (document := _Document(file)).walk():
        if place == WHOLE:
            return WHOLE
        if not is_item and type(value) is not list:
            plain += 1
            members[place.partition(".")[2]] += 1
        elif type(value) is dict or (not is_item and place.rpartition(".")[2].lower() in _USUAL):
            sizes[place] += len(str(value)) * is_item
            counts[place] += 1
        if sizes[place] > 1 << 18:
            return place
        if plain > 10_000 or document.outermost > 1:
            break
    # Objects of the same members under different names are records by their ids, or columns as pandas writes them.
    if plain > 10_000 or (not sizes and "" not in members and len(members) > 1 and plain > 2 * len(members)):
        raise InputError(f"{file.path} holds no list of records. Export it as an array of objects.")
    if not sizes:
        return WHOLE
    largest = max(sizes, key=sizes.__getitem__)
    is_envelope = plain < 3 or counts[largest] > 3 or largest.rpartition(".")[2].lower() in _USUAL
    return largest if is_envelope and (document.outermost == 1 or largest.lower() in _USUAL) else WHOLE


def _records(file: TextFile, wanted: str, others: set[str]) -> Iterator[Records]:
    document, found, chunk_start = _Document(file), wanted == WHOLE, 0
    chunk: list[tuple[int, Any, str]] = []
    numbers = count(1)
    for place, value, is_item in document.walk(whole=wanted == WHOLE):
        if place != wanted:
            others.update([place] if type(value) is dict and len(others) < 100 else ())
        elif is_item or (wanted == WHOLE and value != []):
            # Only a record that may be rejected needs its text.
            text = json.dumps(value, ensure_ascii=False) if document.is_damaged or type(value) is not dict else ""
            chunk.append((next(numbers), value, text))
        else:
            found |= value is None or value == []
        if document.characters > chunk_start + 16 * PIECE:
            yield as_records(chunk)
            chunk, chunk_start = [], document.characters
    if not found:
        raise InputError(f"{file.path} has no list '{wanted}' for the option 'records'. {choices(wanted, others)}")
    yield as_records(chunk)
