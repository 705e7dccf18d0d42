"""The index as Python programs get it. It adds erasure, which the floors below the admin's cannot reach."""

from typing import Any

from mdm.admin.erasure.erasing import erase
from mdm.admin.erasure.subject_export import export_subject
from mdm.interfaces import entity_index, master_index
from mdm.services.erasure_ledger.ledger import Receipt


class EntityIndex(entity_index.EntityIndex):
    def erase(self, euid: str, *, reason: str | None = None) -> Receipt:
        """Removes the entity and every trace of its data, for good. It is never queued."""
        return erase(self._opened().hub, self.caller, [euid], reason, self.entity_type)[0]

    def export_subject(self, euid: str) -> dict[str, Any]:
        """All that is held on the entity, with who has read it."""
        return export_subject(self._opened().hub, self.caller, euid, self.entity_type)


class MasterIndex(master_index.MasterIndex):
    def __getitem__(self, entity_type: str) -> EntityIndex:
        return EntityIndex(self._current, self.submit, entity_type, super().__getitem__(entity_type).caller)
