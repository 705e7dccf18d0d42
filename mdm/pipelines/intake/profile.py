"""Stage 2: the frequencies of every column and field, before cleansing and after it, and what they suggest."""

from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl
import yaml
from pydantic import BaseModel

from mdm.cleansing.columns import columns_under
from mdm.model.attributes import Attribute, Origin, kind_of
from mdm.model.cleansing import CleansingRule, Frequency, visible_fields
from mdm.model.entity_type import EntityType
from mdm.model.rows import POSITION
from mdm.model.sql import formula
from mdm.pipelines.intake.appending import appending
from mdm.pipelines.intake.cleanse import scan_good, slices, split_rows
from mdm.pipelines.intake.extract import scan, scan_rows
from mdm.quality.cleanser import SourceCounts
from mdm.quality.findings import FieldSummary, ProfileFinding, findings_for
from mdm.quality.mapping import SourceMapping, records_schema
from mdm.quality.profiler import ColumnProfile, FrequencyProfile, count_values, profile_column
from mdm.quality.steps import child_rows
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.replacing import write_text
from mdm.standardize import Standardizer, infer_conventions

REPORT = "profile.html"
_SUMMARY = "profile.json"
_SAMPLE = 5_000
_THREADS = 2
_NOTHING_ALONE = (
    "title", "middle_name", "generation",
    "house_number", "unit", "address_2", "region", "country", "latitude", "longitude",
)  # fmt: skip


class ProfiledRecords(BaseModel):
    """A source's records before cleansing, or after it."""

    rows: int
    fields: dict[str, ColumnProfile]
    frequencies: list[FrequencyProfile]


class SourceProfile(BaseModel):
    entity_type: str
    rows: int
    columns: list[ColumnProfile]
    before: ProfiledRecords
    after: ProfiledRecords | None = None


class Profiled(BaseModel):
    """Holds common values, so it belongs in the hub's files and not in a log."""

    sources: dict[str, SourceProfile]
    findings: dict[str, list[ProfileFinding]] = {}
    """By entity type, and of the records after cleansing where those are known."""

    @classmethod
    def of(cls, folder: Path) -> "Profiled":
        return cls.model_validate_json((folder / _SUMMARY).read_bytes())

    def proposal(self, entity_type: str) -> str:
        """Lines to paste under `rules:`."""
        lines = []
        for finding in self.findings[entity_type]:
            if finding.rule:
                rule = yaml.safe_dump(
                    finding.rule, default_flow_style=True, sort_keys=False, allow_unicode=True, width=10**6
                )
                lines.append(f"        - {rule.strip().replace('${', '$${')}")
        return "\n".join(lines)


def profile(hub: Hub, extracts: Mapping[str, Path], folder: Path, *, findings: bool = True) -> Profiled:
    """The sources as they were extracted. `add_cleansed` completes the report."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(prefix=".mapped-", dir=folder) as parts:
        sources, records = {}, {}
        for number, (name, path) in enumerate(extracts.items()):
            sources[name], records[name] = _profile_source(hub, name, path, Path(parts, str(number)))
        profiled = Profiled(sources=sources)
        return _finish(hub, profiled, records, folder) if findings else profiled


def add_cleansed(hub: Hub, profiled: Profiled, counts: Mapping[str, SourceCounts], folder: Path) -> Profiled:
    """Sets the good files in `folder` beside the earlier profile, and writes the report there."""
    records = {name: scan_good(folder, counts, name) for name in profiled.sources}
    sources = {
        name: source.model_copy(update={"after": _side(SourceMapping(hub.config, name), records[name], {})})
        for name, source in profiled.sources.items()
    }
    return _finish(hub, Profiled(sources=sources), records, folder)


def profile_both(hub: Hub, extracts: Mapping[str, Path], folder: Path) -> Profiled:
    """Before and after, whatever the reject rate."""
    before = profile(hub, extracts, folder, findings=False)
    return add_cleansed(hub, before, split_rows(hub, extracts, folder)[1], folder)


def _profile_source(hub: Hub, name: str, path: Path, scratch: Path) -> tuple[SourceProfile, pl.LazyFrame]:
    rows, mapping = scan_rows(path).drop(POSITION), SourceMapping(hub.config, name)
    names = rows.collect_schema().names()
    found, feeds = mapping.locate(names), mapping.feeds(names)

    def column(column_name: str) -> ColumnProfile:
        # A column at a time, so that memory follows the largest column and not the source.
        return profile_column(
            rows.select(column_name).collect().to_series(),
            feeds[column_name],
            masked=mapping.is_masked(feeds[column_name]),
        )

    with ThreadPoolExecutor(_THREADS) as pool:
        columns = dict(zip(names, pool.map(column, names), strict=True))
    plain = {field: value.column for field, value in mapping.values.items() if value.column}
    copied = {field: found.get(column) for field, column in plain.items() if not columns_under(column, names)}
    source, entity = mapping.source, mapping.entity
    if source.filter or source.children or entity.profiling.frequencies or len(copied) < len(mapping.values):
        with appending(scratch, records_schema(entity)) as append:
            for part in slices(hub, path):
                append(mapping.frame(part.rows))
        records = scan(scratch)
    else:  # Every field is a column, so nothing need be written.
        absent = {field: pl.lit(None, pl.String) for field in entity.fields}
        values = absent | {field: pl.col(column) for field, column in copied.items() if column}
        records = scan_rows(path).select(system=pl.lit(source.system), local_id=pl.col(POSITION).cast(str), **values)
    known = {} if source.filter else {field: columns[column] for field, column in copied.items() if column}
    before = _side(mapping, records, known)
    total = rows.select(pl.len()).collect().item()
    return SourceProfile(
        entity_type=source.entity_type, rows=total, columns=[*columns.values()], before=before
    ), records


def _side(mapping: SourceMapping, records: pl.LazyFrame, known: Mapping[str, ColumnProfile]) -> ProfiledRecords:
    entity = mapping.entity
    filled = {
        f"{child}.{field}"
        for child, lists in mapping.source.children.items()
        for child_list in lists
        for field in child_list.fields
    }
    filled.update(mapping.fields)

    def field(name: str) -> ColumnProfile:
        masked = entity.all_fields[name].masked
        if name in known and known[name].masked == masked:
            return known[name]
        return profile_column(_values(records, name.rpartition(".")[0], [name])[name], [name], masked=masked)

    names = [name for name in entity.all_fields if name in filled]
    with ThreadPoolExecutor(_THREADS) as pool:
        fields = dict(zip(names, pool.map(field, names), strict=True))
    frequencies = [_frequency(records, entity, frequency) for frequency in entity.profiling.frequencies]
    return ProfiledRecords(rows=records.select(pl.len()).collect().item(), fields=fields, frequencies=frequencies)


def _values(records: pl.LazyFrame, child: str, names: list[str]) -> pl.DataFrame:
    flat_names = [name for name in dict.fromkeys(names) if "." not in name]
    if not child:
        return records.select(flat_names).collect()
    return child_rows(
        records.select(*flat_names, child).filter(pl.col(child).list.len() > 0).collect(), child, flat_names
    )


def _frequency(records: pl.LazyFrame, entity: EntityType, frequency: Frequency) -> FrequencyProfile:
    visible, fields = visible_fields(entity.all_fields, frequency.child), list(dict.fromkeys(frequency.fields))
    tested = [visible[name] for name in formula(frequency.where).names] if frequency.where else []
    rows = _values(records, frequency.child, [*fields, *tested])
    if frequency.where:
        rows = rows.filter(formula(frequency.where).many([rows[name] for name in tested], rows.height)[0])
    return count_values(rows[fields], frequency, [entity.all_fields[name].masked for name in fields])


def _finish(hub: Hub, profiled: Profiled, records: Mapping[str, pl.LazyFrame], folder: Path) -> Profiled:
    for entity_type in hub.config.entity_types:
        if of_type := {name: source for name, source in profiled.sources.items() if source.entity_type == entity_type}:
            sides = [source.after or source.before for source in of_type.values()]
            profiled.findings[entity_type] = list(
                _findings(hub, entity_type, sides, [records[name] for name in of_type])
            )
    write_text(folder / _SUMMARY, profiled.model_dump_json(indent=1))
    write_text(folder / REPORT, render(REPORT, hub=hub.folder.name, profiled=profiled, types=hub.config.entity_types))
    return profiled


def _findings(
    hub: Hub, entity_type: str, sides: list[ProfiledRecords], records: list[pl.LazyFrame]
) -> Iterator[ProfileFinding]:
    entity = hub.config.entity_types[entity_type]
    sample = pl.concat([record.head(_SAMPLE).collect() for record in records], how="diagonal")
    conventions = infer_conventions(sample, entity, hub.config)
    standardizer, systems = Standardizer(hub.config, conventions), sample["system"].unique().to_list()
    have = [rule.model_dump(exclude={"on_failure", "message"}) for rule in entity.cleansing.rules]
    for name, field in entity.all_fields.items():
        if profiles := [side.fields[name] for side in sides if name in side.fields]:
            is_usable = _usability(standardizer, entity, name, systems)
            for finding in findings_for(FieldSummary(name, field, profiles), is_usable, entity.matching.max_block):
                if (
                    not finding.rule
                    or CleansingRule(**finding.rule).model_dump(exclude={"on_failure", "message"}) not in have
                ):
                    yield finding
    if entity.matching.keys:
        from mdm.pipelines.intake.profile_keys import key_findings

        yield from key_findings(hub.config, entity_type, records, conventions)


def _usability(standardizer: Standardizer, entity: EntityType, path: str, systems: list[str]) -> Callable[[str], bool]:
    spec, (child, _, name) = entity.all_fields[path], path.rpartition(".")
    kind = kind_of(spec.type)
    attribute = Attribute(kind, kind, [Origin({spec.type: name}, child or None)], spec.issuer, spec.standardizer)

    @cache
    def is_usable(value: str) -> bool:
        record = {child: [{name: value}]} if child else {name: value}
        return spec.type in _NOTHING_ALONE or any(
            standardizer.record({"system": system, **record}, attribute) for system in systems
        )

    return is_usable
