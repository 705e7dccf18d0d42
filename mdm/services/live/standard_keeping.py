"""When the files of standard values are written. A server runs this module as a process of low priority."""

import math
import shutil
import sys
from pathlib import Path

from mdm.services.hub import Hub
from mdm.services.live.frames import Frames, decoded
from mdm.services.live.index import LiveIndex
from mdm.services.replacing import whole_file
from mdm.store.counters import read_counters
from mdm.store.database import Connection
from mdm.store.models import generation_of

_GROWTH = 1.25
"""A file is written again whenever the index's records and transactions have grown by this factor."""
_ROOM = 2000
"""The bytes that must be free for each record. A file takes about a fifth of that."""


def outdated_files(live: LiveIndex) -> dict[str, str]:
    """The entity types whose file is due, each with its occasion."""
    with live.database.reading() as connection:
        return {
            name: occasion
            for name in live.hub.config.entity_types
            if (occasion := _occasion(connection, name))
            and not live.rules(name, connection).standard_file.was_written_on(occasion)
        }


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
        occasion, last_record = _occasion(connection, entity_type) or "", read_counters(connection).last_record
        rules.standard_file.write(file, occasion, last_record, rules.standardizer, slices)
    with live.database.reading() as connection:
        if (
            generation_of(connection, entity_type) != generation
        ):  # Such an erasure may have missed it as it was renamed.
            path.unlink(missing_ok=True)


def _occasion(connection: Connection, entity_type: str) -> str | None:
    counters, generation = read_counters(connection), generation_of(connection, entity_type)
    return generation and f"{generation} {int(math.log(1 + counters.last_record + counters.last_transaction, _GROWTH))}"


if __name__ == "__main__":
    with LiveIndex(Hub.open(Path(sys.argv[1]))) as index:
        for name in outdated_files(index):
            write_file(index, name)
