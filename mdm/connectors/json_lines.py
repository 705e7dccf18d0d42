"""JSON Lines: an object on each line. A broken line costs that line alone."""

import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from mdm.connectors.json_values import DECODER, as_records
from mdm.connectors.options import listed, take
from mdm.connectors.records import LONGEST_RECORD, table_of, too_deep, too_long
from mdm.connectors.table import Table
from mdm.connectors.text_file import TextFile

_TRAILING_COMMA = re.compile(r'("(?:[^"\\]|\\.)*+"?)|,(?=\s*[]}])')


def read(path: Path, options: Mapping[str, str]) -> Table:
    encoding, lists = take(path, "jsonl", options, "encoding", "lists")
    file = TextFile.at(path, encoding)
    return table_of(
        path, lambda: (as_records(_values(path, *block)) for block in file.lines()), listed(lists), file.notes
    )


def _values(path: Path, first: int, lines: list[str]) -> Iterator[tuple[int, Any, str]]:
    for number, line in enumerate(lines, first):
        if len(line) > LONGEST_RECORD:
            raise too_long(path, number)
        # Joined files leave byte-order marks, and JSON text sequences a record separator.
        if not (text := line.strip(" \t\x1e\ufeff,")):
            continue
        try:
            yield number, _decoded(text), line
        except ValueError as error:
            yield number, error, line
        except RecursionError:
            raise too_deep(path) from None


def _decoded(text: str) -> Any:
    with suppress(ValueError):
        value, end = DECODER.raw_decode(text)
        if end == len(text):
            return value
    return DECODER.decode(_TRAILING_COMMA.sub(r"\1", text))
