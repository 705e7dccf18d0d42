"""Legal holds. While one stands, the entity cannot be erased."""

from collections.abc import Sequence
from typing import Any

from mdm.admin.erasure.subject import Subject, find_entity
from mdm.model.access import Caller
from mdm.services.access.guard import Access
from mdm.services.erasure_ledger.ledger import Ledger, LegalHold, MarkedHold, now
from mdm.services.erasure_ledger.marks import Marks
from mdm.services.erasure_ledger.sharing import push_ledger, share_ledger
from mdm.services.hub import Hub
from mdm.services.live.errors import ConflictError, NotFoundError, RejectedError
from mdm.services.live.index import LiveIndex
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.entities import survivor_of
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch


def holds_on(subject: Subject) -> list[MarkedHold]:
    """Released ones too."""
    marks = {mark for record in subject.records for mark in subject.marks.of_record(record.system, record.local_id)}
    holds = Ledger.of(subject.hub).holds.read()
    return [hold for hold in holds if hold.euid in subject.euids or not marks.isdisjoint(hold.marks)]


def records_on_hold(hub: Hub, connection: Connection, records: Sequence[Any]) -> set[int]:
    """Of any entity types: those that a hold marks, or whose entity it names."""
    holds = [hold for hold in Ledger.of(hub).holds.read() if not hold.released_at]
    entities = fetch(connection, ENTITIES_BY_EUID, {hold.euid for hold in holds})
    held = {survivor_of(connection, entity).entity_id for entity in entities}
    known = {mark for hold in holds for mark in hold.marks}
    marks = {kind: Marks(hub, kind, known) for kind in {record.entity_type for record in records}}
    return {r.record_id for r in records if r.entity_id in held or marks[r.entity_type].judge(r.system, r.local_id)}


def holds_in_force(live: LiveIndex, entity_type: str, euid: str) -> list[LegalHold]:
    if all(hold.released_at for hold in Ledger.of(live.hub).holds.read()):
        return []
    with live.database.reading() as connection:
        rules, entities = live.rules(entity_type, connection), find_entity(connection, entity_type, euid)[1]
        subject = Subject(live.hub, connection, rules, Marks(live.hub, entity_type), entities)
        return [hold.hold for hold in holds_on(subject) if not hold.released_at]


def refuse_if_held(subject: Subject) -> None:
    for hold in holds_on(subject):
        if not hold.released_at:
            raise ConflictError(
                f"The entity {subject.euids[0]} is under the legal hold {hold.id}, placed by {hold.actor} on "
                f"{hold.placed_at:%F}. Nothing was erased. Release the hold first."
            )


def place_hold(hub: Hub, caller: Caller, euid: str, reason: str, entity_type: str | None = None) -> LegalHold:
    if not reason.strip():
        raise RejectedError("A legal hold needs a reason, such as the number of the case.")
    with Database(hub.database_url) as database, database.writing() as connection:
        read_counters(connection, lock=True)  # An erasure looks for holds under this lock.
        entity_type, entities = find_entity(connection, entity_type, euid)
        rules, marks = LiveIndex(hub, database).rules(entity_type, connection), Marks(hub, entity_type)
        subject = Subject(hub, connection, rules, marks, entities)
        if not (subject.records or any(version.data for version in subject.versions)):
            raise ConflictError(f"The entity {subject.euids[0]} has been erased, so there is nothing to hold.")
        hold = MarkedHold(entity_type=entity_type, euid=subject.euids[0], reason=reason.strip(), actor=caller.name)
        hold.marks = [marks.of_record(record.system, record.local_id)[0] for record in subject.records]
        Ledger.of(hub).holds.put(hold)
        push_ledger(hub, connection)
    _audit(hub, caller, "legal_hold", hold)
    return hold.hold


def release_hold(hub: Hub, caller: Caller, hold_id: str, entity_type: str | None = None) -> LegalHold:
    register = Ledger.of(hub).holds
    with Database(hub.database_url) as database:
        share_ledger(hub, database)
        for hold in register.read():
            if hold.id == hold_id and entity_type in (None, hold.entity_type):
                if not hold.released_at:
                    hold.released_at, hold.released_by = now(), caller.name
                    register.put(hold)
                    _audit(hub, caller, "release_hold", hold)
                    share_ledger(hub, database)
                return hold.hold
    raise NotFoundError("There is no legal hold with that id.")


def _audit(hub: Hub, caller: Caller, action: str, hold: LegalHold) -> None:
    with Access(hub) as access:
        access.audit(caller, action, hold.entity_type, [hold.euid], f"legal hold {hold.id}")
