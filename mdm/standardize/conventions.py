"""What is inferred from the data once, and then frozen with the match model."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from datetime import date
from typing import get_args

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field

from mdm.model.attributes import Origin
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.fields import FieldType
from mdm.model.settings import DateOrder
from mdm.standardize.dates import DateReader
from mdm.standardize.distinct import examples_of
from mdm.standardize.identifier import issuer_named
from mdm.standardize.locale import DEFAULT_LOCALE, Locales, WordLists, read_hub_word_lists
from mdm.standardize.locale_votes import TELLING_FIELDS, Values, locale_votes, vat_votes, winner
from mdm.standardize.reader import Context
from mdm.standardize.text import MAX_LENGTH, words

_LOCALE_SAMPLE = 120
_DATE_SAMPLE = 300
_STRAY_SHARE = 0.05
_ORDER_NAMES = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


class Conventions(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    locale: str = DEFAULT_LOCALE
    """For a system that was not there when the conventions were inferred."""
    locales: dict[str, str] = {}
    """By system."""
    date_orders: dict[str, dict[str, DateOrder]] = {}
    """By system and column."""
    pivot_year: int = Field(default_factory=lambda: date.today().year)
    """The latest year that a birth date's two-digit year may mean."""
    word_lists: dict[str, WordLists] = {}
    """The hub's own, by locale. Frozen too, since an edit changes standard forms and so the stored keys."""
    aliases: dict[str, str] = {}
    """By reference, which names lead to one organization. See `aliases.py`."""
    notes: list[str] = []


def column_name(origin: Origin, field_type: FieldType) -> str:
    return f"{origin.child}.{origin.fields[field_type]}" if origin.child else origin.fields[field_type]


def hub_word_lists(config: HubConfig) -> dict[str, WordLists]:
    settings = config.standardization
    lists = read_hub_word_lists(config.folder / settings.locales) if settings.locales else {}
    for kind, entries in settings.placeholders.items():
        name = "placeholders" if kind == "all" else f"{kind}_placeholders"
        lists.setdefault("common", {}).setdefault(name, {}).update({word: word for word in map(words, entries) if word})
    return lists


def telling_columns(entity: EntityType) -> list[str]:
    """All that `infer_conventions` reads."""
    types = (*TELLING_FIELDS, "birth_date", "date")
    children = (name for name, child in entity.children.items() if any(f.type in types for f in child.fields.values()))
    fields = (name for name, field in entity.fields.items() if field.type in types)
    return ["system", "local_id", *fields, *_vat_fields(entity), *children]


def _vat_fields(entity: EntityType) -> list[str]:
    return [name for name, field in entity.fields.items() if issuer_named(field.issuer) == "vat"]


def infer_conventions(
    records: pl.DataFrame | Iterable[pl.DataFrame], entity_type: EntityType | str, config: HubConfig
) -> Conventions:
    """Settles each system's locale and each date column's order. The order of the rows does not matter.

    Records that come in slices are gone through twice.
    """
    slices = [records] if isinstance(records, pl.DataFrame) else records
    entity = config.entity_types[entity_type] if isinstance(entity_type, str) else entity_type
    word_lists = hub_word_lists(config)
    locales = Locales(word_lists)
    pivot_year = config.standardization.pivot_year or date.today().year
    counts = pl.concat(rows["system"].value_counts() for rows in slices)
    sizes = dict(counts.group_by("system").sum().sort("system").iter_rows())
    sampled, dates = _gist(slices, entity, sizes)
    given = {
        system: (config.systems[system].locale if system in config.systems else None) or config.locale
        for system in sizes
    }

    votes = {system: Counter[str]() for system in sizes}
    if not all(given.values()):
        for system in sizes:
            sample = sampled.filter(pl.col("system") == system)
            votes[system] = locale_votes(_telling_values(sample, entity), len(sample), locales)
            vat_columns = (sample[name].drop_nulls().cast(pl.String) for name in _vat_fields(entity) if name in sample)
            votes[system] += vat_votes(text[:MAX_LENGTH] for column in vat_columns for text in column)
    overall = locales[config.locale or winner(sum(votes.values(), Counter[str]()), DEFAULT_LOCALE)].code
    chosen = {system: locales[given[system] or winner(votes[system], overall)].code for system in sizes}
    notes = [
        f"Locale {code} was worked out from the values of {', '.join(systems)}."
        for code in sorted(set(chosen.values()))
        if (systems := [system for system in sizes if chosen[system] == code and not given[system] and votes[system]])
    ]

    date_orders: dict[str, dict[str, DateOrder]] = {}
    for (field_type, name), column in dates.items():
        # Neither a year that comes first nor a month's name leaves a doubt.
        doubtful = column.filter(pl.col("text").str.contains(r"^\s*(?:[0-9]{1,2}[^0-9A-Za-z]+[0-9]|[0-9]{6})"))
        for (system,), rows in sorted(doubtful.partition_by("system", as_dict=True).items()):
            if system in config.systems and config.systems[system].date_order:
                continue
            texts = rows["text"].sort()
            reader = DateReader(Context(locales[chosen[system]], pivot_year), field_type)
            sample_texts = texts.gather_every(len(texts) // _DATE_SAMPLE + 1).to_list()
            are_few = (
                len(texts) < _STRAY_SHARE * sizes[system]
                and len(texts) < _STRAY_SHARE * column.filter(system=system)["text"].n_unique()
            )
            order, settled = _date_order(sample_texts, reader, are_few)
            date_orders.setdefault(system, {})[name] = order
            if not settled:
                notes.append(
                    f"The values of {name} in {system} do not settle the order of day and month. They are read "
                    f"{_ORDER_NAMES[order]}, by the locale {chosen[system]}; the system's date_order changes that."
                )
    return Conventions(
        locale=overall,
        locales=chosen,
        date_orders=date_orders,
        pivot_year=pivot_year,
        word_lists=word_lists,
        notes=notes,
    )


def _gist(
    slices: Iterable[pl.DataFrame], entity: EntityType, sizes: dict[str, int]
) -> tuple[pl.DataFrame, dict[tuple[FieldType, str], pl.DataFrame]]:
    """A sample of each system, by a hash of the id so that it is the same in any order; and the distinct dates."""
    shares = {system: (2**64 - 1) * min(_LOCALE_SAMPLE, size) // size for system, size in sizes.items()}
    samples, dates = [], dict[tuple[FieldType, str], pl.DataFrame]()
    for rows in slices:
        likely = rows[
            (rows["local_id"].hash() <= pl.Series([max(shares.values(), default=0)], dtype=pl.UInt64)).arg_true()
        ]
        share = pl.col("system").replace_strict(shares, return_dtype=pl.UInt64)
        samples.append(likely.filter(pl.col("local_id").hash() <= share) if shares else likely)
        for field_type, name, column in _columns(rows, entity, ("birth_date", "date")):
            seen = pl.concat([dates.get((field_type, name), column.clear()), column])
            # A quarter of the cost of `unique`. Two dates with one hash only make the sample smaller by one.
            example = examples_of(seen.hash_rows().to_numpy())
            dates[field_type, name] = seen[np.flatnonzero(example == np.arange(len(example)))]
    return pl.concat(samples), dates


def _columns(
    records: pl.DataFrame, entity: EntityType, types: tuple[str, ...]
) -> Iterator[tuple[FieldType, str, pl.DataFrame]]:
    """Each field of these types, with its name and its values as `system` and `text`."""
    for name, field in entity.fields.items():
        if field.type in types and name in records:
            yield field.type, name, records.select("system", text=pl.col(name).cast(pl.String))
    for child, members in entity.children.items():
        for name, field in members.fields.items():
            if field.type in types and child in records:
                rows = records.select("system", child).explode(child)
                yield field.type, f"{child}.{name}", rows.select("system", text=pl.col(child).struct.field(name))


def _telling_values(sample: pl.DataFrame, entity: EntityType) -> Values:
    columns = _columns(sample, entity, TELLING_FIELDS)
    return Counter(
        (kind, text) for kind, _, column in columns for text in column["text"].drop_nulls().str.head(MAX_LENGTH)
    )


def _date_order(texts: list[str], reader: DateReader, are_few: bool) -> tuple[DateOrder, bool]:
    """The order under which most values are real dates, and whether the values alone decided it.

    `are_few`: nearly all of the column's other values leave no doubt."""
    readings: dict[DateOrder, list[str | None]] = {
        order: [
            value if (value := reader.in_order(text, order)) and reader.is_plausible(value) else None for text in texts
        ]
        for order in get_args(DateOrder)
    }
    fits = {order: sum(map(bool, values)) for order, values in readings.items()}
    usual = reader.context.locale.date_order
    # A spreadsheet leaves as text just the slips that its own order cannot read, and they tell nothing of the system's.
    if are_few and fits[usual] < fits["dmy" if usual == "mdy" else "mdy"] / 10:
        return usual, True
    # A typing error or two does not overrule the locale.
    best = [order for order, count in fits.items() if count >= max(fits.values()) - len(texts) // 100]
    if all(len(text.strip()) == 8 and text.strip().isdigit() for text in texts) and "ymd" in best:
        return "ymd", True
    if any(len(max(re.findall("[0-9]+", text), key=len)) == 4 for text in texts) and best != ["ymd"]:
        best = [order for order in best if order != "ymd"]
    order = usual if usual in best else best[0]
    return order, all(readings[other] == readings[order] for other in best)
