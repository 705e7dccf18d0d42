"""When the files of standard values are written. A server runs this module as a process of low priority."""

import shutil
import sys
from pathlib import Path

from mdm.services.hub import Hub
from mdm.services.live.frames import Frames, decoded
from mdm.services.live.index import LiveIndex
from mdm.services.replacing import whole_file
from mdm.store.counters import read_counters
from mdm.store.models import generation_of

_STALE = 0.25
"""A file is written again once there have been so many transactions for each record."""
_ROOM = 2000
"""The bytes that must be free for each record. A file takes about a fifth of that."""


def outdated_files(live: LiveIndex) -> dict[str, tuple[str, int | None]]:
    """The entity types whose file is due, each with the index's generation and the transaction that it is as of."""
    due = {}
    with live.database.reading() as connection:
        counters = read_counters(connection)
        for name in live.hub.config.entity_types:
            if generation := generation_of(connection, name):
                as_of = live.rules(name, connection).standard_file.as_of(generation)
                if as_of is None or counters.last_transaction - as_of > _STALE * counters.last_record:
                    due[name] = generation, as_of
    return due


def write_file(live: LiveIndex, entity_type: str) -> None:
    path = live.rules(entity_type).standard_file.path
    path.parent.mkdir(mode=0o700, exist_ok=True)
    for left_by_a_kill in path.parent.glob(f".{path.name}.*"):
        left_by_a_kill.unlink(missing_ok=True)
    with live.database.glancing() as connection:
        if shutil.disk_usage(path.parent).free < _ROOM * read_counters(connection).last_record:
            return
    # The file is begun before the index is read, so an erasure that is not in what is read deletes it.
    with whole_file(path) as file, live.database.reading() as connection:
        rules, generation = live.rules(entity_type, connection), generation_of(connection, entity_type)
        rows = Frames(live.database, connection, entity_type).slices("active")
        slices = ((decoded(some, rules.model), some["data"]) for some in rows)
        rules.standard_file.write(file, generation or "", read_counters(connection), rules.standardizer, slices)
    # Such an erasure may have missed it just as it was renamed.
    with live.database.reading() as connection:
        if generation_of(connection, entity_type) != generation:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    with LiveIndex(Hub.open(Path(sys.argv[1]))) as index:
        for name in outdated_files(index):
            write_file(index, name)
