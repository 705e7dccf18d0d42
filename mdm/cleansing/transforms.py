"""Changes to a value, on a column and on one value."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache

import polars as pl

from mdm.model.rows import text_of
from mdm.model.transforms import LookupTable, TextSplit, Transforms


@dataclass(frozen=True)
class _Step:
    many: Callable[[pl.Series], pl.Series]
    quick: Callable[[str], str | None] | None = None
    """The same for printable ASCII, on which Python and Polars agree, without a column's fixed cost."""

    def one(self, text: str) -> str | None:
        if self.quick and text.isascii() and text.isprintable():
            return text_of(self.quick(text))
        return text_of(self.many(pl.Series([text])).item())


class Transformer:
    """As when a value is read, each step's result is trimmed, and is empty if nothing is left."""

    def __init__(self, spec: Transforms, lookups: Mapping[str, LookupTable]) -> None:
        self._default = text_of(spec.default)
        self._steps = [_step(name, spec, lookups) for name in spec.transforms if name != "default"]
        self.one = lru_cache(maxsize=4096)(self._one)

    def many(self, texts: pl.Series) -> pl.Series:
        for step in self._steps:
            texts = tidied(step.many(texts))
        return texts.fill_null(self._default) if self._default else texts

    def _one(self, text: str | None) -> str | None:
        for step in self._steps:
            text = text and step.one(text)
        return text or self._default


def tidied(texts: pl.Series) -> pl.Series:
    text = pl.col("text")
    return texts.str.strip_chars().to_frame("text").select(pl.when(text != "").then(text)).to_series()


def by_distinct(texts: pl.Series, function: Callable[[str], object], dtype: type[pl.DataType]) -> pl.Series:
    distinct = texts.drop_nulls().unique()
    answers = pl.Series([function(text) for text in distinct], dtype=dtype)
    return texts.replace_strict(distinct, answers, default=None, return_dtype=dtype)


def _step(name: str, spec: Transforms, lookups: Mapping[str, LookupTable]) -> _Step:
    if name == "split" and spec.split:
        return _splitter(spec.split)
    if name == "extract" and (pattern := spec.extract):
        has_group = bool(pl.Series([""]).str.extract_groups(pattern).struct.fields)
        return _Step(lambda texts: texts.str.extract(pattern, int(has_group)))
    if name == "replace":

        def replaced(texts: pl.Series) -> pl.Series:
            for replacement in spec.replace:
                texts = texts.str.replace_all(replacement.pattern, replacement.by)
            return texts

        return _Step(replaced)
    if name == "trim" and spec.trim == "true":
        return _Step(lambda texts: texts.str.replace_all(r"\s{2,}|[^\S ]", " "), lambda text: " ".join(text.split()))
    if name == "trim":
        return _Step(lambda texts: texts.str.strip_chars(f"{spec.trim} "), lambda text: text.strip(f"{spec.trim} "))
    if name == "case":
        return {
            "upper": _Step(lambda texts: texts.str.to_uppercase(), str.upper),
            "lower": _Step(lambda texts: texts.str.to_lowercase(), str.lower),
            "title": _Step(lambda texts: texts.str.to_titlecase()),
        }[str(spec.case)]
    if name == "date_format":

        def rewritten(text: str) -> str:
            with suppress(ValueError):
                return datetime.strptime(text, str(spec.date_format)).date().isoformat()
            return text

        return _Step(lambda texts: by_distinct(texts, rewritten, pl.String), rewritten)
    if name == "lookup" and spec.lookup:
        return _looker(lookups[spec.lookup] if isinstance(spec.lookup, str) else LookupTable(values=spec.lookup))
    return _Step(lambda texts: texts.str.head(spec.truncate or 0), lambda text: text[: spec.truncate])


def _splitter(split: TextSplit) -> _Step:
    start, separator = split.part - (split.part > 0), split.separator

    def many(texts: pl.Series) -> pl.Series:
        parts = pl.col("text").str.split(separator)
        if separator == " ":
            parts = parts.list.filter(pl.element() != "")
        taken = parts.list.slice(start, None if split.rest else 1).list.join(separator)
        return texts.to_frame("text").select(pl.when(parts.list.len() >= abs(split.part)).then(taken)).to_series()

    def quick(text: str) -> str | None:
        parts = text.split(None if separator == " " else separator)
        return separator.join(parts[start:][: None if split.rest else 1]) if len(parts) >= abs(split.part) else None

    return _Step(many, quick)


def _looker(table: LookupTable) -> _Step:
    def found(text: str) -> str | None:
        return table.values.get(text, text if table.unknown == "keep" else None)

    return _Step(lambda texts: by_distinct(texts, found, pl.String), found)
