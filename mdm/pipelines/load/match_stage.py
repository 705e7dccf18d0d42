"""The load's match stage: split, standardize, train, score, resolve. Any worker can do the second and the fourth.

The steps hand over through files in `folder`, and each skips what an interrupted run has finished.
"""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import polars as pl
from pydantic import BaseModel

from mdm.connectors.output import write_table
from mdm.match.labels import Labels
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.model.anonymity import TYPE_THE_FIELD, refuse_anonymous_people
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.pipelines.load.inheritance import bring_over
from mdm.pipelines.load.parts import Job, PartContext, forget, remembered
from mdm.services.matching.bulk import (
    BulkMatch,
    Encoded,
    frozen_matcher,
    new_model,
    thread_pool,
    train_matcher,
)
from mdm.services.matching.results import MatchResults, MatchSummary
from mdm.services.replacing import write_text
from mdm.standardize import Standardizer
from mdm.standardize.conventions import telling_columns

_SPLIT, _TRAINED = "split.json", "trained.json"


class _Progress(BaseModel):
    """Written last by a step."""

    entity_type: str
    model: MatchModel
    starts: list[int]
    """Each slice's first record."""
    partitions: int = 0


@dataclass(frozen=True)
class MatchStage:
    config: HubConfig
    entity_type: str
    folder: Path

    def split(self, records: Path) -> Job:
        """Infers the conventions, and gives the slices to standardize."""
        if not (self.folder / _SPLIT).exists():
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            source, size = pl.scan_parquet(records, glob=False), self.config.operations.slice_records
            _refuse_anonymous_people(self.entity_type, self.config, source)
            telling = source.select(telling_columns(self.config.entity_types[self.entity_type])).collect()
            model, starts = new_model(telling, self.config, self.entity_type), list(range(0, len(telling), size))
            write_table(telling.select("system", "local_id"), self.folder / "ids.parquet")
            del telling
            for number, rows in enumerate(source.collect_batches(chunk_size=size)):
                rows.write_parquet(self.folder / f"records-{number}.parquet", compression="lz4", statistics=False)
            done = _Progress(entity_type=self.entity_type, model=model, starts=starts)
            write_text(self.folder / _SPLIT, done.model_dump_json())
        slices = len(_read(self.folder / _SPLIT).starts)
        inputs = (_SPLIT, *(f"records-{number}.parquet" for number in range(slices)))
        return Job("standardize", self.folder, _standardize, slices, inputs, self.config.rules(), self.config.folder)

    def train(self) -> Job:
        """Learns the model, and gives the partitions to score."""
        attributes = self.config.entity_types[self.entity_type].attributes
        if not (self.folder / _TRAINED).exists():
            done = _read(self.folder / _SPLIT)
            forget()
            encoded = _encoded(self._bench(), done)
            with thread_pool() as pool:
                match = train_matcher(encoded, self.config, self.entity_type, done.model, pool)
            write_table(pl.DataFrame(match.labels._asdict()), self.folder / "labels.parquet")
            done.partitions = match.matcher.blocks.partitions
            write_text(self.folder / _TRAINED, done.model_dump_json())
            remembered((self.folder, "score"), lambda: match)
        done = _read(self.folder / _TRAINED)
        standard = (name for number in range(len(attributes)) for name in _standard_files(done, number))
        inputs = (_TRAINED, "ids.parquet", "labels.parquet", *standard)
        return Job("score", self.folder, _score, done.partitions, inputs, self.config.rules(), self.config.folder)

    def resolve(self, scored: Job, out: Path) -> MatchSummary:
        """Resolves entities from every partition's links, and leaves the model and the results in `out`."""
        match = remembered((self.folder, "score"), lambda: _read_match(self._bench()))
        forget()
        parts = [scored.output(part) for part in range(scored.parts)]
        links = Links.joined([Links(*_columns(part / "links.parquet")) for part in parts])
        pairs = sum(pl.read_parquet(part / "compared.parquet", glob=False).item() for part in parts)
        together = bring_over(match, self.config, self.entity_type, out)
        with thread_pool() as pool:
            results = MatchResults.of(match, match.resolve(links, pool, together))
        write_text(out / "model.json", _read(self.folder / _TRAINED).model.model_dump_json())
        write_table(results.membership(self.config.euid), out / "membership.parquet")
        write_table(results.assumed(), out / "assumed.parquet")
        write_table(results.duplicates().sort("entity_a", "entity_b"), out / "duplicates.parquet")
        write_table(results.suspects(), out / "suspects.parquet")
        return results.summary(links, pairs, self.config.euid)

    def _bench(self) -> PartContext:
        return PartContext(lambda: self.config, self.folder.joinpath, self.folder)


def _standardize(context: PartContext, part: int) -> None:
    config, done = context.config(), _read(context.file(_SPLIT))
    records = pl.read_parquet(context.file(f"records-{part}.parquet"), glob=False)
    standardizer = Standardizer(config, done.model.conventions)

    def write(number: int, attribute: Attribute) -> None:
        table = standardizer.attribute(records, attribute).with_columns(pl.col("record") + done.starts[part])
        table.write_parquet(context.out / f"{number}.parquet", compression="lz4", statistics=False)

    with thread_pool() as pool:
        list(pool.map(lambda pair: write(*pair), enumerate(config.entity_types[done.entity_type].attributes)))


def _score(context: PartContext, partition: int) -> None:
    links, pairs = remembered(context.key, lambda: _read_match(context)).matcher.score(partition)
    pl.DataFrame({"pairs": [pairs]}).write_parquet(context.out / "compared.parquet")
    pl.DataFrame(links._asdict()).write_parquet(context.out / "links.parquet", compression="lz4", statistics=False)


def _encoded(context: PartContext, done: _Progress) -> Encoded:
    attributes = context.config().entity_types[done.entity_type].attributes

    def standard(attribute: Attribute) -> pl.DataFrame:
        files = [context.file(name) for name in _standard_files(done, attributes.index(attribute))]
        return pl.read_parquet(files, glob=False)

    with thread_pool(2) as pool:  # An attribute's text is large until it is encoded.
        return Encoded.of(pl.read_parquet(context.file("ids.parquet"), glob=False), attributes, standard, pool)


def _read_match(context: PartContext) -> BulkMatch:
    config, done = context.config(), _read(context.file(_TRAINED))
    encoded = _encoded(context, done)
    with thread_pool() as pool:
        match = frozen_matcher(encoded, config, done.entity_type, done.model, pool)
    return replace(match, labels=Labels(*_columns(context.file("labels.parquet"))))


def _standard_files(done: _Progress, attribute: int) -> list[str]:
    return [f"standardize-{part}/{attribute}.parquet" for part in range(len(done.starts))]


def _read(path: Path) -> _Progress:
    return _Progress.model_validate_json(path.read_bytes())


def _columns(path: Path) -> list[np.ndarray]:
    return [column.to_numpy() for column in pl.read_parquet(path, glob=False)]


def _refuse_anonymous_people(entity_type: str, config: HubConfig, records: pl.LazyFrame) -> None:
    counts = records.select(pl.all().count()).collect().row(0, named=True)
    empty = [name for name, count in counts.items() if not count]
    refuse_anonymous_people(entity_type, config.entity_types[entity_type], TYPE_THE_FIELD, empty)
