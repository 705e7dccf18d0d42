"""A standardizer that reads each value once. Candidates share many of theirs, and survivorship asks again."""

from collections.abc import Mapping
from typing import Any

from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.standardize import Conventions, Standardizer

_MOST = 20_000
"""Values kept for each attribute."""

Known = dict[tuple[Any, ...], list[Any]]


class RememberingStandardizer(Standardizer):
    """Its answers are shared, and must not be changed."""

    def __init__(self, config: HubConfig, entity_type: str, conventions: Conventions) -> None:
        super().__init__(config, conventions)
        fields = config.entity_types[entity_type].fields
        self._context = ("system", *(name for name, field in fields.items() if field.type == "country"))
        self._known: dict[str, tuple[tuple[str, ...], Known]] = {}

    def record(self, record: Mapping[str, Any], attribute: Attribute) -> list[Any]:
        names, known = self._known.get(attribute.signature) or self._meet(attribute)
        if not names:
            return super().record(record, attribute)
        key = tuple(map(record.get, names))
        if (found := known.get(key)) is None:
            if len(known) >= _MOST:
                known.clear()
            found = known[key] = super().record(record, attribute)
        return found

    def _meet(self, attribute: Attribute) -> tuple[tuple[str, ...], Known]:
        names = (*self._context, *(name for origin in attribute.origins for name in origin.fields.values()))
        plain = not attribute.namings and not any(origin.child for origin in attribute.origins)
        return self._known.setdefault(attribute.signature, (names if plain else (), {}))
