"""A standardizer that reads each value once. Candidates share many of theirs, and survivorship asks again."""

from collections.abc import Mapping
from typing import Any

from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.standardize import Conventions, Standardizer

_MOST = 20_000
"""Values kept for each attribute."""

Known = dict[tuple[Any, ...], list[Any]]
_Memory = tuple[tuple[str, ...], tuple[str, ...], Known]
"""The fields and the child lists that an attribute reads, and what their values came to."""


class RememberingStandardizer(Standardizer):
    """Its answers are shared, and must not be changed."""

    def __init__(self, config: HubConfig, conventions: Conventions) -> None:
        super().__init__(config, conventions)
        self._known: dict[str, _Memory] = {}

    def record(self, record: Mapping[str, Any], attribute: Attribute) -> list[Any]:
        names, lists, known = self._known.get(attribute.signature) or self._meet(attribute)
        if not names:
            return super().record(record, attribute)
        key = tuple(map(record.get, names))
        for child in lists:
            if rows := record.get(child):
                key += (child, *(tuple(row.items()) for row in rows if row))
        if (found := known.get(key)) is None:
            if len(known) >= _MOST:
                known.clear()
            found = known[key] = super().record(record, attribute)
        return found

    def _meet(self, attribute: Attribute) -> _Memory:
        lists = tuple(dict.fromkeys(origin.child for origin in attribute.origins if origin.child))
        read = (name for origin in attribute.origins for name in (*origin.fields.values(), origin.country, origin.line))
        names = tuple(dict.fromkeys(("system", *filter(None, read))))
        return self._known.setdefault(attribute.signature, (() if attribute.namings else names, lists, {}))
