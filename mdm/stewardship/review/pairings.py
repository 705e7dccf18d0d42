"""What a decision is about, as sides to look at: their records, their score, and what they would make together."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from mdm.match.explanation import Explanation
from mdm.services.live import commands
from mdm.services.live.commands import Command, RecordId
from mdm.services.live.errors import ConflictError, NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.services.live.trying import unmerged_records
from mdm.services.live.views import EntityView, RecordView
from mdm.store import schema
from mdm.store.cases import Case
from mdm.store.entities import euids_of
from mdm.store.rows import read_rows


@dataclass
class Side:
    title: str
    records: list[RecordView]
    golden: dict[str, Any]
    euid: str | None = None
    """Set if the side is a whole entity."""

    @classmethod
    def of(cls, entity: EntityView) -> "Side":
        return cls("Entity", counted(entity.records), entity.golden, entity.euid)


@dataclass
class Pairing:
    sides: list[Side]
    seen: dict[str, int] = field(default_factory=dict)
    """The version of each entity involved."""
    explanation: Explanation | None = None
    together: dict[str, Any] | None = None
    """The golden record of both sides."""


def counted(records: Sequence[RecordView]) -> list[RecordView]:
    """The active ones, if there are any."""
    return [record for record in records if record.status == "active"] or list(records)


def id_of(record: RecordView) -> RecordId:
    return RecordId(system=record.system, local_id=record.local_id)


def euid_of(live: LiveIndex, entity_id: int) -> str:
    with live.database.glancing() as connection:
        return euids_of(connection, [entity_id])[entity_id]


class Pairings:
    def __init__(self, live: LiveIndex, entity_type: str) -> None:
        self._live, self._type = live, entity_type

    def of_items(self, items: Sequence[str | RecordId]) -> Pairing:
        """Any entities and records. Only two have a score."""
        pairing = Pairing([])
        for item in items:
            if isinstance(item, str):
                entity = self._live.entity(self._type, item)
                pairing.sides.append(Side.of(entity))
            else:
                record, entity = self._record(item)
                pairing.sides.append(Side("Record", [record], record.values))
            pairing.seen[entity.euid] = entity.version
        if len(items) == 2:
            a, b = pairing.sides
            whole = all(side.euid and side.golden for side in (a, b))
            pairing.explanation = self._explain(a.records, b.records)
            if len(pairing.seen) == 2 and whole:
                pairing.together = self._live.preview_merge(self._type, *pairing.seen).golden
        return pairing

    def of_parting(self, entity: EntityView, leaving: Sequence[RecordId]) -> Pairing:
        """Some of an entity's records against the rest."""
        going = [record for record in entity.records if id_of(record) in leaving]
        staying = [record for record in entity.records if id_of(record) not in leaving]
        if not going or not staying:
            raise ConflictError("A split needs some of the entity's records, but not all. Tick those that leave.")
        sides = [self._side("Records that stay", staying), self._side("Records that leave", going)]
        explanation = self._explain(counted(staying), counted(going))
        return Pairing(sides, {entity.euid: entity.version}, explanation, entity.golden)

    def of_unmerge(self, retired: str) -> Pairing:
        entity = self._live.entity(self._type, retired)
        if entity.euid == retired:
            raise ConflictError(f"{retired} is not merged into another entity.")
        with self._live.reader(self._type) as reader:
            leaving = unmerged_records(reader, retired)
        return self.of_parting(entity, leaving)

    def of_case(self, case: Case) -> Pairing:
        if case.kind == "duplicate":
            with self._live.database.glancing() as connection:
                euids = euids_of(connection, [case.entity_a or 0, case.entity_b or 0])
            return self.of_items(list(euids.values()))
        record, entity = self._record(self._name(case.record_a))
        return self._of_match(case, entity) if case.kind == "assumed" else self._of_hold(case, record, entity)

    def of_command(self, command: Command) -> Pairing:
        """For a decision that belongs to no pair."""
        match command:
            case commands.Merge():
                return self.of_items([command.euid, command.other])
            case commands.Split():
                return self.of_parting(self._live.entity(self._type, command.euid), command.records)
            case commands.ConfirmEntity() | commands.DecideRelationship():
                return self.of_items([command.euid])
            case commands.Unmerge():
                return self.of_unmerge(command.euid)
            case commands.MergeRecords() | commands.UnmergeRecord():
                record = self._live.record(self._type, command.system, command.local_id)
                survivor = command.survivor if isinstance(command, commands.MergeRecords) else record.merged_into
                names = filter(None, (survivor, command.local_id))
                return self.of_items([RecordId(system=command.system, local_id=name) for name in names])
            case commands.Undo():
                detail = self._live.transaction(self._type, command.transaction_id)
                return Pairing([Side.of(entity) for entity in max(detail.before, detail.after, key=len)])
        return Pairing([])

    def _of_match(self, case: Case, entity: EntityView) -> Pairing:
        sides = self._live.match_sides(self._type, case.case_id)
        if not all(sides):  # Other links hold the two together as well.
            return self.of_items([self._name(case.record_a), self._name(case.record_b)])
        shown = [self._side("Records" if len(side) > 1 else "Record", side) for side in sides]
        explanation = self._explain(shown[0].records, shown[1].records)
        return Pairing(shown, {entity.euid: entity.version}, explanation, entity.golden)

    def _of_hold(self, case: Case, record: RecordView, entity: EntityView) -> Pairing:
        with self._live.database.glancing() as connection:
            (hold,) = read_rows(
                connection, schema.held_updates, "data", "updated_at", "received_at", hold_id=case.case_id
            )
        values, updated_at, received_at = hold.values()
        sent = record.model_copy(update={"values": values, "updated_at": updated_at, "received_at": received_at})
        sides = [Side("As stored", [record], record.values), Side("As sent", [sent], values)]
        after = self._golden([sent if id_of(member) == id_of(record) else member for member in entity.records])
        for group in self._live.rules(self._type).model.groups:
            if (origin := entity.origins.get(group.name)) and origin.rule == "locked":
                after |= {name: entity.golden.get(name) for name in group.columns}
        return Pairing(sides, {entity.euid: entity.version}, self._explain([record], [sent]), after)

    def _name(self, record_id: int) -> RecordId:
        with self._live.database.glancing() as connection:
            return RecordId(**read_rows(connection, schema.records, "system", "local_id", record_id=record_id)[0])

    def _record(self, name: RecordId) -> tuple[RecordView, EntityView]:
        record = self._live.record(self._type, name.system, name.local_id)
        if record.euid is None:
            raise NotFoundError("The record has been deleted.")
        return record, self._live.entity(self._type, record.euid)

    def _side(self, title: str, records: Sequence[RecordView]) -> Side:
        return Side(title, list(records), self._golden(records))

    def _golden(self, records: Sequence[RecordView]) -> dict[str, Any]:
        return self._live.preview(self._type, counted(records)).golden

    def _explain(self, a: Sequence[RecordView], b: Sequence[RecordView]) -> Explanation:
        return self._live.explain(self._type, [(a, b)])[0]
