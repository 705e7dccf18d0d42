"""The files of the queries' cache. They hold personal data, so none is kept past its time."""

import time
from contextlib import suppress
from pathlib import Path

from mdm.services.hub import Hub

LARGEST_CACHE = 512 << 20
_ABANDONED = 86_400


def cache_folder(hub: Hub) -> Path:
    return hub.work / "queries"


def sweep_cache(hub: Hub) -> None:
    """A file's name has its lifetime. Past the limit of size, the oldest go too."""
    files, size, now = [], 0, time.time()
    for file in cache_folder(hub).glob("*"):
        with suppress(FileNotFoundError):
            files.append((file.stat(), file))
    for status, file in sorted(files, key=lambda cached: -cached[0].st_mtime):
        lifetime = file.stem.rpartition(".")[2]
        finished = file.suffix == ".parquet" and lifetime.isdigit()
        size += status.st_size
        if now - status.st_mtime >= (int(lifetime) if finished else _ABANDONED) or (finished and size > LARGEST_CACHE):
            file.unlink(missing_ok=True)
