"""Syncing one source. The caller holds the hub's lock."""

import shutil
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

from mdm.model.errors import ConfigError, MdmError, PassingError
from mdm.model.mistakes import choices
from mdm.pipelines.manifest import start_afresh
from mdm.pipelines.sync.changes import find_changes
from mdm.pipelines.sync.commit import Commit
from mdm.pipelines.sync.digests import SCHEMA, read_digests
from mdm.pipelines.sync.holding import held_for_commit, refuse_if_held, release
from mdm.pipelines.sync.missing import read_snapshot
from mdm.pipelines.sync.position import Position, read_position
from mdm.pipelines.sync.reading import PostponedError, take_reading
from mdm.pipelines.sync.rejects import listed_rejects
from mdm.pipelines.sync.runs import Counts, Pending, Run, Status, end_run, start_run, stopped_run
from mdm.pipelines.sync.stored import Stored
from mdm.pipelines.sync.workload import ApprovalError, Workload
from mdm.services.erasure_ledger.sharing import pull_ledger
from mdm.services.failures import describe
from mdm.services.hub import Hub
from mdm.services.live.index import LiveIndex
from mdm.services.live.suspects import check_changes
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.live.writer import RUN
from mdm.services.queue.storage import Queue
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.erasures import epoch
from mdm.store.models import is_empty

Progress = Callable[[str], None]

LONG_COMMIT = 20_000
"""From so many changes, writers are queued instead of being kept waiting."""


def choose_sources(hub: Hub, names: Sequence[str] = (), approve: int | None = None) -> list[str]:
    if approve:
        with Database(hub.database_url) as database, database.reading() as connection:
            source = stopped_run(connection, approve)[0]
        if set(names) - {source}:
            raise ConfigError(f"Run {approve} is of the source '{source}', and approving it syncs no other.")
        names = [source]
    for name in names:
        if name not in hub.config.sources:
            raise ConfigError(f"There is no source '{name}'. {choices(name, list(hub.config.sources))}")
    if not hub.config.sources:
        raise ConfigError("mdm.yaml names no sources, so there is nothing to sync.")
    return list(dict.fromkeys(names or hub.config.sources))


def sync_source(
    hub: Hub, source: str, progress: Progress = lambda _: None, *, approve: int | None = None, full: bool = False
) -> Run:
    """Gives the run, however it ended. Only a fault that may pass is raised as well, so that it is tried again."""
    folder = hub.work / "sync" / source
    with Queue.open(hub) as queue:
        run = start_run(queue.index, source, approve)
        try:
            start_afresh(folder)
            _sync(hub, queue, run, folder, full, progress)
        except PostponedError as error:
            _give_up(queue.index, run, "postponed", str(error))
        except ApprovalError as error:
            remedy = (
                f"Nothing was changed. If it is right, approve it in Prefect or run `mdm sync --approve {run.run_id}`."
            )
            _give_up(queue.index, run, "stopped", f"{error} {remedy}", error.pending)
        except BaseException as error:
            problem = str(error) if isinstance(error, MdmError) else describe(error)
            with suppress(PassingError):  # The next run closes its record.
                _give_up(queue.index, run, "failed", problem if isinstance(error, Exception) else "It was cancelled.")
            if isinstance(error, PassingError) or not isinstance(error, Exception):
                raise
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    return run


def _sync(hub: Hub, queue: Queue, run: Run, folder: Path, full: bool, progress: Progress) -> None:
    database, source = queue.index, hub.config.sources[run.source]
    bring_up_to_date(hub, database)
    index = LiveIndex(hub, database)
    with database.reading() as connection:
        if is_empty(connection):
            raise PostponedError("The index is empty. Run `mdm load` first.")
        position, rules = read_position(connection, run.source), index.rules(source.entity_type, connection)
        approved = stopped_run(connection, run.approves)[1] if run.approves else Pending()
        pull_ledger(hub, connection)
        epoch_read = epoch(connection)
    refuse_if_held(queue)
    release(hub, queue, progress)
    listed = hub.config.entity_types[source.entity_type].all_fields
    if dropped := [name for name in rules.model.spec.all_fields if name not in listed]:
        raise PostponedError(
            f"mdm.yaml no longer has the field '{dropped[0]}', so a sync would empty it in the index. "
            "Put it back, or remove it from the index with `mdm plan` and `mdm apply`."
        )
    # Sources and mappings are today's; fields and rules are those of the index's model.
    config = hub.config.fitted_to({source.entity_type: rules.model.spec})
    hub = replace(hub, config=config.model_copy(update={"systems": rules.config.systems}))

    progress("reading")
    reading = take_reading(hub, run.source, position or Position(), folder, full)
    if reading is None:
        with database.writing() as connection:
            end_run(connection, run, "unchanged")
        return
    snapshot = read_snapshot(reading, folder) if source.sync.mode == "snapshot" else [reading]
    with database.reading() as connection:
        known = SCHEMA.to_frame() if full else read_digests(connection, run.source)
        stored = Stored(database, connection, source.entity_type, source.system)
        rejected, is_new_system = listed_rejects(stored, run.source)["local_id"], not stored.has_records()
    changes = find_changes(reading, known, rejected.drop_nulls(), None if is_new_system else rules.standardizer)
    run.taken_at, run.notes, read = reading.taken_at, list(reading.extracted.notes), reading.extracted.rows
    run.notes += [f"Warning, {warning}: {count:,}." for warning, count in changes.warnings.items()]
    filtered = read - reading.rows.digests.height - reading.rows.unreadable.height
    run.counts = Counts(read=read, collapsed=changes.collapsed, filtered=filtered)

    def workload(connection: Connection) -> Workload:
        held, now = replace(stored, connection=connection), index.rules(source.entity_type, connection)
        return Workload(held, now, run, snapshot, changes, approved, compare=known.is_empty())

    with database.reading() as connection:
        work = workload(connection)
    is_long = work.in_bulk or work.size >= LONG_COMMIT
    expected = [] if is_long or work.is_new_system else list(islice(work.commands()[0], RUN))
    with held_for_commit(hub, queue, "sync", is_long, progress), index.writing(expected) as writer:
        connection, issued = writer.connection, writer.before
        before = issued.last_transaction
        refuse_if_held(queue)
        if read_position(connection, run.source) != position:
            raise PassingError(f"Another process synced {run.source} meanwhile.")
        if epoch(connection) != epoch_read:  # The rows were screened by the erasures known before.
            raise PassingError("An entity was erased meanwhile, or the database went back.")
        work = work if work.as_of == before else workload(connection)
        Commit(writer, replace(stored, connection=connection), work, run, progress).write(position or Position())
        if (after := read_counters(connection).last_transaction) > before:
            run.first_transaction, run.last_transaction = before + 1, after
        run.counts.balance()
        end_run(connection, run, "applied" if after > before else "unchanged")
        last_event = read_counters(connection).last_event
    run.notes += check_changes(index, source.entity_type, issued.last_event, last_event).lines()


def _give_up(database: Database, run: Run, status: Status, problem: str, pending: Pending | None = None) -> None:
    run.status, run.problem, run.counts = status, problem, Counts(read=run.counts.read)
    run.first_transaction = run.last_transaction = None
    with database.writing() as connection:
        end_run(connection, run, status, pending)
