"""An erasure from start to end.

It is in the ledger before anything is removed. So whatever a crash or an older copy of the database leaves undone can
be found, and is done by the next erasure, restore or housekeeping.
"""

import fcntl
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from mdm.admin.erasure.derived import clear_derived
from mdm.admin.erasure.files import clear_files, subject_corrections
from mdm.admin.erasure.holds import holds_on, refuse_if_held
from mdm.admin.erasure.likeness import ERASED
from mdm.admin.erasure.places import PLACES
from mdm.admin.erasure.receipts import find_erasure, find_receipt
from mdm.admin.erasure.removing import find_again, marked_records, remove, unvetoed
from mdm.admin.erasure.rewriting import redact_ledger
from mdm.admin.erasure.subject import Subject, find_entity
from mdm.model.access import Caller
from mdm.services.access.audit_writes import copy_writes
from mdm.services.access.guard import Access
from mdm.services.erasure_ledger.copies import elsewhere, on_the_server
from mdm.services.erasure_ledger.ledger import Erasure, Ledger, Receipt, now
from mdm.services.erasure_ledger.marks import Marks
from mdm.services.erasure_ledger.sharing import ERASED_ELSEWHERE, pull_ledger, push_ledger, share_ledger
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.queue.storage import Queue
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.erasures import erasures
from mdm.store.models import is_empty
from mdm.store.rows import read_column

_LABELS = {
    "mdm_queue": "queued writes", "mdm_audit": "audit details", "mdm_transactions": "reasons",
    "mdm_models": "models' counts", "mdm_rejects": "rejected rows",
}  # fmt: skip


@contextmanager
def erasure_lock(hub: Hub, *, shared: bool = False) -> Iterator[None]:
    """Backups share it, so that each is wholly before an erasure or wholly after."""
    with (hub.work / "erasure.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_SH if shared else fcntl.LOCK_EX)
        yield


def erase(
    hub: Hub, caller: Caller, euids: Sequence[str], reason: str | None = None, entity_type: str | None = None
) -> list[Receipt]:
    """A receipt for each EUID. One that was erased before gets its receipt again."""
    ledger = Ledger.of(hub)
    preview(hub, euids, entity_type)  # To refuse before any is erased, and before waiting for a load.
    with load_lock(hub, wait=True), erasure_lock(hub), Queue.open(hub) as queue:
        bring_up_to_date(hub, queue.index)
        try:
            for euid in euids:
                with queue.index.writing() as connection:
                    read_counters(connection, lock=True)
                    pull_ledger(hub, connection)
                    if not _erasure_of(ledger, euid, entity_type):
                        _begin(survey(hub, queue.index, connection, euid, entity_type), queue, caller, reason)
        finally:
            _finish(hub, queue)
    return [earlier.receipt for euid in euids if (earlier := _erasure_of(ledger, euid, entity_type))]


def preview(hub: Hub, euids: Sequence[str], entity_type: str | None = None, heed_holds: bool = True) -> list[Subject]:
    """Those that have not been erased yet."""
    with Database(hub.database_url) as index, index.reading() as connection:
        pull_ledger(hub, connection)
        fresh = [euid for euid in euids if not _erasure_of(Ledger.of(hub), euid, entity_type)]
        subjects = [survey(hub, index, connection, euid, entity_type) for euid in fresh]
    for subject in subjects if heed_holds else ():
        refuse_if_held(subject)
    return subjects


def survey(hub: Hub, index: Database, connection: Connection, euid: str, entity_type: str | None = None) -> Subject:
    entity_type, entities = find_entity(connection, entity_type, euid)
    rules = unvetoed(hub, index).rules(entity_type, connection)
    return Subject(hub, connection, rules, Marks(hub, entity_type), entities)


def _erasure_of(ledger: Ledger, euid: str, entity_type: str | None) -> Erasure | None:
    found = (erasure for erasure in ledger.erasures.read() if euid.strip() in erasure.euids)
    return next((erasure for erasure in found if entity_type in (None, erasure.entity_type)), None)


def _begin(subject: Subject, queue: Queue, caller: Caller, reason: str | None) -> None:
    refuse_if_held(subject)
    reason = subject.redactor.redacted(reason.strip()) if reason else None
    erasure = Erasure(entity_type=subject.entity_type, euids=subject.euids, actor=caller.name, reason=reason)
    _carry_out(subject, queue.index, queue.database, erasure)


def _carry_out(subject: Subject, index: Database, queue: Database | Connection, erasure: Erasure) -> None:
    ledger = Ledger.of(subject.hub)
    subject_corrections(subject)  # For their marks, which must be on disk before the corrections go.
    erasure.marks, erasure.finished_at, erasure.rewritten_at = sorted(subject.marks.known), None, None
    ledger.erasures.put(erasure)
    removed, remaining = clear_files(subject)
    for hold in holds_on(subject):
        ledger.holds.put(hold.model_copy(update={"reason": ERASED}))
    redact_ledger(subject)
    for name, count in remove(subject, index, queue, erasure).items():
        removed[_LABELS.get(name, name.removeprefix("mdm_").replace("_", " "))] = count
    erasure.marks, erasure.removed = sorted(subject.marks.known), dict(removed | Counter(erasure.removed))
    known = [place for place in erasure.remaining if place.kind != "server"]
    erasure.remaining = [*(known or [*elsewhere(subject.hub, erasure), *remaining]), *on_the_server(subject.hub)]
    ledger.erasures.put(erasure)
    push_ledger(subject.hub, subject.connection)


def outstanding(hub: Hub, connection: Connection) -> list[Erasure]:
    """Those that this database has not had."""
    done = set(read_column(connection, erasures.c.erasure_id))
    return [entry for entry in Ledger.of(hub).erasures.read() if entry.id not in done]


def erasure_faults(hub: Hub, index: Database, connection: Connection) -> Iterator[str]:
    remedy = "Run `mdm erasure finish`"
    for entry in Ledger.of(hub).erasures.read():
        if not entry.finished_at:
            yield f"the erasure {entry.id} has not finished. {remedy}"
    due = [erasure for erasure in outstanding(hub, connection) if erasure.finished_at and not erasure.lifted_at]
    for entity_type in dict.fromkeys(erasure.entity_type for erasure in due):
        marks = Marks(hub, entity_type, (mark for erasure in due for mark in erasure.marks))
        if found := marked_records(index, connection, entity_type, marks):
            yield f"erased records that an older copy of the database has brought back: {len(found):,}. {remedy}"


def apply_again(
    hub: Hub, index: Database, connection: Connection, queue: Database | Connection, due: Sequence[Erasure]
) -> None:
    """Inside the caller's transaction, which holds the writers' lock."""
    live = unvetoed(hub, index)
    for entity_type in dict.fromkeys(
        erasure.entity_type for erasure in due if erasure.entity_type in hub.config.entity_types
    ):
        of_type = [erasure for erasure in due if erasure.entity_type == entity_type]
        all_marks = Marks(hub, entity_type, (mark for erasure in of_type for mark in erasure.marks))
        found = marked_records(index, connection, entity_type, all_marks)
        for erasure in of_type:
            ids = marked_records(index, connection, entity_type, Marks(hub, entity_type, erasure.marks), found)
            _carry_out(find_again(live, connection, erasure, ids), index, queue, erasure)


def finish_erasures(hub: Hub) -> int:
    """Completes what a crash or an older copy of the database left undone. Gives how many erasures that was."""
    with Database(hub.database_url) as index:
        share_ledger(hub, index)
    if not Ledger.of(hub).erasures.path.exists():
        return 0
    with load_lock(hub, wait=True), erasure_lock(hub), Queue.open(hub) as queue:
        return _finish(hub, queue)


def _catch_up(hub: Hub, queue: Queue) -> None:
    with queue.index.reading() as connection:
        if is_empty(connection) or all(erasure.lifted_at for erasure in outstanding(hub, connection)):
            return
    bring_up_to_date(hub, queue.index)
    with queue.index.writing() as connection:
        read_counters(connection, lock=True)
        due = [erasure for erasure in outstanding(hub, connection) if not erasure.lifted_at]
        apply_again(hub, queue.index, connection, queue.database, due)


def _finish(hub: Hub, queue: Queue) -> int:
    ledger = Ledger.of(hub)
    _catch_up(hub, queue)
    if (hub.work / ERASED_ELSEWHERE).exists():
        clear_derived(hub)  # Which deletes that file too.
    if not any(erasure.finished_at is None for erasure in ledger.erasures.read()):
        return 0
    for copy in ledger.copies.read():  # The SQLite files that the hub has moved out of.
        if copy.kind == "database" and Path(copy.id).exists() and (url := f"sqlite:///{copy.id}") != hub.database_url:
            former = replace(hub, config=hub.config.model_copy(update={"database": url}))
            with Queue.open(former) as old:
                _catch_up(former, old)
                _compact(old)
    with Access(hub) as access:
        copy_writes(queue.index, access.log)
    files = clear_derived(hub)
    _compact(queue)
    unfinished = [erasure for erasure in ledger.erasures.read() if not erasure.finished_at]
    for erasure in unfinished:
        erasure.removed = dict(Counter(erasure.removed) | Counter({"working files and reports": files}))
        erasure.finished_at = now()
        erasure.rewritten_at = None if on_the_server(hub) else erasure.finished_at
        ledger.erasures.put(erasure)  # Which also has each server drop what it holds in memory.
    share_ledger(hub, queue.index)
    return len(unfinished)


def _compact(queue: Queue) -> None:
    for database in {database.name: database for database in (queue.index, queue.database)}.values():
        database.compact(list(PLACES))


def lift(hub: Hub, caller: Caller, name: str, entity_type: str | None = None) -> Receipt:
    """Accepts its local ids again, as new records. What was erased stays so."""
    with Database(hub.database_url) as index:
        share_ledger(hub, index)
    if not find_erasure(hub, name, entity_type).lifted_at:
        with load_lock(hub, wait=True), erasure_lock(hub), Queue.open(hub) as queue:
            _finish(hub, queue)
            erasure = find_erasure(hub, name, entity_type)
            erasure.lifted_at = now()
            Ledger.of(hub).erasures.put(erasure)
            share_ledger(hub, queue.index)
        with Access(hub) as access:
            access.audit(caller, "lift_erasure", erasure.entity_type, erasure.euids, f"erasure {erasure.id}")
    return find_receipt(hub, name, entity_type)
