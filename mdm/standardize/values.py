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
from mdm.standardize.reader import Parts
from mdm.standardize.standardizer import Standardizer


@dataclass(frozen=True)
class Standardized:
    parts: dict[str, str]
    """The pieces as they were typed."""
    standard: Parts
    """Their standard forms. Empty for a missing value or a placeholder."""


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
        conventions = Conventions(
            locale=Locales(word_lists)[locale or config.locale or DEFAULT_LOCALE].code,
            date_orders={"": {"text": date_order}} if date_order else {},
            word_lists=word_lists,
        )
        if config.standardization.pivot_year:
            conventions = conventions.model_copy(update={"pivot_year": config.standardization.pivot_year})
        self._attribute = Attribute(name, cast(Kind, name), [Origin({cast(FieldType, name): "text"})], issuer)
        self._standardizer = Standardizer(config, conventions)

    def one(self, text: str) -> Standardized:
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
            standard |= {f"trading_{part}": value for other in values[1:] for part, value in other.items() if value}
        return Standardized(self._standardizer.typed(text, self._attribute, standard.get("country")), standard)

    def many(self, texts: pl.Series | list[str]) -> pl.DataFrame:
        """A row per usable value: `record`, its position in `texts`, and a column per standard part."""
        records = pl.DataFrame({"text": texts}, schema={"text": pl.String})
        return self._standardizer.attribute(records, self._attribute).drop("subtype")
