"""Brings the fields of a row, or of many, to one spelling."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple, TypeVar

import polars as pl

from mdm.model.attributes import Attribute, Origin, kind_of
from mdm.model.fields import Field, FieldType
from mdm.standardize import spellers
from mdm.standardize.capitals import NameSpeller, PlaceSpeller, RegionSpeller
from mdm.standardize.grammar import Grammar
from mdm.standardize.locale import CONTINENTAL
from mdm.standardize.reader import Context
from mdm.standardize.rulebook import Rulebook
from mdm.standardize.spellers import Speller
from mdm.standardize.text import words
from mdm.standardize.whereabouts import Whereabouts
from mdm.standardize.wholes import SPLITTERS, Splitter

_SPELLERS: Mapping[str, type[Speller]] = {
    **dict.fromkeys(("person_name", "title", "given_name", "middle_name", "family_name", "generation"), NameSpeller),
    **dict.fromkeys(("address", "address_2", "street", "unit", "city"), PlaceSpeller),
    **dict.fromkeys(("birth_date", "date"), spellers.DateSpeller),
    "region": RegionSpeller,
    "postcode": spellers.PostcodeSpeller,
    "country": spellers.CountrySpeller,
    "phone": spellers.PhoneSpeller,
    "email": spellers.EmailSpeller,
    "website": spellers.WebsiteSpeller,
    "identifier": spellers.IdentifierSpeller,
    "sex": spellers.SexSpeller,
    "number": spellers.NumberSpeller,
}
_NATIONAL = ("phone", "region", "postcode")
"""In a country that cannot be told, these stay as typed."""

Tool = TypeVar("Tool", Speller, Splitter)


class Step(NamedTuple):
    """Respells one field or, with `parts`, fills those fields from it."""

    field: str
    type: FieldType
    child: str | None = None
    issuer: str | None = None
    country: str | None = None
    """The field of the same row that picks the locale."""
    parts: tuple[tuple[FieldType, str], ...] = ()
    line: str | None = None
    """The address line that may tell the country where that field does not."""

    @property
    def telling(self) -> list[str]:
        return [name for kind, name in self.parts if kind in SPLITTERS[self.type].telling]


def plan_steps(
    origin: Origin, fields: Mapping[str, Field], country: str | None, line: str | None = None
) -> Iterator[Step]:
    """`origin` has only the fields that may change."""
    for kind, name in origin.fields.items():
        if kind in SPLITTERS and not origin.fields.keys().isdisjoint(SPLITTERS[kind].telling):
            yield Step(name, kind, origin.child, None, country, tuple(origin.fields.items()), line)
    for kind, name in origin.fields.items():
        issuer = fields[name].issuer
        if kind in _SPELLERS and (kind != "identifier" or spellers.IdentifierSpeller.layout_of(issuer)):
            told_by = country if kind != "country" else None
            yield Step(name, kind, origin.child, issuer, told_by, line=line if kind == "phone" else None)


class Spelling:
    """Safe to share between threads."""

    def __init__(self, rulebook: Rulebook) -> None:
        self._rulebook = rulebook
        self._speller, self._splitter = lru_cache(4096)(self._find_speller), lru_cache(4096)(self._find_splitter)
        self._spellers: dict[tuple[Context, str], Speller] = {}
        self._splitters: dict[tuple[Context, Step], Splitter] = {}

    def row(self, steps: Sequence[Step], row: Mapping[str, Any], system: str) -> Mapping[str, Any]:
        """The row itself if nothing changes."""
        for step in steps:
            if not (text := row.get(step.field)):
                continue
            country = row.get(step.country) if step.country else None
            if step.line and not country:
                country = self._whereabouts(system).of_record(None, row.get(step.line))
            if step.parts:
                splitter = None if any(map(row.get, step.telling)) else self._splitter(step, system, country)
                if splitter and (found := splitter.one(text)):
                    free = ((kind, name) for kind, name in step.parts if name == step.field or not row.get(name))
                    row = {**row, **{name: found[kind] or None for kind, name in free if kind in found}}
            elif (speller := self._speller(step, system, country)) and (spelt := speller.one(text)) != text:
                row = {**row, step.field: spelt}
        return row

    def rows(self, steps: Sequence[Step], rows: pl.DataFrame) -> pl.DataFrame:
        """Each as `row` gives it. They have the column `system`."""
        for step in steps:
            if rows[step.field].null_count() < rows.height:
                rows = rows.with_columns(self._split(step, rows) if step.parts else self._respelt(step, rows))
        return rows

    def _respelt(self, step: Step, rows: pl.DataFrame) -> pl.Series:
        texts = rows[step.field]
        for speller, places in _sharing(self._speller, step, self._placed(step, rows)):
            if places is None:
                return speller.many(texts).alias(step.field)
            texts = texts.clone().scatter(places, speller.many(texts.gather(places)))
        return texts

    def _split(self, step: Step, rows: pl.DataFrame) -> list[pl.Series]:
        empty = {name: pl.col(name).fill_null("") == "" for _, name in step.parts}
        wanted = rows.with_row_index("_place").filter(~empty[step.field], *(empty[name] for name in step.telling))
        columns = {name: rows[name].clone() for _, name in step.parts}
        for splitter, places in _sharing(self._splitter, step, self._placed(step, wanted)):
            selected = wanted if places is None else wanted[places]
            found = splitter.many(selected[step.field])
            for kind, name in step.parts:
                free = found[kind].is_not_null() & (selected[name].fill_null("").eq("") | (name == step.field))
                if free.any():
                    columns[name].scatter(selected["_place"].filter(free), found[kind].filter(free).replace("", None))
        return list(columns.values())

    def _placed(self, step: Step, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row's `system` and `country`."""
        keys = rows.select("system", country=pl.col(step.country) if step.country else pl.lit(None, pl.String))
        if not step.line:
            return keys
        systems: dict[Whereabouts, list[str]] = {}
        for system in rows["system"].unique():
            systems.setdefault(self._whereabouts(system), []).append(system)
        for whereabouts, names in systems.items():
            if (told := whereabouts.of_records(None, rows[step.line])) is not None:
                is_untold = pl.col("system").is_in(names) & (pl.col("country").fill_null("") == "")
                keys = keys.with_columns(country=pl.when(is_untold).then(told).otherwise("country"))
        return keys

    def _whereabouts(self, system: str) -> Whereabouts:
        return self._rulebook.whereabouts(self._rulebook.locale(system))

    def _context(self, step: Step, system: str, country: str | None) -> tuple[Attribute, Context, bool]:
        """Also whether the locale is the country's own, as far as the row tells."""
        origin = Origin({step.type: step.field}, step.child)
        attribute = Attribute(step.field, kind_of(step.type), [origin], step.issuer)
        usual = self._rulebook.context(system, attribute, origin)
        code = country if country == CONTINENTAL else self._rulebook.whereabouts(usual.locale).of_record(country, None)
        return attribute, self._rulebook.in_country(usual, attribute.kind, code), bool(code or not words(country or ""))

    def _find_speller(self, step: Step, system: str, country: str | None) -> Speller | None:
        _, context, at_home = self._context(step, system, country)
        if step.type in _NATIONAL and (not at_home or country == CONTINENTAL):
            return None
        if (context, step.type) not in self._spellers:
            self._spellers[context, step.type] = _SPELLERS[step.type](context, step.type, self._rulebook.home)
        return self._spellers[context, step.type]

    def _find_splitter(self, step: Step, system: str, country: str | None) -> Splitter | None:
        attribute, context, at_home = self._context(step, system, country)
        if at_home and (context, step) not in self._splitters:
            grammar = self._rulebook.reader(attribute, context, step.type)
            assert isinstance(grammar, Grammar)
            self._splitters[context, step] = SPLITTERS[step.type](grammar, context.locale, dict(step.parts))
        return self._splitters[context, step] if at_home else None


def _sharing(
    find: Callable[[Step, str, str | None], Tool | None], step: Step, keys: pl.DataFrame
) -> Iterator[tuple[Tool, pl.Series | None]]:
    """Each tool with the places of its rows, or with None if it is that of all."""
    kinds = keys.unique() if keys["country"].count() else keys["system"].unique().to_frame().with_columns(country=None)
    tools = [find(step, *key) for key in kinds.iter_rows()]
    numbers = {tool: number for number, tool in enumerate(dict.fromkeys(tools))}
    if len(numbers) > 1:
        kinds = kinds.cast(pl.String).with_columns(tool=pl.Series([numbers[tool] for tool in tools]))
        keys = keys.join(kinds, on=["system", "country"], nulls_equal=True, maintain_order="left")
    for tool, number in numbers.items():
        if tool:
            yield tool, (keys["tool"] == number).arg_true() if len(numbers) > 1 else None
