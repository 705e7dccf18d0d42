"""Stage 2: completeness, distinct counts, top values and patterns of every extracted column."""

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.model.rows import POSITION
from mdm.quality.mapping import SourceMapping
from mdm.quality.profiler import ColumnProfile, profile_column
from mdm.reports.page import render
from mdm.services.extract import scan_rows
from mdm.services.hub import Hub
from mdm.services.replacing import write_text

REPORT = "profile.html"


class SourceProfile(BaseModel):
    rows: int
    columns: list[ColumnProfile]


class Profiled(BaseModel):
    """Holds common values, so it belongs in the hub's files and not in a log."""

    sources: dict[str, SourceProfile]


def profile(hub: Hub, extracts: Mapping[str, Path], folder: Path) -> Profiled:
    profiled = Profiled(sources={name: _profile_source(hub, name, path) for name, path in extracts.items()})
    write_text(folder / "profile.json", profiled.model_dump_json(indent=1))
    write_text(folder / REPORT, render(REPORT, hub=hub.folder.name, sources=profiled.sources))
    return profiled


def _profile_source(hub: Hub, name: str, path: Path) -> SourceProfile:
    rows, mapping = scan_rows(path).drop(POSITION), SourceMapping(hub.config, name)
    names, fields = rows.collect_schema().names(), mapping.entity.all_fields
    found, feeds = mapping.locate(names), defaultdict[str, list[str]](list)
    for column, target in dict.fromkeys(mapping.uses()):
        feeds[found.get(column, "")].append(target)

    def is_masked(targets: list[str]) -> bool:
        # Nothing says what an unmapped column holds.
        return not targets or "local_id" in targets or any(fields[t].masked for t in targets if t in fields)

    # A column at a time, so that memory follows the largest column and not the source.
    columns = [
        profile_column(rows.select(column).collect().to_series(), feeds[column], masked=is_masked(feeds[column]))
        for column in names
    ]
    return SourceProfile(rows=rows.select(pl.len()).collect().item(), columns=columns)
