"""`mdm analyze`: the dry run of a load's matching, on everything or on a sample, as an HTML report."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError
from mdm.pipelines.intake.cleanse import cleanse, records_path
from mdm.pipelines.intake.tuning import trial
from mdm.pipelines.matching.analysis import Analysis, Analyst
from mdm.pipelines.matching.truth import Truth
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.matching.bulk import encode_records, new_model, thread_pool, train_matcher
from mdm.services.replacing import write_text

REPORT = "analyze.html"
# Records picked one by one would seldom include each other's duplicates, so they are picked by one of these fields.
_SAMPLED_BY = ("family_name", "birth_date", "postcode", "business_name", "person_name", "text")
_SAMPLED_LETTERS = {"birth_date": 10, "postcode": 5}


def analyze(hub: Hub, sample: int | None, truth: Path | None, say: Callable[[Iterable[str]], None]) -> list[Analysis]:
    """Writes the report, and nothing else that lasts."""
    true_entities = Truth.read(truth) if truth else None
    analyses, named = [], 0
    with trial(hub, REPORT) as run, thread_pool() as pool:
        say(run.notes)
        say(cleanse(hub, run.extracts, run.folder).notes)
        for name, entity in hub.config.entity_types.items():
            records = pl.read_parquet(records_path(run.folder, name))
            total, sampled_by = len(records), None
            if true_entities is not None:
                named += int((true_entities.entities_of(records) >= 0).sum())
            if sample and sample < total:
                records, sampled_by = _sampled(records, entity, sample)
            say([f"Matching {len(records):,} records of the type {name}."])
            model = new_model(records, hub.config, name)
            encoded = encode_records(records, hub.config, name, model, pool)
            match = train_matcher(encoded, hub.config, model, pool, whole=sampled_by is None)
            known = None if true_entities is None else true_entities.entities_of(records).take(match.order)
            analyst = Analyst(match, encoded.values, records, entity, pool)
            analyses.append(analyst.run(name, total, sampled_by, known, hub.config.euid))
        if true_entities is not None:
            say(true_entities.coverage_notes(named))
        write_text(run.folder / REPORT, render(REPORT, hub=hub.folder.name, analyses=analyses))
    return analyses


def _sampled(records: pl.DataFrame, entity: EntityType, size: int) -> tuple[pl.DataFrame, str]:
    """About `size` records, in whole groups that are likely to hold an entity's duplicates and its relatives."""
    filled = [name for name, field in entity.fields.items() if field.match and 2 * records[name].count() > len(records)]
    if not filled:
        raise ConfigError("--sample needs a matched field that most records have. Leave it out.")
    types = [*_SAMPLED_BY, *(field.type for field in entity.fields.values())]
    name = min(filled, key=lambda name: types.index(entity.fields[name].type))
    start = records[name].str.to_lowercase().str.head(_SAMPLED_LETTERS.get(entity.fields[name].type, 4))
    start = start.fill_null(records["local_id"])
    luck = {value: zlib.crc32(value.encode()) for value in start.unique()}
    drawn = start.replace_strict(luck, return_dtype=pl.UInt32)
    return records.filter(drawn <= drawn.sort()[size - 1]), name
