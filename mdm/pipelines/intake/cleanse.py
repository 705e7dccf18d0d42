"""Stage 3: extracts to a good file and a bad file for each entity type, a slice at a time."""

from collections.abc import Iterator, Mapping
from functools import cache, partial
from importlib import import_module
from pathlib import Path
from typing import ClassVar

import polars as pl
from pydantic import BaseModel

from mdm.model.errors import InputError
from mdm.model.memory import Budget
from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.pipelines.intake.appending import appending
from mdm.pipelines.intake.corrections import Corrections
from mdm.pipelines.intake.extract import scan, scan_rows
from mdm.quality.cleanser import REJECTS, SourceCleanser, SourceCounts, SourceRows, inferred_conventions, newest
from mdm.quality.mapping import records_schema
from mdm.quality.steps import entity_steps
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.replacing import replacing, write_text
from mdm.standardize import Conventions, Standardizer

REPORT, DATA_DOCS = "cleanse.html", "data-docs.html"
SLICE_CELLS = 6_000_000
"""Larger slices are no quicker."""
_PER_CELL = 150
"""The bytes that cleansing takes."""
_REJECTS_LISTED = 50


class Cleansed(BaseModel):
    sources: dict[str, SourceCounts]
    notes: list[str]


class Readings(BaseModel):
    """How the sources were read, so that a corrected row can be read alike without them."""

    FILE: ClassVar[str] = "readings.json"

    columns: dict[str, list[str]] = {}
    conventions: dict[str, Conventions] = {}
    """By entity type, where a rule needed them."""

    @classmethod
    def of(cls, folder: Path) -> "Readings":
        return cls.model_validate_json((folder / cls.FILE).read_bytes())


def records_path(folder: Path, entity_type: str) -> Path:
    return folder / entity_type / "records.parquet"


def rejects_path(folder: Path, entity_type: str) -> Path:
    return folder / entity_type / "rejects.parquet"


def scan_good(folder: Path, counts: Mapping[str, SourceCounts], source: str) -> pl.LazyFrame:
    """One source's part of its entity type's good file."""
    current, earlier = counts[source], list(counts.values())[: list(counts).index(source)]
    start = sum(other.good for other in earlier if other.entity_type == current.entity_type)
    return scan(records_path(folder, current.entity_type)).slice(start, current.good)


def slices(hub: Hub, extract: Path) -> Iterator[SourceRows]:
    return map(source_rows, sliced(extract, hub.config.operations.budget))


def source_rows(part: pl.DataFrame) -> SourceRows:
    """Of a part of an extract."""
    unreadable = part[POSITION, TEXT, PROBLEM].drop_nulls(PROBLEM)
    readable = part.filter(pl.col(PROBLEM).is_null()) if unreadable.height else part
    return SourceRows(readable.drop(TEXT, PROBLEM), unreadable)


def sliced(file: Path, budget: Budget) -> Iterator[pl.DataFrame]:
    """At least one slice, even if it is empty."""
    rows = scan(file)
    count, width = rows.select(pl.len()).collect().item(), len(rows.collect_schema())
    size = min(max(SLICE_CELLS // width, 1), budget.at_once(_PER_CELL * width, count))
    for start in range(0, count or 1, size):
        yield rows.slice(start, size).collect()


def uses_expectations(hub: Hub) -> bool:
    """Importing Great Expectations takes seconds, so it is done only where there is something to check."""
    sections = [entity.cleansing for entity in hub.config.entity_types.values()]
    checks = any(section.suites or any(rule.check for rule in section.rules) for section in sections)
    return checks or any(source.suites for source in hub.config.sources.values())


def import_expectations(hub: Hub) -> None:
    """For a command to call in a thread of its own, while it reads the sources."""
    if uses_expectations(hub):
        import_module("mdm.pipelines.intake.data_docs")


def cleanse(hub: Hub, extracts: Mapping[str, Path], folder: Path) -> Cleansed:
    """The files and reports are written even if the stage then fails, since they say why."""
    documented, faults, notes = uses_expectations(hub), list[str](), list[str]()
    cleansers, counts = split_rows(hub, extracts, folder, by_expectations=documented)
    if documented:
        from mdm.pipelines.intake.data_docs import write_data_docs

        good = {name: scan_good(folder, counts, name) for name in counts}
        faults, notes = write_data_docs(hub, cleansers, extracts, good, folder / DATA_DOCS)
    listed = {
        name: scan(rejects_path(folder, count.entity_type)).filter(source=name).select("position", "reasons")
        for name, count in counts.items()
    }
    listed_rows = {name: rows.head(_REJECTS_LISTED).collect().rows() for name, rows in listed.items()}
    values = {"sources": counts, "rejects": listed_rows, "documented": documented, "notes": faults + notes}
    write_text(folder / REPORT, render(REPORT, hub=hub.folder.name, **values))

    for name, count in counts.items():
        limit, read = hub.config.entity_types[count.entity_type].cleansing.max_reject_rate, count.read - count.filtered
        if count.rejected > limit * read:
            faults.append(
                f"Source '{name}' has {count.rejected:,} of its {read:,} rows rejected, which is over "
                f"max_reject_rate ({limit:.1%}). The commonest reason: {next(iter(count.reasons))}."
            )
        elif count.read and not count.good and not count.collapsed:
            notes.append(f"Every row of {name} was {'rejected' if count.rejected else 'left out by its filter'}.")
    if faults:
        raise InputError(f"{' '.join(faults)} Run `mdm cleanse` for a report, then mend the source or the rules.")
    return Cleansed(sources=counts, notes=notes)


def split_rows(
    hub: Hub, extracts: Mapping[str, Path], folder: Path, *, by_expectations: bool = False
) -> tuple[list[SourceCleanser], dict[str, SourceCounts]]:
    """Writes the good and bad files alone."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    cleansers: list[SourceCleanser] = []
    counts: dict[str, SourceCounts] = {}
    readings = Readings()
    for entity_type in hub.config.entity_types:
        paths = {name: extracts[name] for name in hub.config.sources_of(entity_type) if name in extracts}
        of_type = _cleansers(hub, entity_type, paths, readings, by_expectations)
        counts |= _split(hub, entity_type, of_type, paths, folder)
        cleansers += of_type
    write_text(folder / Readings.FILE, readings.model_dump_json(indent=1))
    return cleansers, counts


def _cleansers(
    hub: Hub, entity_type: str, paths: Mapping[str, Path], readings: Readings, by_expectations: bool
) -> list[SourceCleanser]:
    scans = {name: scan_rows(path) for name, path in paths.items()}
    readings.columns |= {name: rows.drop(POSITION).collect_schema().names() for name, rows in scans.items()}

    @cache
    def standardizer() -> Standardizer:
        readings.conventions[entity_type] = inferred_conventions(hub.config, entity_type, scans)
        return Standardizer(hub.config, readings.conventions[entity_type])

    steps = entity_steps(hub.config, entity_type, standardizer)
    if not by_expectations:
        return [SourceCleanser(hub.config, name, steps) for name in paths]
    from mdm.expectations.passes_rule import judge

    return [SourceCleanser(hub.config, name, steps, judge) for name in paths]


def _split(
    hub: Hub, entity_type: str, cleansers: list[SourceCleanser], paths: Mapping[str, Path], folder: Path
) -> dict[str, SourceCounts]:
    schema, corrections = records_schema(hub.config.entity_types[entity_type]), Corrections(hub)
    with replacing(records_path(folder, entity_type)) as good, replacing(rejects_path(folder, entity_type)) as bad:
        with appending(good, schema) as add_records, appending(bad, REJECTS) as add_rejects:
            for cleanser in cleansers:
                for given in corrections.corrected(cleanser.name, partial(slices, hub, paths[cleanser.name])):
                    records, rejects = cleanser.cleanse(given)
                    add_records(records)
                    add_rejects(rejects)
            kept = newest(cleansers)
        # Which of a repeated id's rows stays is known only now.
        if not all(rows.all() for rows in kept):
            with replacing(good) as collapsed, appending(collapsed, schema) as add_records:
                stays = pl.concat(kept)
                for records in sliced(good, hub.config.operations.budget):
                    add_records(records.filter(stays[: records.height]))
                    stays = stays[records.height :]
    return {cleanser.name: cleanser.counts(rows) for cleanser, rows in zip(cleansers, kept, strict=True)}
