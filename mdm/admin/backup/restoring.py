"""Restoring a backup, into the hub that it came from or a new one, on either database.

If the audit log was lost with the database, it goes on from the backup's last entry, and verifies. The restore's own
entry says how many were lost.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from mdm.admin.backup.archive import Archive, BackupManifest
from mdm.admin.backup.existing import ExistingIndex
from mdm.admin.backup.migrating import Tables, present_tables
from mdm.admin.backup.refilling import UNWOUND, refill, settle_queue
from mdm.admin.backup.unpacking import SET_ASIDE, WITNESS, is_same_hub, lacking_variables, move_in, unpack
from mdm.admin.erasure.derived import RESTORING, clear_derived
from mdm.admin.erasure.erasing import apply_again, erasure_lock, finish_erasures, outstanding
from mdm.model.errors import ConfigError, MdmError
from mdm.services.access.audit_writes import copy_writes
from mdm.services.access.guard import Access, operator
from mdm.services.erasure_ledger.copies import note_copy, source_files
from mdm.services.erasure_ledger.sharing import pull_ledger, push_ledger
from mdm.services.hub import CONFIG_NAME, COPY_MARK, Hub
from mdm.services.hub_lock import load_lock
from mdm.services.issued_mark import issued_anywhere, note_issued
from mdm.services.live.skipping import skipped
from mdm.services.live.turn import Turn
from mdm.services.live.upgrading import derive_again
from mdm.services.load_state import update_state
from mdm.services.queue.storage import Queue
from mdm.services.views.publishing import publish_views
from mdm.store.audit import entries, marks
from mdm.store.counters import read_counters
from mdm.store.database import Connection, DatabaseError
from mdm.store.dumping import dump
from mdm.store.history_ranges import read_mark
from mdm.store.integrity import is_damaged
from mdm.store.models import is_empty
from mdm.store.placement import WITH_THE_QUEUE, all_tables
from mdm.store.queue import queue_state, queue_url, read_queue_state
from mdm.store.rows import change_rows, count_rows, highest, put_row

_SQLITE = "sqlite:///"
_REMEDY = "Nothing was changed. To go back to the backup all the same, add --overwrite."


@dataclass
class Restored:
    manifest: BackupManifest
    database: str = ""
    rewound: bool = False
    erasures: int = 0
    """Those that were carried out again."""
    notes: list[str] = field(default_factory=list)


def restore(
    path: Path, folder: Path, *, database: str | None = None, overwrite: bool = False, ledger: Path | None = None,
    skip_euids: int | None = None, passphrase: Callable[[], str] = str,
) -> Restored:  # fmt: skip
    with closing(Archive(path, passphrase)) as archive, _scratch(folder := folder.resolve()) as scratch:
        hub = unpack(archive, scratch / "hub", folder, database, ledger)
        notes = [] if is_same_hub(archive, folder) else _in_a_new_folder(archive, hub, ledger)
        with load_lock(placed := replace(hub, folder=folder), wait=True):
            with erasure_lock(placed), present_tables(archive, scratch) as tables, ExitStack() as stack:
                restorer = _Restorer(archive, hub, placed, overwrite, stack)
                restorer.run(tables, skip_euids)
            clear_derived(hub := Hub.open(folder))
            finish_erasures(hub)
        note_copy(hub, path, "backup")
    try:
        publish_views(hub)
    except MdmError as error:
        notes.append(str(error))
    if missing := [str(file) for file in source_files(hub) if not file.exists() and not set(str(file)) & set("*?[")]:
        notes.append(f"A backup holds no source files. A sync will need {', '.join(sorted(missing))}.")
    keys = [name for name in archive.manifest.keys_left_out if not (folder / name).exists()]
    if lacking := [*keys, *lacking_variables(archive, folder, optional=True)]:
        notes.append(f"The backup holds no keys and no .env. Put back {', '.join(lacking)}.")
    return replace(restorer.done, notes=restorer.done.notes + notes)


def _in_a_new_folder(archive: Archive, hub: Hub, ledger: Path | None) -> list[str]:
    """Gives the notes. A copy must not take its original's inbound writes, nor rewind its subscribers."""
    if not is_same_hub(archive, original := archive.manifest.hub):
        unknown = "Erasures made since the backup are not known here. If there were any, restore again with --ledger."
        return [] if ledger else [unknown]
    if not (hub.config.subscribers or hub.config.inbound):
        return []
    note = f"This is a copy of {original}. Its subscribers and inbound queues are paused until you delete {COPY_MARK}."
    (hub.folder / COPY_MARK).write_text(f"{note}\n", "utf-8")
    return [note]


@contextmanager
def _scratch(folder: Path) -> Iterator[Path]:
    """Inside the hub, so that files move into place by renaming. An erasure clears what a killed restore leaves."""
    is_new, had_work = not folder.exists(), (folder / "work").exists()
    (scratch := folder / f"{RESTORING}{os.getpid()}").joinpath("hub").mkdir(mode=0o700, parents=True)
    if is_new:
        folder.chmod(0o700)
    try:
        yield scratch
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
        if not (folder / CONFIG_NAME).exists() and not had_work:
            shutil.rmtree(folder if is_new else folder / "work", ignore_errors=True)


class _Restorer:
    """`hub` is in the scratch folder, and `placed` is the same in its own."""

    def __init__(self, archive: Archive, hub: Hub, placed: Hub, overwrite: bool, stack: ExitStack) -> None:
        self._manifest, self._hub, self._placed, self._overwrite = archive.manifest, hub, placed, overwrite
        self._is_same = is_same_hub(archive, placed.folder)
        self._target, standing = _open_target(hub, archive.manifest, overwrite, stack)
        self._is_hubs = self._is_same or standing.continues
        self.done = Restored(archive.manifest, standing.name)
        self._issued = issued_anywhere(hub).highest(issued_anywhere(placed)).highest(standing.counters)
        # The hub's database until now, which is the target unless the hub is moving.
        self._former: Queue | None = self._target if self._is_same else None
        self._before: ExistingIndex | None = standing if self._is_same else None
        if self._is_same and (old := self._moving_from()):
            try:
                self._former = stack.enter_context(Queue.open(old))
                self._before = ExistingIndex.of(self._former, archive.manifest)
            except DatabaseError:
                self._former = self._before = None
        if not overwrite:
            self._refuse_loss(standing)

    def _moving_from(self) -> Hub | None:
        with suppress(ConfigError):
            if (old := Hub.open(self._placed.folder)).database_url != self._hub.database_url:
                return old
        return None

    def _refuse_loss(self, target: ExistingIndex) -> None:
        if target.has_data or (not self._is_same and (target.has_accounts or target.waiting)):
            held = f"{target.records:,} records" if target.has_data else "users, tokens or queued writes"
            raise MdmError(f"{target.name} already holds {held}, which the restore would overwrite. {_REMEDY}")
        self._refuse_to_leave()

    def _refuse_to_leave(self) -> None:
        if (old := self._before) and old.has_data and (old.later or not old.continues):
            raise MdmError(
                f"{old.name} has changed since the backup, and those changes would be left behind. {_REMEDY}"
            )

    def run(self, tables: Tables, skip_euids: int | None) -> None:
        target, former, actor = self._target, self._former, operator().name
        if former and former is self._target:
            with Access(self._placed) as access, suppress(DatabaseError):
                copy_writes(former.index, access.log)
        with ExitStack() as left, target.index.writing(bulk=True) as connection, self._aside(connection) as aside:
            turn = Turn(self._hub, target.index, connection)
            issued = self._issued.highest(turn.before)
            read_queue_state(aside, lock=True)  # No write is queued meanwhile.
            before = ExistingIndex.of(target, self._manifest) if former is target else None
            if self._is_hubs:  # Another folder may have made erasures since the backup.
                pull_ledger(self._hub, connection)
            refill(
                target.index, connection, [table for table in all_tables() if table.name not in WITH_THE_QUEUE], tables
            )
            if former and former is not target:
                before = self._leave(former, left)
            self._fill_aside(aside, tables)
            settle_queue(target.index, connection, aside, tables, before)

            taken = self._manifest.counters
            issued = issued.highest(taken).highest(before.counters if before else taken)
            if skip_euids is not None or not (before and before.continues):
                issued = skipped(issued, self._manifest.taken_at, self._hub.config.euid, skip_euids)
                self.done.notes.append(
                    "The database that issued EUIDs after this backup cannot be asked how many, "
                    f"so the next {issued.last_entity - taken.last_entity:,} are skipped."
                )
            turn.skip_to(issued)
            push_ledger(self._hub, connection)
            if not is_empty(connection):
                if issued != taken:
                    turn.rewind(self._hub.config.entity_types, taken.last_event, actor)
                    self.done.rewound = True
                derive_again(self._hub, target.index, connection)
                due = outstanding(self._hub, connection)
                due = [
                    erasure for erasure in due if not erasure.lifted_at or erasure.erased_at > self._manifest.taken_at
                ]
                apply_again(self._hub, target.index, connection, aside, due)
                self.done.erasures = len(due)
            update_state(self._hub, signed_off=None)
            issued = read_counters(connection)
            last_entry = highest(aside, entries.c.entry_id)
            for name in move_in(self._hub.folder, self._placed.folder):
                self.done.notes.append(f"{name} differed from the backup's, and is kept as {name}{SET_ASIDE}.")
        note_issued(self._placed, target.index.name, issued)
        self._conclude(last_entry)

    @contextmanager
    def _aside(self, connection: Connection) -> Iterator[Connection]:
        if connection.dialect.name == "postgresql":
            from mdm.store.staging import drop_leftovers

            drop_leftovers(connection)
            yield connection
        else:
            with self._target.database.writing(bulk=True) as aside:
                yield aside

    def _leave(self, former: Queue, left: ExitStack) -> ExistingIndex:
        """Its writers wait until the hub has moved. They then find its queue held, and follow the hub."""
        read_counters(index := left.enter_context(former.index.writing()), lock=True)
        pull_ledger(self._hub, index)
        connection, _ = left.enter_context(former.locked())
        before = self._before = ExistingIndex.of(former, self._manifest)
        if not self._overwrite:
            self._refuse_to_leave()
        change_rows(connection, queue_state, {"held_by": "operator"})
        return before

    def _fill_aside(self, aside: Connection, tables: Tables) -> None:
        index, former = self._target.index, self._former
        queued = [table for table in all_tables() if table.name in WITH_THE_QUEUE]
        if former is None:
            refill(index, aside, queued, tables)
            return
        with former.database.reading() as old:
            logged, mark = count_rows(old, entries), read_mark(old, "audit")
            kept = [table for table in queued if table.name in UNWOUND and logged >= self._manifest.rows[entries.name]]
            if kept and former is not self._target:
                refill(index, aside, kept, lambda table: dump(former.database, old, table))
        refill(index, aside, [table for table in queued if table not in kept], tables)
        if kept:
            put_row(aside, marks, {"follower": "audit", "last_transaction": mark})

    def _conclude(self, last_entry: int) -> None:
        hub, former = Hub.open(self._placed.folder), self._former
        with Access(hub) as access:
            what = f"backup of {self._manifest.taken_at:%F %T} UTC"
            if (witnessed := access.log.witnessed().entry_id) > last_entry or not self._is_same:
                (hub.folder / WITNESS).unlink(missing_ok=True)
                if self._is_same:
                    what += f"; the {witnessed - last_entry:,} entries made since were lost with the database"
                    self.done.notes.append(f"Audit entries lost with the database: {witnessed - last_entry:,}.")
            access.audit(operator(), "restore", what=what)
        if former and former is not self._target:
            self.done.notes.append(f"The hub no longer uses {former.index.name}. Delete it once you are content.")
            if former.index.name.startswith(_SQLITE):
                note_copy(hub, Path(former.index.name.removeprefix(_SQLITE)), "database")
        if self._target.state().held:
            self.done.notes.append("The queue is held. `mdm queue replay` applies what waits, and opens the index.")
        (hub.folder / CONFIG_NAME).touch()  # A running server then opens the hub anew.


def _open_target(hub: Hub, manifest: BackupManifest, overwrite: bool, stack: ExitStack) -> tuple[Queue, ExistingIndex]:
    url = hub.database_url
    for address in (url, queue_url(url)) if url.startswith(_SQLITE) else ():
        if is_damaged(address):
            file = address.removeprefix(_SQLITE)
            if not overwrite:
                raise MdmError(f"{file} is damaged. Nothing was changed. To replace it, add --overwrite.")
            for ending in ("", "-wal", "-shm"):
                Path(file + ending).unlink(missing_ok=True)
    queue = stack.enter_context(Queue.open(hub))
    return queue, ExistingIndex.of(queue, manifest)
