"""One match of records with no hub, and its tables. `mdm match` and `mdm.api.match` both come here."""

from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property
from typing import Self, TypeVar

import numpy as np
import polars as pl

from mdm.match.arrays import Ints, inverse
from mdm.match.bulk import Scored
from mdm.match.explanation import Explanation
from mdm.match.links import Links
from mdm.match.model import MatchModel
from mdm.model.config import HubConfig
from mdm.model.matching import OrganizationIs
from mdm.pipelines.matching.explaining import explained
from mdm.pipelines.matching.file_records import FileSet
from mdm.pipelines.matching.populations import Population, populations, side_by_side
from mdm.resolve.euids import format_euids
from mdm.services.matching.bulk import BulkMatch, Encoded, new_model, train_matcher
from mdm.services.matching.labels import JudgedPairs
from mdm.services.matching.results import MatchResults, MatchSummary, match_notes
from mdm.standardize.conventions import telling_columns

Preparer = Callable[[Encoded, bool, Executor], BulkMatch]
"""Gives records their matcher. It is told whether they are the whole of the data, or only some systems'."""
T = TypeVar("T")
_ROOM_PER_LINK = 3
"""An explained link takes the room of so many records."""


def untrained_model(files: FileSet, organization_is: OrganizationIs | None) -> MatchModel:
    telling = telling_columns(files.config.entity_types[files.entity_type])
    model = new_model(files.table.select(telling), files.config, files.entity_type)
    if organization_is:
        model.settings = model.settings.model_copy(update={"organization_is": organization_is})
    return model


def training(config: HubConfig, untrained: MatchModel, judged: JudgedPairs | None) -> Preparer:
    def train(encoded: Encoded, whole: bool, pool: Executor) -> BulkMatch:
        answers = [encoded.labels(judged, whole)] if judged else []
        return train_matcher(encoded, config, untrained.model_copy(deep=True), pool, whole, *answers)

    return train


@dataclass(frozen=True)
class MatchRun:
    results: MatchResults
    parts: list[Population]
    scored: Scored
    config: HubConfig
    kept_euids: pl.Series | None = None
    """By row, where they are not the entities' numbers."""

    @classmethod
    def of(
        cls,
        encoded: Encoded,
        config: HubConfig,
        entity_type: str,
        prepare: Preparer,
        pool: Executor,
        progress: Callable[[str], None] = lambda _: None,
    ) -> Self:
        def part_of(records: Ints) -> BulkMatch:
            return prepare(encoded.part(records, config, entity_type, pool), False, pool)

        progress("Learning the weights")
        match = prepare(encoded, True, pool)
        progress("Scoring pairs")
        scored = match.matcher.score(pool)
        progress("Forming entities")
        resolution = match.resolve(scored, pool)
        parts = list(populations(match, resolution, part_of, pool))
        results = MatchResults.of(match, side_by_side(parts, resolution) if parts else resolution)
        if match.records.fit:
            pool.submit(lambda: results.inspection)  # What follows leaves a core free.
        return cls(results, parts, scored, config)

    @cached_property
    def euids(self) -> pl.Series:
        """By row."""
        return self.euids_at(slice(None))

    def euids_at(self, rows: Ints | slice) -> pl.Series:
        if self.kept_euids is not None:
            return self.kept_euids[rows]
        return format_euids(pl.Series(self.results.entity[rows]), self.config.euid)

    @cached_property
    def clusters(self) -> pl.DataFrame:
        return self.results.match.ids.with_columns(self.euids)

    def summary(self) -> MatchSummary:
        summary = self.results.summary(self.scored, self.config.euid, self.kept_euids)
        if self.parts:
            summary.notes = list(dict.fromkeys(note for part in self.parts for note in match_notes(part.match)))
            apart = "; ".join(", ".join(part.match.records.systems.names) for part in self.parts)
            summary.notes.append(f"These systems share no entity with the others, so they were matched apart: {apart}.")
        return summary

    def suspects(self) -> pl.DataFrame:
        found = self.results.suspects()
        sides = self.sides(found["record_a"], found["record_b"])
        return found.select(sides["euid_a"].alias("euid"), "records", "reason").hstack(sides.drop("euid_a", "euid_b"))

    def reviews(self) -> pl.DataFrame:
        return pl.concat(self.review_slices())

    def review_slices(self) -> Iterator[pl.DataFrame]:
        """Likeliest first. With `decision` filled in, the table can come back as labels."""
        duplicates, resolution = self.results.duplicates(), self.results.resolution
        euids = {side: self.euids_at(duplicates[f"record_{side}"].to_numpy()) for side in "ab"}
        order = duplicates.with_columns(**euids).select(pl.arg_sort_by(-pl.col("weight"), "a", "b")).to_series()
        for chosen in self._in_slices(order.to_numpy()):
            explanations = self.explain(resolution.duplicates.take(chosen), resolution.label, str)
            rows = duplicates[chosen]
            table = self.sides(rows["record_a"], rows["record_b"]).hstack(
                rows.select("weight", "probability", "reason")
            )
            yield table.with_columns(
                explanation=pl.Series(explanations, dtype=pl.String), decision=pl.lit(None, pl.String)
            )

    def assumed(self) -> pl.DataFrame:
        return pl.concat(self.assumed_slices())

    def assumed_slices(self) -> Iterator[pl.DataFrame]:
        """Each link that made an entity: the weight of the two clusters as they were, and the two records explained.

        The weakest come first.
        """
        results, assumed = self.results, self.results.assumed()
        a, b, place = assumed["record"].to_numpy(), assumed["partner"].to_numpy(), inverse(results.match.by_id)
        order = np.lexsort((place[b], place[a], results.entity[a], assumed["weight"].to_numpy()))
        alone = np.arange(len(place), dtype=np.int32)
        for chosen in self._in_slices(order):
            explanations, rows = self.explain(results.resolution.merges.take(chosen), alone, str), assumed[chosen]
            table = self.sides(rows["record"], rows["partner"]).hstack(rows.select("weight", "probability", "rule"))
            yield table.with_columns(explanation=pl.Series(explanations, dtype=pl.String))

    def _in_slices(self, links: Ints) -> list[Ints]:
        return np.array_split(links, len(links) * _ROOM_PER_LINK // self.results.match.records.room.partition + 1)

    def explain(self, links: Links, label: Ints, form: Callable[[Explanation], T]) -> list[T]:
        return explained(self.results.match.matcher.corpus, self.parts, links, label, form)

    def sides(self, a: pl.Series, b: pl.Series) -> pl.DataFrame:
        def side(rows: Ints, suffix: str) -> pl.DataFrame:
            named = self.results.match.names.at(rows).with_columns(self.euids_at(rows))
            return named.select(pl.all().name.suffix(suffix))

        return side(a.to_numpy(), "_a").hstack(side(b.to_numpy(), "_b"))


def beside(clusters: pl.DataFrame, columns: pl.DataFrame) -> pl.DataFrame:
    """A column whose name is taken gets `_field` added."""
    for name in columns.columns:
        heading = name
        while heading in clusters.columns or (heading != name and heading in columns.columns):
            heading += "_field"
        clusters = clusters.with_columns(columns[name].alias(heading))
    return clusters
