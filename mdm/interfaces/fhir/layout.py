"""The room that a hub's entity type has for a Patient, and the hub's URIs."""

from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from mdm.connectors.patients.slots import ElementSlot, PatientSlots, slots_of
from mdm.interfaces.fhir.domains import Domains
from mdm.model.config import HubConfig
from mdm.services.access.masks import MASK
from mdm.services.live.rules import Rules
from mdm.standardize import Standardizer


class PatientLayout(PatientSlots):
    def __init__(self, config: HubConfig, rules: Rules) -> None:
        slots, standardizer = _prepared(rules)
        super().__init__(slots, standardizer, config.fhir.identifiers)
        self.domains = Domains(config, self.issuers)

    def standard(self, slot: ElementSlot, text: str) -> tuple[object, ...]:
        """The same for every spelling of a value, and empty for a placeholder."""
        found = self.standardizer.record(slot.holding(text), slot.attribute)
        return tuple(part for value in found for part in value.values())


def held_in(slot: ElementSlot, values: Mapping[str, Any]) -> Iterator[tuple[dict[str, str], str | None]]:
    """Each value by type of field, less what is masked, with its `use`."""
    for row in values.get(slot.origin.child) or () if slot.origin.child else [values]:
        texts: dict[str, Any] = {kind: row.get(name) for kind, name in slot.origin.fields.items()}
        if parts := {kind: text for kind, text in texts.items() if text and text != MASK}:
            yield parts, slot.use(row)


@lru_cache(maxsize=2)
def _prepared(rules: Rules) -> tuple[list[ElementSlot], Standardizer]:
    return slots_of(rules.model.spec), Standardizer(rules.config, rules.matcher.model.conventions)
