"""Stage 3: extracts to a good file and a bad file for each entity type."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import BaseModel

from mdm.model.errors import InputError
from mdm.quality.cleanser import Cleansing, SourceCounts, cleanse_rows
from mdm.reports.page import render
from mdm.services.extract import read_extract
from mdm.services.hub import Hub
from mdm.services.replacing import replacing, write_text

__all__ = ["REPORT", "Cleansed", "SourceCounts", "cleanse", "records_path", "rejects_path"]

REPORT = "cleanse.html"
_REJECTS_LISTED = 50


class Cleansed(BaseModel):
    sources: dict[str, SourceCounts]
    notes: list[str]


def records_path(folder: Path, entity_type: str) -> Path:
    return folder / entity_type / "records.parquet"


def rejects_path(folder: Path, entity_type: str) -> Path:
    return folder / entity_type / "rejects.parquet"


def cleanse(hub: Hub, extracts: Mapping[str, Path], folder: Path) -> Cleansed:
    counts: dict[str, SourceCounts] = {}
    listed: dict[str, list[tuple[int, list[str]]]] = {}
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for entity_type in hub.config.entity_types:
        result = _cleanse_entity_type(hub, entity_type, extracts, folder)
        for frame, path in ((result.records, records_path), (result.rejects, rejects_path)):
            with replacing(path(folder, entity_type)) as partial, partial.open("wb") as file:
                frame.write_parquet(file, compression="lz4", statistics=False)
        counts |= result.counts
        for name in result.counts:
            listed[name] = result.rejects.filter(source=name)["position", "reasons"].head(_REJECTS_LISTED).rows()
    write_text(folder / REPORT, render(REPORT, hub=hub.folder.name, sources=counts, rejects=listed))

    for name, own in counts.items():
        limit = hub.config.entity_types[own.entity_type].cleansing.max_reject_rate
        if own.rejected > limit * own.read:
            raise InputError(
                f"Source '{name}' has {own.rejected:,} of its {own.read:,} rows rejected, which is over "
                f"max_reject_rate ({limit:.1%}). The commonest reason: {next(iter(own.reasons))}. "
                "Run `mdm cleanse` for a report, then mend the source or the rules."
            )
    notes = [f"Every row of {name} was rejected." for name, own in counts.items() if 0 < own.read == own.rejected]
    return Cleansed(sources=counts, notes=notes)


def _cleanse_entity_type(hub: Hub, entity_type: str, extracts: Mapping[str, Path], folder: Path) -> Cleansing:
    sources = {name: read_extract(extracts[name]) for name in hub.config.sources_of(entity_type) if name in extracts}
    if not (rules := hub.config.entity_types[entity_type].cleansing.rules):
        return cleanse_rows(hub.config, entity_type, sources)
    from mdm.expectations.suite import Suite  # Takes seconds, so only where there is a rule to run.

    suite = Suite(entity_type, rules)
    write_text(folder / entity_type / "suite.json", suite.to_json())
    return cleanse_rows(hub.config, entity_type, sources, suite.judge)
