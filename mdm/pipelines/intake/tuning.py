"""Runs the profile or the cleanse stage alone, apart from the files of a load."""

import shutil
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mdm.model.errors import ConfigError
from mdm.pipelines.intake.cleanse import Readings, records_path
from mdm.pipelines.intake.extract import extract
from mdm.services.hub import CONFIG_NAME, Hub


@dataclass(frozen=True)
class Trial:
    extracts: dict[str, Path]
    folder: Path
    notes: list[str]


@contextmanager
def trial(hub: Hub, report: str) -> Iterator[Trial]:
    """Extracts every source afresh. Only the reports and the bad files are kept, even if the stage fails."""
    if not hub.config.sources:
        raise ConfigError(f"{hub.folder / CONFIG_NAME} has no sources. Add one under `sources:`.")
    with TemporaryDirectory(prefix="trial-", dir=hub.work) as name:
        folder = Path(name)
        with ThreadPoolExecutor(4) as pool:
            done = list(pool.map(lambda source: extract(hub, source, folder / "extract"), hub.config.sources))
        try:
            yield Trial(
                {extract.source: extract.path for extract in done},
                folder / "out",
                [n for extract in done for n in extract.notes],
            )
        finally:
            _keep(hub, folder / "out", report)


def kept_folder(hub: Hub) -> Path:
    """Holds the bad files of the last trial that cleansed."""
    return hub.work / "trial"


def _keep(hub: Hub, folder: Path, report: str) -> None:
    if (folder / report).exists():
        for page in folder.glob("*.html"):
            shutil.move(page, hub.reports / page.name)
    if (folder / Readings.FILE).exists():
        for entity_type in hub.config.entity_types:
            records_path(folder, entity_type).unlink()
        shutil.rmtree(kept_folder(hub), ignore_errors=True)
        shutil.move(folder, kept_folder(hub))
