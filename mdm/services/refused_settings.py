"""An edit of `mdm.yaml` that a running process could not take, so that it goes on by the earlier settings.

Only that process can tell, since its environment may lack a secret that a command's has. It writes the mistake to a
file and keeps a lock on it, so the news ends when the process does.
"""

import fcntl
from contextlib import suppress
from pathlib import Path
from typing import IO

from mdm.model.file_locks import try_lock

HEADLINE = "The latest mdm.yaml is not in force. The earlier settings, with their roles and masks, still are."
_FILE = "settings-refused.lock"


class Refusal:
    """One process's."""

    def __init__(self) -> None:
        self.mistake: str | None = None
        self._file: IO[str] | None = None

    def note(self, work: Path, mistake: str) -> None:
        self.end()
        self.mistake = mistake
        with suppress(OSError):  # On a full disk, the pages still say it.
            self._file = (work / _FILE).open("a", encoding="utf-8")
            fcntl.flock(self._file, fcntl.LOCK_SH)
            self._file.truncate(0)
            print(mistake, end="", file=self._file, flush=True)

    def end(self) -> None:
        with suppress(OSError):
            if self._file:
                self._file.close()
        self.mistake = self._file = None


def refused_mistake(hub_folder: Path) -> str | None:
    """That for which any running process has refused the hub's settings."""
    with (
        suppress(FileNotFoundError, NotADirectoryError),
        (hub_folder / "work" / _FILE).open("r+", encoding="utf-8") as file,
    ):
        if not try_lock(file):
            return file.read() or None
        file.truncate()  # Or another reader would take this one's lock for a server's.
    return None
