"""Standardized values as integer codes: the form in which the matcher holds records."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from mdm.match.arrays import Digests, Floats, Ints, combine, items_of, offsets_of, where_true
from mdm.match.words import Words, leading_bytes
from mdm.model.attributes import Attribute, Kind
from mdm.standardize.distinct import distinct, examples_of

# Parts in one tuple share their codes, because people type one in the place of another.
_TEXT_PARTS: Mapping[Kind, tuple[tuple[str, ...], ...]] = {
    "person_name": (("given", "middle", "family"), ("generation",), ("temporary",), ("partner",), ("title",)),
    "business_name": (("name",), ("legal_form",)),
    "address": (
        ("house_number",), ("street_name", "extra"), ("direction",), ("unit",), ("po_box",),
        ("city",), ("region",), ("postcode",), ("care_of",),
    ),
    "phone": (("number",),),
    "reference": (("value", "own"), ("scheme",)),
    "number": (),
    "coordinates": (),
}  # fmt: skip
_NUMBER_PARTS: Mapping[Kind, tuple[str, ...]] = {
    "number": ("value",),
    "coordinates": ("latitude", "longitude"),
    "identifier": ("valid",),
}
# Characters that are compared. Values are held at one width, so a runaway value must not set it.
_WIDTHS: Mapping[Kind, int] = {"text": 400, "business_name": 128, "string": 128, "website": 128, "reference": 320}
USUAL_WIDTH = 64

Rows = Sequence[Mapping[str, Any]]
"""One record's standard values of one attribute."""


@dataclass(frozen=True)
class Part:
    """One standard part, such as the family name, of every value."""

    codes: Ints
    words: Words

    @property
    def digests(self) -> Digests:
        return self.words.digest.take(self.codes)

    def at(self, a: Ints, b: Ints) -> tuple[Ints, Ints]:
        return self.codes.take(a), self.codes.take(b)


@dataclass(frozen=True)
class Values:
    """One attribute's values, a row each, in order of record."""

    records: int
    record: Ints
    parts: dict[str, Part]
    numbers: Mapping[str, Floats]
    subtype: Part | None = None

    def __len__(self) -> int:
        return len(self.record)

    @cached_property
    def offsets(self) -> Ints:
        return offsets_of(self.record, self.records)

    @cached_property
    def first_row(self) -> Ints:
        """By record, or -1."""
        row = np.full(self.records, -1, np.int32)
        row[self.record[::-1]] = np.arange(len(self) - 1, -1, -1, dtype=np.int32)
        return row

    @cached_property
    def only_row(self) -> Ints | None:
        """The same, unless some record has several."""
        return None if np.count_nonzero(self.record[1:] == self.record[:-1]) else self.first_row

    def identity(self, rows: Ints | None = None) -> Digests:
        """A digest of each whole value."""
        chosen = slice(None) if rows is None else rows
        parts = [*self.parts.values(), *([self.subtype] if self.subtype else [])]
        total = np.zeros(len(self) if rows is None else len(rows), np.uint64)
        for place, part in enumerate(parts):
            # The odd factor tells the parts apart, and leaves a missing one zero.
            if len(part.words) > 1:
                total += part.words.digest.take(part.codes[chosen]) * np.uint64(2 * place + 1)
        return combine(total, *(number[chosen].view(np.uint64) for number in self.numbers.values()))

    def take(self, rows: Ints) -> "Values":
        def taken(part: Part) -> Part:
            return Part(part.codes.take(rows), part.words)

        parts = {name: taken(part) for name, part in self.parts.items()}
        numbers = {name: number.take(rows) for name, number in self.numbers.items()}
        return Values(self.records, self.record.take(rows), parts, numbers, self.subtype and taken(self.subtype))

    def rows_of(self, records: Ints) -> tuple[Ints, Ints]:
        """The values of these records: each one's index into `records`, and its row."""
        if self.only_row is None:
            return items_of(self.offsets, records)
        rows = self.only_row.take(records)
        holder = where_true(rows >= 0)
        return holder, rows.take(holder).astype(np.intp)

    def reordered(self, order: Ints) -> "Values":
        """The same values, with record `order[n]` as record `n`."""
        record, rows = self.rows_of(order)
        return replace(self.take(rows), records=len(order), record=record.astype(np.int32))

    def compacted(self) -> "Values":
        """Without the words that no value has."""
        parts, subtype = dict(self.parts), self.subtype
        for words, names in self._sharing().items():
            parts |= zip(names, _compacted(words, [parts[name].codes for name in names]), strict=True)
        return replace(self, parts=parts, subtype=subtype and _compacted(subtype.words, [subtype.codes])[0])

    def of_records(self, records: Ints) -> "Values":
        """The values of these records alone, which may repeat. Only their words are kept, as each costs preparation."""
        return self.reordered(records).compacted()

    def _sharing(self) -> dict[Words, list[str]]:
        """The names of the parts that have each list of words."""
        sharing: dict[Words, list[str]] = {}
        for name, part in self.parts.items():
            sharing.setdefault(part.words, []).append(name)
        return sharing

    def texts(self, rows: Ints) -> list[str]:
        """Whole values, with their parts in one string."""
        texts = [part.words.strings(part.codes.take(rows)) for part in self.parts.values()]
        numbers = [[f"{x:.15g}" for x in number.take(rows)] for name, number in self.numbers.items() if name != "valid"]
        return [" ".join(filter(None, pieces)) for pieces in zip(*texts, *numbers, strict=True)]

    def as_text(self) -> "Values":
        if len(self.parts) == 1:
            return self
        said = replace(
            self, parts={name: part for name, part in self.parts.items() if name not in ("care_of", "title")}
        )
        _, first, codes = np.unique(said.identity(), return_index=True, return_inverse=True)
        known = {"": 0}
        numbers = np.array([known.setdefault(text, len(known)) for text in said.texts(first)], np.int32)
        return replace(self, parts={"value": Part(numbers.take(codes), Words.of(known))})


def joined_values(pieces: Sequence[Values]) -> Values:
    """The records of each piece in turn, with one code for each word."""
    first, starts = pieces[0], np.cumsum([0, *(piece.records for piece in pieces)]).tolist()
    if len(pieces) == 1:
        return first
    parts = dict(first.parts)
    for names in first._sharing().values():
        parts |= zip(names, _joined([[piece.parts[name] for name in names] for piece in pieces]), strict=True)
    subtypes = [[piece.subtype] for piece in pieces if piece.subtype]
    record = np.concatenate([piece.record + start for piece, start in zip(pieces, starts, strict=False)])
    numbers = {name: np.concatenate([piece.numbers[name] for piece in pieces]) for name in first.numbers}
    return Values(starts[-1], record, parts, numbers, _joined(subtypes)[0] if subtypes else None)


def _joined(pieces: list[list[Part]]) -> list[Part]:
    """The parts of a piece share their words."""
    lists = [parts[0].words for parts in pieces]
    digests = np.concatenate([words.digest for words in lists])
    example = examples_of(digests)
    example[digests == 0] = 0
    kept = where_true(example == np.arange(len(example), dtype=example.dtype))
    code = np.empty(len(example), _code_type(len(kept)))
    code[kept] = np.arange(len(kept))
    codes = np.split(code.take(example), np.cumsum([len(words) for words in lists[:-1]]))
    words = Words(np.concatenate([words.text for words in lists]).take(kept))
    words.digest = digests.take(kept)
    return [
        Part(np.concatenate([new.take(part.codes) for new, part in zip(codes, column, strict=True)]), words)
        for column in zip(*pieces, strict=True)
    ]


def _compacted(words: Words, columns: list[Ints]) -> list[Part]:
    if len(words) == 1:
        return [Part(codes, words) for codes in columns]
    places = [codes.astype(np.intp) for codes in columns]
    is_used = np.zeros(len(words), bool)
    is_used[0] = True
    for codes in places:
        is_used[codes] = True
    used = where_true(is_used)
    code, kept = np.empty(len(words), _code_type(len(used))), Words(words.text.take(used))
    code[used] = np.arange(len(used))
    return [Part(code.take(codes), kept) for codes in places]


def _code_type(words: int) -> type[np.integer[Any]]:
    """Narrow codes stay in the processor's cache, where the look-ups for pairs are several times faster."""
    return np.uint8 if words < 256 else np.uint16 if words < 65536 else np.int32


def encode_frame(frame: pl.DataFrame, attribute: Attribute, records: int) -> Values:
    """Values from the bulk standardizer's table."""
    if not frame["record"].is_sorted():
        frame = frame.sort("record", maintain_order=True)
    parts: dict[str, Part] = {}
    for names in _text_parts(attribute):
        codes, words = encode_series(pl.concat([frame[name] for name in names]), _width(attribute))
        parts |= {
            name: Part(column_codes, words)
            for name, column_codes in zip(names, np.split(codes, len(names)), strict=True)
        }
    numbers = {name: frame[name].cast(pl.Float64).to_numpy() for name in _NUMBER_PARTS.get(attribute.kind, ())}
    subtype = parts.pop("subtype", None)
    return Values(records, frame["record"].to_numpy().astype(np.int32), parts, numbers, subtype)


def encode_standard(records: Sequence[Mapping[str, Rows]], attributes: Sequence[Attribute]) -> dict[str, Values]:
    """Values from the standard rows of a few records, by attribute, without a dataframe's fixed costs."""
    rows = {each.name: [row for record in records for row in record[each.name]] for each in attributes}
    codes: dict[str, list[tuple[str, Ints, int]]] = {each.name: [] for each in attributes}
    texts: dict[int, list[dict[str, int]]] = {_width(each): [] for each in attributes}
    for attribute in attributes:
        width, of_attribute = _width(attribute), rows[attribute.name]
        for names in _text_parts(attribute):
            known = {"": 0}
            for name in names:
                found = [
                    known.setdefault(text[:width], len(known)) if (text := row.get(name)) else 0 for row in of_attribute
                ]
                codes[attribute.name].append((name, np.array(found, np.intp), len(texts[width])))
            texts[width].append(known)
    words, values = {width: Words.of_each(of_width) for width, of_width in texts.items()}, {}
    for attribute in attributes:
        name, of_width = attribute.name, words[_width(attribute)]
        parts = {part: Part(of_part, of_width[place]) for part, of_part, place in codes[name]}
        numbers = {
            part: np.array([row[part] for row in rows[name]], np.float64)
            for part in _NUMBER_PARTS.get(attribute.kind, ())
        }
        record = np.array([number for number, record in enumerate(records) for _ in record[name]], np.int32)
        subtype = parts.pop("subtype", None)
        values[name] = Values(len(records), record, parts, numbers, subtype)
    return values


def encode_series(series: pl.Series, width: int = USUAL_WIDTH) -> tuple[Ints, Words]:
    if series.null_count() == len(series):
        return np.zeros(len(series), np.uint8), Words.of([""])
    if (series.str.len_bytes() > width).any():
        series = series.str.slice(0, width)
    strings, positions = distinct(series)
    physical = (positions + 1).fill_null(0).to_numpy()
    codes: Ints = physical.astype(_code_type(len(strings) + 1))
    return codes, words_of(pl.concat([pl.Series([""]), strings]))


def words_of(strings: pl.Series) -> Words:
    lengths = strings.str.len_bytes().to_numpy()
    width = max(-(-int(lengths.max(initial=1)) // 8) * 8, 8)
    joined = strings.str.join("").cast(pl.Binary)[0] + bytes(width)
    # Each word is cut out with the bytes that follow it, which are then blanked.
    windows = np.ndarray(len(joined) - width + 1, f"S{width}", joined, strides=1)
    words = Words(windows[np.cumsum(lengths, dtype=np.int64) - lengths])
    words.chunks[:] &= leading_bytes(width).take(lengths, axis=0)
    return words


def _text_parts(attribute: Attribute) -> tuple[tuple[str, ...], ...]:
    parts = _TEXT_PARTS.get(attribute.kind, (("value",),))
    return (*parts, ("subtype",)) if any(origin.subtype for origin in attribute.origins) else parts


def _width(attribute: Attribute) -> int:
    return _WIDTHS.get(attribute.kind, USUAL_WIDTH)
