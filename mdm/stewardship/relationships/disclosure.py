"""Which relations and attributes a reader may see. A link shows what its fields hold, so it follows their masks."""

import json
from collections.abc import Callable, Iterable
from functools import cache

from mdm.model.relations import RelationRules
from mdm.services.access.masks import MASK, Mask


class Disclosure:
    """For one answer."""

    def __init__(self, mask_of: Callable[[str], Mask], entity_types: Iterable[str]) -> None:
        self._mask, self._types = cache(mask_of), set(entity_types)

    @property
    def revealed(self) -> set[str]:
        """The sensitive fields whose values have been let through."""
        return {field for entity_type in self._types for field in self._mask(entity_type).revealed}

    def visible(self, relations: Iterable[RelationRules]) -> list[RelationRules]:
        return [each for each in relations if each.entity_types <= self._types and not self.hides(each.fields())]

    def attributes(self, relation: RelationRules, document: str | None) -> dict[str, str]:
        return {name: self.value(relation, text, name) for name, text in json.loads(document or "{}").items()}

    def value(self, relation: RelationRules, text: str, attribute: str | None = None) -> str:
        """An attribute's or, with none, the id by which a reference names its target."""
        if not (fields := relation.fields(attribute)) or self.hides(fields):
            return MASK
        for entity_type, path in fields:
            self._mask(entity_type).value(path, text)
        return text

    def hides(self, fields: Iterable[tuple[str, str]]) -> bool:
        return any(name not in self._types or self._mask(name).hides(path) for name, path in fields)
