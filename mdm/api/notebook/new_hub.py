"""Turns a result into a loaded hub."""

import subprocess
import sys
from pathlib import Path

import yaml

from mdm.api.notebook.job import Job
from mdm.connectors.output import write_table
from mdm.model.errors import ConfigError, MdmError
from mdm.model.formats import CONFIGURATION
from mdm.pipelines.matching.run import MatchRun
from mdm.services.hub import CONFIG_NAME, database_line

_ROW = "row_number"


def make_hub(job: Job, run: MatchRun, folder: Path, database: str | None) -> None:
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise ConfigError(f"{folder} is not empty. Name a new folder for the hub.")
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    (folder / "sources").mkdir()
    settings = run.config.model_dump(mode="json", by_alias=True, exclude_defaults=True, exclude={"database"})
    for name, frame in job.frames.items():
        source = {key: value for key, value in settings["sources"][name].items() if key not in ("reader", "options")}
        if "id" not in source:
            frame, source["id"] = frame.with_row_index(_ROW, 1), _ROW
        write_table(frame, folder / (path := f"sources/{name}.parquet"))
        settings["sources"][name] = source | {"path": path}
    entity_type = settings["entity_types"][job.files.entity_type]
    matching = entity_type.setdefault("matching", {})
    matching["organization_is"] = run.results.match.model.settings.organization_is
    if job.judged:
        write_table(job.judged.table(), folder / "labels.csv")
        matching["labels"] = "labels.csv"
    # A load trains one model of its own, and numbers from 1. Where the result did otherwise, it hands its EUIDs over.
    if run.parts or job.last_entity:
        write_table(run.clusters, folder / "euids.csv")
        entity_type.setdefault("stewardship", {})["euids"] = "euids.csv"
    text = yaml.safe_dump({"version": CONFIGURATION.current} | settings, sort_keys=False, allow_unicode=True)
    (folder / CONFIG_NAME).write_text(text + (f"{database_line(folder, database)}\n" if database else ""), "utf-8")
    # In a process of its own, as Prefect and a notebook would each want the event loop.
    command = [sys.executable, "-P", "-c", "from mdm.cli.main import main; main()", "--hub", str(folder), "load"]
    if (load := subprocess.run(command, capture_output=True, text=True)).returncode:
        raise MdmError(f"The hub is in {folder}, but its load failed. {load.stderr.strip().splitlines()[-1]}")
