"""Which locale, date order and reader apply to a value, and the reading of one row by them."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path

from mdm.model.attributes import Attribute, Kind, Origin
from mdm.model.config import HubConfig
from mdm.standardize.conventions import Conventions, column_name
from mdm.standardize.kinds import KINDS
from mdm.standardize.locale import CONTINENTAL, Locale, Locales
from mdm.standardize.merging import RecordMerger
from mdm.standardize.plugin import run_plugin
from mdm.standardize.reader import Context, Parts, Reader
from mdm.standardize.text import MAX_LENGTH, words
from mdm.standardize.whereabouts import Whereabouts

_REMEMBERED, _SHORT = 32_768, 40


class Rulebook:
    def __init__(self, config: HubConfig, conventions: Conventions) -> None:
        self._config = config
        self._conventions = conventions
        self._locales = Locales(conventions.word_lists)
        self._readers: dict[tuple[Context, str], Reader] = {}
        self._row_readers: dict[tuple[object, ...], RowReader] = {}
        self._whereabouts: dict[Locale, Whereabouts] = {}
        self.systems = sorted({*conventions.locales, *conventions.date_orders, *config.systems})

    @property
    def home(self) -> Locale:
        return self._locales[self._conventions.locale]

    def locale(self, system: str) -> Locale:
        conventions, settings = self._conventions, self._config.systems.get(system)
        return self._locales[conventions.locales.get(system) or (settings and settings.locale) or conventions.locale]

    def context(self, system: str, attribute: Attribute, origin: Origin) -> Context:
        conventions, settings = self._conventions, self._config.systems.get(system)
        order = None
        if attribute.kind in ("birth_date", "date"):
            inferred = conventions.date_orders.get(system, {}).get(column_name(origin, next(iter(origin.fields))))
            order = inferred or (settings.date_order if settings else None)
        turned = attribute.kind == "person_name" and system in self._config.standardization.family_name_first
        return Context(self.locale(system), conventions.pivot_year, order, attribute.issuer, turned)

    def whereabouts(self, home: Locale) -> Whereabouts:
        if home not in self._whereabouts:
            self._whereabouts[home] = Whereabouts(self._locales, home)
        return self._whereabouts[home]

    def abroad(self, context: Context, kind: Kind, country: object, line: object = None) -> Context:
        """The context for a record with this country and address line."""
        return self.in_country(context, kind, self.whereabouts(context.locale).of_record(country, line))

    def in_country(self, context: Context, kind: Kind, code: str | None) -> Context:
        if not code or code == context.locale.code or (code == CONTINENTAL and kind != "address"):
            return context
        return replace(context, locale=self._locales.base(code))

    def reader(self, attribute: Attribute, context: Context, field: str) -> Reader:
        if (context, field) not in self._readers:
            self._readers[context, field] = KINDS[attribute.kind].reader(context, field)
        return self._readers[context, field]

    def row_reader(self, attribute: Attribute, context: Context) -> "RowReader":
        key = *reading_of(attribute), context
        if key not in self._row_readers:
            self._row_readers[key] = RowReader(self, attribute, context, self._config.folder)
        return self._row_readers[key]


class RowReader:
    """Reads an attribute's fields in one context. Names and places recur, so short texts are read only once."""

    def __init__(self, rulebook: Rulebook, attribute: Attribute, context: Context, folder: Path) -> None:
        self.context, self._attribute, self._folder, self._rules = context, attribute, folder, KINDS[attribute.kind]
        self.whereabouts = rulebook.whereabouts(context.locale)
        self._merger = self._rules.merge and RecordMerger(self._rules.merge, context.locale)
        reader_of = cache(partial(rulebook.reader, attribute, context))  # A context is slow to hash.
        self._part = lambda field, text: reader_of(field).one(text)
        self._known_part = lru_cache(_REMEMBERED)(self._part)

    def read(self, texts: Mapping[str, str]) -> list[Parts]:
        """The values in one row's texts, which are given by type of field."""
        attribute, rules = self._attribute, self._rules
        if attribute.standardizer:
            values = run_plugin(attribute.standardizer, self._folder, attribute.kind, texts)
        elif self._merger:
            parts = {
                field: (self._known_part if len(text) <= _SHORT else self._part)(field, text)
                for field, text in texts.items()
            }
            values = self._merger.merged(parts)
        else:
            values = list(map(self._part, texts, texts.values()))
        usable = []
        for value in values:
            for part in rules.essentials:
                if value.get(part) is not None:
                    usable.append(value)
                    break
        return usable


def reading_of(attribute: Attribute) -> tuple[object, ...]:
    """All of an attribute that bears on how its texts are read."""
    return attribute.kind, attribute.issuer, attribute.standardizer


def label(text: object) -> str | None:
    """The standard form of a subtype."""
    return None if text is None else words(str(text)[:MAX_LENGTH]) or None
