"""The load's match stage, in three steps that hand over through files, so that any worker can score a partition."""

import threading
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from mdm.connectors.output import write_table
from mdm.match.bulk import BulkMatcher
from mdm.match.evidence import gather_evidence
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.match.training import Labels
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.model.euid import EuidFormat
from mdm.model.plugins import use_hub_folder
from mdm.services.match_results import MatchResults, MatchSummary, match_notes
from mdm.services.matching import BulkMatch, Encoded, exclusive_sets, new_model, thread_pool, train_matcher
from mdm.standardize import Standardizer


class Prepared(BaseModel):
    partitions: int
    notes: list[str]


class _Plan(BaseModel):
    attributes: list[Attribute]
    euid: EuidFormat
    partitions: int
    plugins: Path


@dataclass
class _Loaded:
    """The match that this process last worked on, so that its partitions need not each read it again."""

    stamp: tuple[Path, int] | None = None
    match: BulkMatch | None = None


_loaded = _Loaded()
_loading = threading.Lock()


def prepare(records: pl.DataFrame, config: HubConfig, entity_type: str, folder: Path) -> Prepared:
    """Standardize, train, and divide the blocks into partitions."""
    folder.mkdir(parents=True, exist_ok=True)
    attributes = config.entity_types[entity_type].attributes
    model = new_model(records, config, entity_type)
    standardizer = Standardizer(config, model.conventions)

    def standard(attribute: Attribute) -> pl.DataFrame:
        table = standardizer.attribute(records, attribute)
        write_table(table, _standard_path(folder, attributes.index(attribute)))
        return table

    ids = records.select("system", "local_id")
    with thread_pool() as pool:
        match = train_matcher(Encoded.of(ids, attributes, standard, pool), config, entity_type, model, pool)
    write_table(ids.with_columns(exclusive=exclusive_sets(ids["system"], config)), folder / "ids.parquet")
    write_table(pl.DataFrame(match.labels._asdict()), folder / "labels.parquet")
    (folder / "model.json").write_text(model.model_dump_json(), encoding="utf-8")
    plan = _Plan(
        attributes=attributes, euid=config.euid, partitions=match.matcher.blocks.partitions, plugins=config.folder
    )
    (folder / "plan.json").write_text(plan.model_dump_json(), encoding="utf-8")
    with _loading:
        _loaded.stamp, _loaded.match = _stamp(folder), match
    return Prepared(partitions=plan.partitions, notes=match_notes(match))


def score(folder: Path, partition: int) -> int:
    """Score one partition, and return the number of pairs compared."""
    links, pairs = _load(folder).matcher.score(partition)
    write_table(pl.DataFrame({"pairs": [pairs]}), folder / f"compared-{partition}.parquet")
    write_table(pl.DataFrame(links._asdict()), folder / f"links-{partition}.parquet")
    return pairs


def resolve(folder: Path) -> MatchSummary:
    """Resolve entities from every partition's links, assign EUIDs and find the potential duplicates."""
    match, plan = _load(folder), _read_plan(folder)
    parts = range(plan.partitions)
    links = Links.joined([Links(*_columns(folder / f"links-{part}.parquet")) for part in parts])
    pairs = sum(pl.read_parquet(folder / f"compared-{part}.parquet").item() for part in parts)
    with thread_pool() as pool:
        results = MatchResults.of(match, match.resolve(links, pool))
    write_table(results.membership(plan.euid), folder / "membership.parquet")
    write_table(results.assumed(), folder / "assumed.parquet")
    write_table(results.duplicates().sort("entity_a", "entity_b"), folder / "duplicates.parquet")
    with _loading:
        _loaded.stamp = _loaded.match = None
    return results.summary(links, pairs)


def _load(folder: Path) -> BulkMatch:
    with _loading:
        if _loaded.match is None or _loaded.stamp != _stamp(folder):
            _loaded.stamp, _loaded.match = _stamp(folder), _read_match(folder)
        return _loaded.match


def _read_match(folder: Path) -> BulkMatch:
    plan = _read_plan(folder)
    attributes = plan.attributes
    use_hub_folder(plan.plugins)
    model = MatchModel.model_validate_json((folder / "model.json").read_bytes())
    ids = pl.read_parquet(folder / "ids.parquet")
    with thread_pool() as pool:
        encoded = Encoded.of(
            ids, attributes, lambda own: pl.read_parquet(_standard_path(folder, attributes.index(own))), pool
        )
        exclusive = ids["exclusive"].to_numpy().take(encoded.order)
        matcher = BulkMatcher.frozen(gather_evidence(attributes, encoded.values, exclusive, model, pool), model, pool)
    return BulkMatch(ids, encoded.order, matcher, Labels(*_columns(folder / "labels.parquet")))


def _read_plan(folder: Path) -> _Plan:
    return _Plan.model_validate_json((folder / "plan.json").read_bytes())


def _stamp(folder: Path) -> tuple[Path, int]:
    return folder.resolve(), (folder / "plan.json").stat().st_mtime_ns


def _standard_path(folder: Path, number: int) -> Path:
    return folder / f"standard-{number}.parquet"


def _columns(path: Path) -> list[np.ndarray]:
    return [column.to_numpy() for column in pl.read_parquet(path)]
