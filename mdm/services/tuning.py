"""Runs the profile or the cleanse stage alone, apart from the files of a load."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mdm.model.errors import ConfigError
from mdm.services.extract import extract
from mdm.services.hub import CONFIG_NAME, Hub


@dataclass(frozen=True)
class Trial:
    extracts: dict[str, Path]
    folder: Path
    notes: list[str]


@contextmanager
def trial(hub: Hub, report: str) -> Iterator[Trial]:
    """Extracts every source afresh. Only the report is kept, and it is kept even if the stage fails."""
    if not hub.config.sources:
        raise ConfigError(f"{hub.folder / CONFIG_NAME} has no sources. Add one under `sources:`.")
    with TemporaryDirectory(prefix="trial-", dir=hub.work) as name:
        folder = Path(name)
        with ThreadPoolExecutor(4) as pool:
            done = list(pool.map(lambda source: extract(hub, source, folder / "extract"), hub.config.sources))
        try:
            yield Trial({own.source: own.path for own in done}, folder / "out", [n for own in done for n in own.notes])
        finally:
            if (folder / "out" / report).exists():
                shutil.move(folder / "out" / report, hub.reports / report)
