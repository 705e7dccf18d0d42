"""The mapping of some values, run backwards: from fields' texts to the cells of their columns."""

import re
from collections import defaultdict
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import date

from mdm.model.config import HubConfig
from mdm.model.sources import Value
from mdm.quality.inference.headers import read_header

Cells = dict[str, str | None]
NameParts = Callable[[str], Mapping[str, str]]
"""Gives a person's name as `given`, `middle`, `family` and the like."""

_LOSSY = ("extract", "replace", "truncate")


class CellMaker:
    """Takes those of the values whose columns it can make. A column that is `taken` is made elsewhere."""

    def __init__(self, config: HubConfig, values: Mapping[str, Value], taken: list[str], name_parts: NameParts) -> None:
        self._name_parts = name_parts
        self.values: dict[str, Value] = {}
        pieces: dict[str, dict[str, Value]] = defaultdict(dict)
        for field, value in values.items():
            if value.columns and not any(getattr(value, change) for change in _LOSSY):
                if value.split and len(value.columns) == 1:
                    pieces[value.columns[0]][field] = value
                elif not value.split and {*taken, *self.names}.isdisjoint(value.columns):
                    self.values[field] = value
        self._split: dict[str, list[str]] = {}
        for column, parts in pieces.items():
            if column not in (*taken, *self.names) and (fields := _in_order(parts)):
                self._split[column] = fields
                self.values |= parts
        self.values = {field: self.values[field] for field in values if field in self.values}
        self._codes = {field: _codes(config, value) for field, value in self.values.items()}

    @property
    def names(self) -> list[str]:
        return list(dict.fromkeys(column for value in self.values.values() for column in value.columns))

    @property
    def rebuilt(self) -> list[str]:
        """The columns that the index does not hold as they came."""
        values = (value for value in self.values.values() if value.split or len(value.columns) > 1)
        return list(dict.fromkeys(column for value in values for column in value.columns))

    def cells(self, values: Mapping[str, str | None]) -> Cells:
        texts = {field: self._text(field, values.get(field)) for field in self.values}
        cells: Cells = dict.fromkeys(self.names)
        for field, value in self.values.items():
            if (text := texts[field]) and not value.split:
                cells |= self._parted(text, value) if len(value.columns) > 1 else {value.columns[0]: text}
        for column, fields in self._split.items():
            split = self.values[fields[0]].split
            mark = "" if not split else split.separator + " " * (split.separator == ",")
            cells[column] = mark.join(texts[field] or "" for field in fields).rstrip(mark) or None
        return cells

    def _text(self, field: str, text: str | None) -> str | None:
        if text is None:
            return None
        text, form = self._codes[field].get(text, text), self.values[field].date_format
        with suppress(ValueError):
            return date.fromisoformat(text).strftime(form) if form else text
        return text

    def _parted(self, text: str, value: Value) -> Mapping[str, str | None]:
        """Whichever way it parts the text, the cells read back as that text."""
        columns = value.columns
        if value.separator.strip():
            return dict(zip(columns, text.split(value.separator, len(columns) - 1), strict=False))
        meanings = {column: read_header(column).meaning or "" for column in columns}
        parts = {f"{part}_name": piece for part, piece in self._name_parts(text).items()}
        if "middle_name" in parts and "middle_name" not in meanings.values():
            parts["given_name"] = f"{parts.get('given_name', '')} {parts['middle_name']}".strip()
        named = {column: parts.get(meaning) for column, meaning in meanings.items()}
        if value.separator.join(filter(None, named.values())) == text:
            return named
        numbered = [column for column in columns if meanings[column] == "house_number" or _is_of_numbers(column)]
        rest = next((column for column in columns if column not in numbered), columns[0])
        for column in numbered[:1]:
            is_first = columns.index(column) < columns.index(rest)
            if found := re.fullmatch(r"(?P<n>\d\S*) (?P<rest>.+)" if is_first else r"(?P<rest>.+) (?P<n>\d\S*)", text):
                return {column: found["n"], rest: found["rest"]}
        return {rest: text}


def _is_of_numbers(column: str) -> bool:
    return not {"house", "number", "no", "nr"}.isdisjoint(read_header(column).terms)


def _codes(config: HubConfig, value: Value) -> dict[str, str]:
    """By the value that each is looked up as. Of two codes, the first."""
    table = config.lookups[value.lookup].values if isinstance(value.lookup, str) else value.lookup or {}
    return {meaning: code for code, meaning in reversed(table.items()) if meaning}


def _in_order(parts: Mapping[str, Value]) -> list[str]:
    """The fields that one column is split into, if they take its parts from the first on and leave no gap."""
    splits = {field: value.split for field, value in parts.items() if value.split}
    fields = sorted(splits, key=lambda field: (splits[field].part < 0, splits[field].part))
    numbers = [splits[field].part for field in fields]
    is_whole = numbers in (list(range(1, len(fields) + 1)), [*range(1, len(fields)), -1]) and len(fields) > 1
    is_plain = len({split.separator for split in splits.values()}) == 1 and not any(splits[f].rest for f in fields[:-1])
    return fields if is_whole and is_plain else []
