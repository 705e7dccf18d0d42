"""The index as Python programs get it. It adds data frames, and erasure, which lower floors cannot reach."""

from collections.abc import Iterable, Mapping
from typing import Any, get_args

import polars as pl

from mdm.admin.erasure.erasing import erase
from mdm.admin.erasure.subject_export import export_subject
from mdm.api.data_frames import Frame, FrameKind, Library, library_of, to_table
from mdm.interfaces import entity_index, master_index
from mdm.interfaces.export import relationships
from mdm.interfaces.export.tables import export_frames
from mdm.model.errors import InputError
from mdm.model.exports import INDEX_TABLES, LINK_TABLES
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.ledger import Receipt
from mdm.services.queue.admission import Answer


class EntityIndex(entity_index.EntityIndex):
    def batch(self, changes: Iterable[Mapping[str, Any]] | Frame, system: str | None = None) -> list[Answer]:
        """Also takes a data frame of one `system`'s rows, in that system's own columns, and puts each."""
        if library_of(changes) is None:
            return super().batch(changes if system is None else ({"system": system, **change} for change in changes))
        config = self._opened().hub.config
        sources = [name for name, source in config.sources_of(self.entity_type).items() if source.system == system]
        if not sources:
            known = sorted({source.system for source in config.sources_of(self.entity_type).values()})
            raise InputError(f"Say whose rows the frame holds, with system=. {choices(system or '', known)}")
        read = to_table("The frame", changes).collect()
        for row in read.unreadable:
            raise InputError(f"Row {row.position} of the frame: {row.reason}.")
        ids = SourceMapping(config, sources[0]).frame(read.rows)["local_id"]
        rows = zip(ids, read.rows.drop(POSITION).iter_rows(named=True), strict=True)
        return super().batch({"system": system, "local_id": local_id, "values": row} for local_id, row in rows)

    def table(self, name: str, library: Library = "polars") -> Frame:
        """A table of `mdm export`, such as `xref` or `golden`, as a frame of `polars`, `pandas` or `pyarrow`."""
        if name not in (known := [*INDEX_TABLES, *LINK_TABLES]):
            raise InputError(f"There is no such table. {choices(str(name), known)}")
        if library not in get_args(Library):
            raise InputError(f"There is no such kind of frame. {choices(str(library), get_args(Library))}")
        hub = self._opened().hub
        self.access.audit(self.caller, "export", self.entity_type, what=f"{name}, not masked")
        if name in INDEX_TABLES:
            return FrameKind(library)(pl.concat(export_frames(hub, name, self.entity_type)))
        return FrameKind(library)(relationships.relationship_table(hub, name, self.entity_type))

    def erase(self, euid: str, *, reason: str | None = None) -> Receipt:
        """Removes the entity and every trace of its data, for good. It is never queued."""
        return erase(self._opened().hub, self.caller, [euid], reason, self.entity_type)[0]

    def export_subject(self, euid: str) -> dict[str, Any]:
        """All that is held on the entity, with who has read it."""
        return export_subject(self._opened().hub, self.caller, euid, self.entity_type)


class MasterIndex(master_index.MasterIndex):
    def __getitem__(self, entity_type: str) -> EntityIndex:
        return EntityIndex(self._current, self.submit, entity_type, super().__getitem__(entity_type).caller)
