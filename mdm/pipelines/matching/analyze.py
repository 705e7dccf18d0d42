"""`mdm analyze`: the dry run of a load's matching, on everything or on a sample, as an HTML report."""

import zlib
from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from mdm.match.arrays import Ints
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError, InputError
from mdm.model.rows import POSITION
from mdm.pipelines.intake.cleanse import cleanse, records_path
from mdm.pipelines.intake.tuning import trial
from mdm.pipelines.matching.analysis import Analysis, Analyst
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.matching.bulk import encode_records, new_model, thread_pool, train_matcher
from mdm.services.named_columns import read_columns
from mdm.services.replacing import write_text

REPORT = "analyze.html"
# Records picked one by one would seldom include each other's duplicates, so they are picked by one of these fields.
_SAMPLED_BY = ("family_name", "birth_date", "postcode", "business_name", "person_name", "text")
_SAMPLED_LETTERS = {"birth_date": 10, "postcode": 5}


def analyze(hub: Hub, sample: int | None, truth: Path | None, say: Callable[[Iterable[str]], None]) -> list[Analysis]:
    """Writes the report, and nothing else that lasts."""
    true_entities = _read_truth(truth) if truth else None
    analyses, named = [], 0
    with trial(hub, REPORT) as run, thread_pool() as pool:
        say(run.notes)
        say(cleanse(hub, run.extracts, run.folder).notes)
        for name, entity in hub.config.entity_types.items():
            records = pl.read_parquet(records_path(run.folder, name))
            total, sampled_by = len(records), None
            if true_entities is not None:
                named += int((_true_numbers(records, true_entities) >= 0).sum())
            if sample and sample < total:
                records, sampled_by = _sampled(records, entity, sample)
            say([f"Matching {len(records):,} records of the type {name}."])
            model = new_model(records, hub.config, name)
            encoded = encode_records(records, hub.config, name, model, pool)
            match = train_matcher(encoded, hub.config, name, model, pool, whole=sampled_by is None)
            known = None if true_entities is None else _true_numbers(records, true_entities).take(match.order)
            analyses.append(Analyst(match, encoded.values, records, entity, pool).run(name, total, sampled_by, known))
        if truth and not any(analysis.labelled for analysis in analyses):
            raise InputError(f"{truth}: none of its ids is the local id of a record.")
        if true_entities is not None and (left := len(true_entities) - named) > 0:
            say([f"{truth}: the accuracy leaves out the rows that name no record: {left:,} of {len(true_entities):,}."])
        write_text(run.folder / REPORT, render(REPORT, hub=hub.folder.name, analyses=analyses))
    return analyses


def _read_truth(path: Path) -> pl.DataFrame:
    truth = read_columns(path, ("entity",), optional=("system", "local_id", "id"))
    if "local_id" in truth.columns:
        return truth
    if "id" not in truth.columns:
        raise InputError(f"{path} lacks the column local_id. It needs: local_id, entity.")
    return truth.rename({"id": "local_id"})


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


def _true_numbers(records: pl.DataFrame, truth: pl.DataFrame) -> Ints:
    """By row, the number of the true entity, or -1."""
    keys = ["system", "local_id"] if "system" in truth.columns else ["local_id"]
    truth = truth.with_columns(pl.col("entity").rank("dense").cast(pl.Int64))
    for position in truth.filter(~pl.struct(keys).is_first_distinct())[POSITION]:
        raise InputError(f"The truth file repeats an id on line {position}. If systems share ids, add a system column.")
    joined = records.select(keys).join(truth, on=keys, how="left", maintain_order="left")
    return joined["entity"].fill_null(-1).to_numpy()
