"""Has search's index ready before anyone asks: at the server's start, and after each load, apply or erasure.

A large one takes seconds. So it is built by a process of low priority, which slows no request, and then read from disk.
So are the files of standard values, which make writes quicker.
"""

import os
import subprocess
import sys
import threading

from mdm.api.logs import log
from mdm.interfaces.master_index import MasterIndex
from mdm.model.file_locks import try_lock
from mdm.services.live import standard_keeping
from mdm.store.counters import read_counters
from mdm.store.database import DatabaseError
from mdm.store.models import generation_of, is_empty

FEW_RECORDS = 20_000
"""Their index takes less time to build than a process takes to start."""
_LOOK_SECONDS = 2


class SearchPreparer:
    def __init__(self, master: MasterIndex) -> None:
        self._master, self._stopping = master, threading.Event()
        self._prepared: object = None
        self._last_outdated: object = None
        self._thread = threading.Thread(target=self._run, name="search", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(1)

    def catch_up(self) -> None:
        opened = self._master.opened
        with opened.live.database.glancing() as connection:
            generations = [generation_of(connection, name) for name in opened.hub.config.entity_types]
            if not any(generations) or self._prepared == (opened.stamp, generations):
                return
            is_large = read_counters(connection).last_record > FEW_RECORDS
        self._prepared = opened.stamp, generations  # If it fails, the first search tries again.
        if is_large:
            with (opened.hub.work / "search.lock").open("w") as lock:
                if not try_lock(lock) or not self._build_apart(__name__):  # Another worker has it in hand.
                    return
        _prepare(self._master)

    def keep_standard_values(self) -> None:
        live = self._master.live
        with live.database.glancing() as connection:
            if is_empty(connection) or read_counters(connection).last_record <= FEW_RECORDS:
                return
        if self._master.queue_state().held:  # A replay or a sync is about to outdate it, and needs the processors.
            return
        outdated = standard_keeping.outdated_files(live)
        is_new, self._last_outdated = outdated != self._last_outdated, outdated  # A failure is not tried again.
        if outdated and is_new:
            with (live.hub.work / "standard.lock").open("w") as lock:
                if try_lock(lock):
                    self._build_apart(standard_keeping.__name__)

    def _build_apart(self, module: str) -> bool:
        command = [sys.executable, "-P", "-m", module, str(self._master.hub.folder)]
        # A traceback may quote a value.
        with subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as builder:
            os.setpriority(os.PRIO_PROCESS, builder.pid, max(10, os.nice(0)))
            while builder.poll() is None:
                if self._stopping.wait(0.1):
                    builder.terminate()
        return not self._stopping.is_set()

    def _run(self) -> None:
        while not self._stopping.is_set():
            try:
                self.catch_up()
                self.keep_standard_values()
            except DatabaseError:
                pass  # The keeper logs it.
            except Exception:
                log.exception("search could not be prepared")
            self._stopping.wait(_LOOK_SECONDS)


def _prepare(master: MasterIndex) -> None:
    for entity_type in master.hub.config.entity_types:
        master[entity_type].prepare_search()


if __name__ == "__main__":
    _prepare(MasterIndex(sys.argv[1]))
