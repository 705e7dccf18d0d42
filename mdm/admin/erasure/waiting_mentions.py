"""Takes an erased entity's ids out of others' rows that are not records yet: rejects, corrections and queued writes.

A source's rows are screened alike as it is read, so a reject or a correction still equals its row afterwards.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mdm.admin.erasure.holds import records_on_hold
from mdm.admin.erasure.subject import Subject
from mdm.model.nesting import TooDeepError
from mdm.model.relations import all_references
from mdm.model.rows import text_of
from mdm.pipelines.intake.corrections import Corrections, cells_in
from mdm.quality.cleanser import original_of
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.erased_cells import ErasedCells
from mdm.services.erasure_ledger.erased_names import without_names
from mdm.store import schema
from mdm.store.database import Connection, Table
from mdm.store.rows import change_rows, stream_rows


def in_rejects(subject: Subject, connection: Connection, table: Table) -> int:
    cleared: dict[int, dict[str, Any]] = {}
    for row in stream_rows(connection, table, entity_type=_naming_types(subject)):
        if cells := cells_in(row.data["original"]):
            new = _without(subject, row.entity_type, row.data["system"], row.data["local_id"], cells)
            cleared |= {row.reject_id: row.data | {"original": original_of(new)}} if new != cells else {}
    return sum(change_rows(connection, table, {"data": data}, reject_id=n) for n, data in cleared.items())


def in_commands(subject: Subject, connection: Connection, table: Table) -> int:
    cleared: dict[int, dict[str, Any]] = {}
    for row in stream_rows(connection, table, entity_type=_naming_types(subject)):
        if (command := row.command)["kind"] == "put":
            record = row.entity_type, command["system"], command["local_id"]
            new = _without(subject, *record, command["values"], command.get("layout", "source"))
            cleared |= {row.ticket: command | {"values": new}} if new != command["values"] else {}
    return sum(change_rows(connection, table, {"command": new}, ticket=n) for n, new in cleared.items())


def in_corrections(subject: Subject) -> int:
    config, corrections, changed = subject.hub.config, Corrections(subject.hub), []
    for old in corrections:
        if (source := config.sources.get(old.source)) and source.entity_type in _naming_types(subject):
            cells = cells_in(old.original)
            local_id = SourceMapping(config, old.source).flat_record(old.row or cells or {})["local_id"]
            record = source.entity_type, source.system, local_id
            original = original_of(_without(subject, *record, cells)) if cells else old.original
            new = old.model_copy(update={"original": original, "row": _without(subject, *record, old.row)})
            changed += [(old, new)] if new != old else []
    if changed:
        corrections.add(new for _, new in changed)
        corrections.remove(old for old, new in changed if old.key != new.key)
    return len(changed)


def _naming_types(subject: Subject) -> list[str]:
    return [
        name
        for name, spec in subject.hub.config.entity_types.items()
        if any(reference.to_type == subject.entity_type for reference in all_references(name, spec))
    ]


def _without(
    subject: Subject, entity_type: str, system: str, local_id: str | None, values: Mapping[str, Any],
    layout: str = "source",
) -> dict[str, Any]:  # fmt: skip
    """Those of a record under a legal hold stay."""
    config, emptied = subject.hub.config, dict(values)
    references = list(all_references(entity_type, config.entity_types[entity_type]))
    sources = [name for name, source in config.sources_of(entity_type).items() if source.system == system]

    def is_erased(to_type: str, *name: str) -> bool:
        return to_type == subject.entity_type and name in subject.names

    if layout != "source" or not sources:
        emptied = dict(without_names(values, system, references, is_erased))
    for source in sources if layout == "source" else ():
        with suppress(TooDeepError):  # No mapping reads such a write.
            emptied = ErasedCells(SourceMapping(config, source), references, is_erased).emptied(emptied)
    if emptied == values or not local_id:
        return emptied
    records = list(stream_rows(subject.connection, schema.records, system=system, local_id=text_of(local_id)))
    return dict(values) if records_on_hold(subject.hub, subject.connection, records) else emptied
