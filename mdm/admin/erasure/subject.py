"""Who is meant: an entity's records, EUIDs and values, past and present."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any

import polars as pl

from mdm.admin.erasure.likeness import Likeness, Words, whole
from mdm.admin.erasure.notes import Redactor
from mdm.model.rows import text_of
from mdm.quality.local_ids import id_faults
from mdm.services.erasure_ledger.marks import Marks, text_in, words
from mdm.services.hub import Hub
from mdm.services.live.errors import NotFoundError
from mdm.services.live.layouts import nameable
from mdm.services.live.rules import Rules
from mdm.standardize.locale import Locales
from mdm.store import history_queries as history
from mdm.store import schema
from mdm.store.database import Connection
from mdm.store.entities import family_of
from mdm.store.erasures import ERASED_ID
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch
from mdm.store.models import is_empty
from mdm.store.records import WHOLE_RECORDS, WHOLE_VERSIONS, values_like
from mdm.store.rows import has_rows, read_column, read_rows
from mdm.store.subject_rows import identifiers_of_others


def find_entity(connection: Connection, entity_type: str | None, euid: str) -> tuple[str, list[Any]]:
    """Its type and its family. A retired EUID means the entity that it leads to."""
    found = () if is_empty(connection) or not nameable(euid) else fetch(connection, ENTITIES_BY_EUID, [euid.strip()])
    if not found or entity_type not in (None, found[0].entity_type):
        raise NotFoundError(f"No {entity_type or 'entity'} has that EUID.")
    return found[0].entity_type, family_of(connection, found[0])


def members(connection: Connection, entities: Sequence[Any]) -> set[int]:
    return set(read_column(connection, schema.records.c.record_id, entity_id=[entity.entity_id for entity in entities]))


class Subject:
    """Read at one moment. Whatever it is found to claim is added to its marks."""

    def __init__(
        self, hub: Hub, connection: Connection, rules: Rules, marks: Marks, entities: Sequence[Any],
        record_ids: Collection[int] = (),
    ) -> None:  # fmt: skip
        self.hub, self.connection, self.rules, self.marks = hub, connection, rules, marks
        self.entity_type, self.spec = rules.entity_type, rules.model.spec
        self.entity_ids: list[int] = [entity.entity_id for entity in entities]
        self.euids: list[str] = [entity.euid for entity in entities]
        self.former: dict[int, int] = {}
        """The records that now describe another entity, each with the transaction from which it does."""
        self.records = self._with_past({*record_ids, *members(connection, entities)})
        self.record_ids: list[int] = [record.record_id for record in self.records]
        self.versions = [
            version
            for version in fetch(connection, WHOLE_VERSIONS, [*self.record_ids, *self.former])
            if version.record_id not in self.former or version.transaction_id < self.former[version.record_id]
        ]
        systems = {record.record_id: record.system for record in self.records}
        held = [(systems.get(version.record_id, ""), version.data) for version in (*self.records, *self.versions)]
        held += [("", typed) for typed in self._typed_locks()]
        values = [data for _, data in held]
        # A note may quote the golden record, which spells values in its own way.
        self._values = [*values, *(rules.spelt(data | {"system": system}) for system, data in held)]
        self.likeness = Likeness(self.spec, self._values, self._is_shared)
        self._mark(values)

    @cached_property
    def names(self) -> set[tuple[str, str]]:
        """By which references name it: each scheme and name. An identifier that another entity holds is not its own."""
        held = read_rows(self.connection, schema.record_identifiers, "field", "value", record_id=self.record_ids)
        shared = identifiers_of_others(
            self.connection, self.entity_type, {row["value"] for row in held}, self.record_ids
        )
        identifiers = {(row["field"], row["value"]) for row in held} - shared
        return {*((r.system, r.local_id) for r in self.records), *((f"#{by}", value) for by, value in identifiers)}

    @cached_property
    def redactor(self) -> Redactor:
        names = [(record.system, record.local_id) for record in self.records]
        conventions = self.rules.model.match_model().conventions
        months = Locales(conventions.word_lists)[conventions.locale]["months"]
        return Redactor(self.spec, self._values, names, months, self.likeness)

    def _typed_locks(self) -> list[dict[str, Any]]:
        """The values that stewards typed for it, each with the rest of a record, so that a given name is not alone."""
        rest = self.records[-1].data if self.records else {}
        locks = read_rows(self.connection, schema.locks, "data", set_on=self.entity_ids, record_id=None)
        found = [rest | lock["data"] for lock in locks if lock["data"]]
        # A field that keeps all of its values is locked to a list of them.
        lists = [
            (name, value) for typed in found for name in self.spec.fields if isinstance(value := typed.get(name), list)
        ]
        singles = [{name: value for name, value in typed.items() if (name, value) not in lists} for typed in found]
        return singles + [rest | {name: value} for name, several in lists for value in several]

    def _with_past(self, ids: set[int]) -> Sequence[Any]:
        """With the records that were deleted from it."""
        ever = (
            {event.record_id for event in history.events_of_entities(self.connection, self.entity_ids)} - ids - {None}
        )
        trails = defaultdict(list)
        for event in history.link_events(self.connection, ever):
            trails[event.record_id].append(event)
        written = {
            (version.record_id, version.transaction_id) for version in fetch(self.connection, WHOLE_VERSIONS, ever)
        }
        for record in fetch(self.connection, WHOLE_RECORDS, ever):
            trail = trails[record.record_id]
            if not (inside := [n for n, event in enumerate(trail) if event.entity_id in self.entity_ids]):
                continue
            if inside[-1] == len(trail) - 1:
                ids |= {record.record_id} if record.status == "deleted" else set()
                continue
            # A split moves a record as it is. One that was rewritten as it moved was this entity's until then.
            moved = trail[inside[-1] + 1].transaction_id
            if moved == record.transaction_id or (record.record_id, moved) in written:
                self.former[record.record_id] = moved
        return [
            record for record in fetch(self.connection, WHOLE_RECORDS, ids) if not record.local_id.startswith(ERASED_ID)
        ]

    def _mark(self, values: Sequence[Mapping[str, Any]]) -> None:
        for scheme, name in self.names:
            self.marks.add_record(scheme, name)
        for held in values:
            self.marks.add_likeness(self.spec, held)
        for record in fetch(self.connection, WHOLE_RECORDS, self.former):
            for held in self.versions:
                if held.record_id == record.record_id and not self.likeness.surely(text_in(record.data)):
                    self.marks.add_row(record.system, record.local_id, held.data)

    def _is_shared(self, detail: Words) -> bool:
        for most in (20, None):
            found = values_like(self.connection, self.entity_type, detail, self.record_ids, most)
            if any(detail.issubset(words(text_in(value))) for value in found):
                return True
            if len(found) < 20:
                break
        return False

    def among(self, texts: pl.Series) -> list[int]:
        """The numbers of the texts that have its likeness, one of its EUIDs, or a system and its local id there."""
        between = r"""["',;/\s]+(?:local_id\w*["': ]+)?"""
        names = [f"{re.escape(record.system)}{between}{re.escape(record.local_id)}" for record in self.records]
        names += map(re.escape, self.euids)
        named = re.compile(rf"(?<![\w.:-]){whole(names).pattern}(?![\w.:-])")
        # Polars finds the few worth a closer look, many times faster. It folds the case of all letters but this one.
        cues = "|".join([*names, *self.likeness.cues]).replace("İ", "i")
        near = texts.str.replace_all("İ", "i", literal=True).str.contains(f"(?i){cues}").arg_true()
        closer = zip(near, texts.gather(near), strict=True)
        return [number for number, text in closer if named.search(text) or self.likeness.probably(text)]

    def claims(self, system: str, local_id: str | None, content: Any) -> bool:
        """Whether a row that is not one of its records is about it."""
        if self.marks.cover(system, local_id := text_of(local_id), content):
            return True
        if not self.likeness.probably(text := text_in(content)):
            return False
        self.marks.add_row(system, local_id, content)
        if local_id and self.likeness.surely(text) and self._is_free(system, local_id):
            self.marks.add_record(system, local_id)
        return True

    def _is_free(self, system: str, local_id: str) -> bool:
        known = self.rules.config.systems.get(system)
        if not known or id_faults(local_id, known.local_id):
            return False
        return not has_rows(self.connection, schema.records, local_id=local_id, system=system)

    def claims_command(self, command: Mapping[str, Any]) -> bool:
        """Of a command as JSON."""
        if any(command.get(name) in self.euids for name in ("euid", "other")):  # A link may run from another type.
            return True
        if command.get("entity_type") != self.entity_type:
            return False
        names = [part for part in (command, command.get("record"), *command.get("records", ())) if part]
        ids = [(name["system"], name[key]) for name in names for key in ("local_id", "survivor") if key in name]
        if command["kind"] == "put":
            return self.claims(*ids[0], command["values"])
        return any(self.marks.judge(system, text_of(local_id)) for system, local_id in ids)
