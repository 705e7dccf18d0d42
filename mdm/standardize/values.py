"""Standardizes bare values, with no hub or records around them."""

from dataclasses import dataclass
from typing import cast

import polars as pl

from mdm.model.attributes import Attribute, Kind, Origin
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.fields import FieldType
from mdm.model.settings import DateOrder
from mdm.standardize.conventions import Conventions, hub_word_lists
from mdm.standardize.kinds import KINDS
from mdm.standardize.locale import DEFAULT_LOCALE, Locales
from mdm.standardize.nicknames import full_forms
from mdm.standardize.reader import Parts
from mdm.standardize.standardizer import Standardizer
from mdm.standardize.whereabouts import Whereabouts
from mdm.standardize.writing import write

_NAMES = ("given", "middle", "family", "name", "street_name", "city")


@dataclass(frozen=True)
class Standardized:
    parts: dict[str, str]
    """The pieces as they were typed."""
    standard: Parts
    """Their standard forms. Empty for a missing value or a placeholder."""

    @property
    def phonetic(self) -> dict[str, dict[str, str | None]]:
        """The four codes of each part that is a name."""
        from mdm.standardize.phonetics import french, metaphone, nysiis, soundex

        names = {part: self.standard[part] for part in _NAMES if part in self.standard}
        codes = (soundex, nysiis, metaphone, french)
        return {part: {code.__name__: code(name) for code in codes} for part, name in names.items()}


class ValueStandardizer:
    """Standardizes values of one kind. Make it once and use it for many."""

    def __init__(
        self,
        kind: str,
        locale: str | None = None,
        *,
        issuer: str | None = None,
        date_order: DateOrder | None = None,
        config: HubConfig | None = None,
    ) -> None:
        """`config` brings a hub's own locale, word lists and placeholders."""
        name = kind.lower().replace("-", "_")
        if name not in KINDS:
            raise ConfigError(f"unknown kind '{kind}'. Choose from: {', '.join(KINDS).replace('_', '-')}")
        config = config or HubConfig.model_construct(entity_types={})
        word_lists = hub_word_lists(config)
        self._locales = Locales(word_lists)
        self._locale = self._locales[locale or config.locale or DEFAULT_LOCALE]
        self._whereabouts = Whereabouts(self._locales, self._locale)
        conventions = Conventions(
            locale=self._locale.code,
            date_orders={"": {"text": date_order}} if date_order else {},
            word_lists=word_lists,
        )
        if config.standardization.pivot_year:
            conventions = conventions.model_copy(update={"pivot_year": config.standardization.pivot_year})
        self._attribute = Attribute(name, cast(Kind, name), [Origin({cast(FieldType, name): "text"})], issuer)
        self._standardizer = Standardizer(config, conventions)

    def one(self, text: str) -> Standardized:
        """Has `.parts`, `.standard` and `.phonetic`, as `mdm standardize` prints them."""
        values = self._standardizer.record({"text": text}, self._attribute)
        if not values:
            return Standardized({}, {})
        standard = {part: value for part, value in values[0].items() if value is not None}
        if self._attribute.kind == "business_name":
            # Spacing and word order are left to the comparator in a match. Here a caller needs them as keys.
            standard |= {
                "compact": standard["name"].replace(" ", ""),
                "sorted": " ".join(sorted(standard["name"].split())),
            }
            standard |= {f"trading_{part}": value for other in values[1:2] for part, value in other.items() if value}
        if self._attribute.kind == "person_name" and "given" in standard:
            standard["full_forms"] = sorted(full_forms(standard["given"]))
        country = standard.get("country") if self._attribute.kind == "address" else None
        return Standardized(self._standardizer.typed(text, self._attribute, country), standard)

    def line(self, text: str) -> str:
        """The value in standard form, on one line. Standardizing that line again changes nothing."""
        # A jumble of words may read differently once it is put in order, so the line is reread until it settles.
        lines: list[str] = []
        while (text := self._written(text)) not in lines:
            lines.append(text)
        return min(lines[lines.index(text) :])

    def _written(self, text: str) -> str:
        standard = self.one(text).standard
        is_address = self._attribute.kind == "address"
        code = self._whereabouts.of_record(standard.get("country"), text) if is_address else None
        locale = self._locales.base(code) if code else self._locale
        return write(self._attribute.kind, standard, locale) if standard else ""

    def many(self, texts: pl.Series | list[str]) -> pl.DataFrame:
        """A row per usable value: `record`, its position in `texts`, and a column per standard part."""
        records = pl.DataFrame({"text": texts}, schema={"text": pl.String})
        return self._standardizer.attribute(records, self._attribute).drop("subtype")
