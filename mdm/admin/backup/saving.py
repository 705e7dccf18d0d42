"""Taking a backup. Writers are never kept waiting."""

import os
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from zipfile import ZipFile, is_zipfile

from mdm.admin.backup.archive import ArchiveWriter, BackupManifest
from mdm.admin.backup.secrets import is_private_key, secrets_of, without_secrets
from mdm.admin.erasure.erasing import erasure_lock
from mdm.model.errors import ConfigError, MdmError
from mdm.pipelines.fingerprints import files_named_in, named_files
from mdm.pipelines.intake.cleanse import Readings
from mdm.pipelines.intake.corrections import CORRECTIONS
from mdm.pipelines.intake.rejects import latest_cleansing
from mdm.services.access.guard import Access, operator
from mdm.services.erasure_ledger.copies import note_copy, source_files, user_files
from mdm.services.hub import CONFIG_NAME, SECRETS_NAME, Hub
from mdm.services.issued_mark import MARK
from mdm.services.queue.storage import Queue
from mdm.services.replacing import replacing, sync_folder
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Table
from mdm.store.dumping import dump, hold_tables
from mdm.store.placement import WITH_THE_QUEUE, all_tables
from mdm.store.rows import has_rows, last_rows

_SHORTEST_PASSPHRASE = 12


def back_up(hub: Hub, path: Path, passphrase: str | None = None) -> BackupManifest:
    """The file appears whole or not at all, and is on disk when this returns. Only an encrypted one has the secrets."""
    if passphrase is not None and len(passphrase) < _SHORTEST_PASSPHRASE:
        raise ConfigError(f"A backup's passphrase takes at least {_SHORTEST_PASSPHRASE} characters.")
    if not path.parent.is_dir():
        raise ConfigError(f"{path}: the folder {path.parent} does not exist.")
    if path.exists() and not _is_backup(path):
        raise ConfigError(f"{path} exists, and is not a backup. Give another name.")
    with erasure_lock(hub, shared=True), Queue.open(hub) as queue, Access(hub) as access:
        queue.state()
        access.audit(operator(), "backup")
        with replacing(path) as partial, partial.open("wb") as file:
            with ZipFile(file, "w") as archive:
                manifest = BackupManifest(revision=schema.REVISION, taken_at=datetime.now(UTC), hub=hub.folder)
                writer = ArchiveWriter(archive, manifest, passphrase)
                _add_tables(writer, queue)
                note_copy(hub, path, "backup")
                _add_files(writer, hub, with_secrets=bool(passphrase))
                writer.finish()
            file.flush()
            os.fsync(file.fileno())
        sync_folder(path.parent)
    return manifest


def _is_backup(path: Path) -> bool:
    if not is_zipfile(path):
        return path.is_file() and not path.stat().st_size
    with ZipFile(path) as archive:
        return f"hub/{CONFIG_NAME}" in archive.namelist()


def last_commit(connection: Connection) -> tuple[int, datetime] | None:
    return next(((row.transaction_id, row.committed_at) for row in last_rows(connection, schema.transactions, 1)), None)


@contextmanager
def _snapshot(queue: Queue, tables: list[Table]) -> Iterator[tuple[Connection, Connection]]:
    """The index, and the queue's tables."""
    if queue.index.engine.name == "postgresql":
        with queue.index.reading() as connection:
            hold_tables(connection, tables)
            yield connection, connection
        return
    # The queue first. A write that leaves it meanwhile is then in both files, and the replay's mark tells so.
    with queue.database.reading() as aside, queue.index.reading() as connection:
        for table in tables:
            if table.name not in (*WITH_THE_QUEUE, schema.counters.name) and has_rows(aside, table):
                raise MdmError(f"{table.name} has rows in the queue's file, where a backup does not look for them.")
        yield connection, aside


def _add_tables(writer: ArchiveWriter, queue: Queue) -> None:
    tables, packed = all_tables(), list[Future[None]]()
    with _snapshot(queue, tables) as (connection, aside), ThreadPoolExecutor(1) as packer:
        writer.manifest.counters, writer.manifest.last_commit = read_counters(connection), last_commit(connection)
        for table in tables:
            for rows in dump(queue.index, aside if table.name in WITH_THE_QUEUE else connection, table):
                if packed:
                    packed.pop().result()
                packed.append(packer.submit(writer.add_rows, table.name, rows))
        packed.pop().result()


def _add_files(writer: ArchiveWriter, hub: Hub, *, with_secrets: bool) -> None:
    files = {file.relative_to(hub.folder).as_posix(): file.read_bytes() for file in _hub_files(hub)}
    if not with_secrets:
        keys = [name for name, file in files.items() if is_private_key(file)]
        writer.manifest.variables_left_out, writer.manifest.keys_left_out = sorted(secrets_of(hub.folder)), keys
        files = {name: file for name, file in files.items() if name not in (SECRETS_NAME, *keys)}
        files[CONFIG_NAME] = without_secrets(files[CONFIG_NAME].decode())[0].encode()
    for name, content in files.items():
        writer.add_file(name, content)


def _hub_files(hub: Hub) -> list[Path]:
    """The settings and secrets, all that they name inside the hub but the sources' rows, and every Python file."""
    config = hub.config
    sections = [config.operations, config.access, *config.sources.values(), *config.subscribers.values()]
    sections += [
        *config.inbound.values(),
        *(query_source.model_copy(update={"path": ""}) for query_source in config.query_sources.values()),
    ]
    named = [*named_files(hub), *files_named_in(hub, [section.model_dump(mode="json") for section in sections])]
    files = [hub.folder / name for name in (CONFIG_NAME, SECRETS_NAME, "state.json", CORRECTIONS, *named)]
    files += [file for file in (hub.folder / "access").iterdir() if not file.name.startswith(".")]
    files = [file for file in files if file != hub.folder / MARK]  # A restore must not take it back.
    # The sources' columns, which the bad file gives for a row that could not be split.
    files += [folder / Readings.FILE] if (folder := latest_cleansing(hub)) else []
    files += [file for file in user_files(hub) if file.suffix == ".py"]
    sources, kept = source_files(hub), set()
    for file in files:
        with suppress(ValueError):
            Path(plain := os.path.normpath(file)).relative_to(hub.folder)
            kept |= {Path(plain)} if file.is_file() and file.resolve() not in sources else set()
    return sorted(kept)
