"""Removing old working files, which hold personal data, and old runs; completing erasures; planning retraining.

The caller holds the hub's lock.
"""

import shutil
import time
from collections.abc import Iterator
from pathlib import Path

from pydantic import BaseModel

from mdm.admin.erasure.data_files import rewrite_data_files
from mdm.admin.erasure.erasing import finish_erasures
from mdm.admin.retraining import prepare_retraining
from mdm.pipelines.sync.holding import release
from mdm.pipelines.sync.runs import purge_runs
from mdm.services.hub import Hub
from mdm.services.load_state import read_state
from mdm.services.queue.storage import Queue

# A running server uses the search cache, which holds nothing that the index does not.
_IN_USE = {"search"}


class Tidied(BaseModel):
    files: int = 0
    bytes: int = 0
    runs: int = 0
    notes: list[str] = []

    def __str__(self) -> str:
        return f"{self.files:,} working files ({self.bytes / 1e6:,.1f} MB) and {self.runs:,} sync runs removed"


def tidy(hub: Hub) -> Tidied:
    settings, done = hub.config.housekeeping, Tidied()
    if finished := finish_erasures(hub):
        done.notes.append(f"Erasures that had been left unfinished, and are now complete: {finished:,}.")
    done.notes += filter(None, [rewrite_data_files(hub)])
    oldest = time.time() - settings.keep_working_files.total_seconds()
    for folder in _working_folders(hub, done.notes):
        # A folder goes whole or not at all: half of a stage's files would serve nobody.
        files = [path.lstat() for path in folder.rglob("*") if not path.is_dir()]
        if files and max(file.st_mtime for file in files) <= oldest:
            for entry in list(folder.iterdir()):  # The folder itself may be a link to a larger disk.
                if entry.is_dir() and not entry.is_symlink():
                    shutil.rmtree(entry)
                else:
                    entry.unlink()
            done.files += len(files)
            done.bytes += sum(file.st_size for file in files)
    done.runs = purge_runs(hub, settings.keep_runs)
    with Queue.open(hub) as queue:
        release(hub, queue, lambda _: None)
    done.notes += prepare_retraining(hub)
    return done


def _working_folders(hub: Hub, notes: list[str]) -> Iterator[Path]:
    for entry in sorted(hub.work.iterdir()):
        if entry.name == "load" and read_state(hub).signed_off:
            notes.append("work/load is kept, as its image awaits sign-off.")
        elif entry.is_dir() and entry.name not in _IN_USE:
            yield entry
