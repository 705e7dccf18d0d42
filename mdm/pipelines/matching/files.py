"""`mdm match`: files in, clusters out, with no hub, database or Prefect."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from mdm.connectors.output import check_destination, write_table
from mdm.match.arrays import Ints
from mdm.model.errors import ConfigError
from mdm.model.matching import OrganizationIs
from mdm.pipelines.matching.explaining import explained
from mdm.pipelines.matching.file_records import FileSet
from mdm.pipelines.matching.populations import Population, populations, side_by_side
from mdm.pipelines.matching.truth import Truth
from mdm.resolve.accuracy import Accuracy
from mdm.services.matching.bulk import BulkMatch, encode_records, new_model, thread_pool, train_matcher
from mdm.services.matching.results import MatchResults, MatchSummary, match_notes


@dataclass(frozen=True)
class Destinations:
    clusters: Path
    review: Path | None = None
    explanations: Path | None = None
    suspects: Path | None = None

    def check(self, inputs: list[Path]) -> None:
        taken = {path.resolve() for path in inputs}
        for path in filter(None, (self.clusters, self.review, self.explanations, self.suspects)):
            check_destination(path)
            if path.resolve() in taken:
                raise ConfigError(f"{path} would be overwritten. Give each result a file of its own.")
            taken.add(path.resolve())


def match_files(
    read: Callable[[], FileSet],
    to: Destinations,
    labels: Path | None = None,
    workers: int | None = None,
    organization_is: OrganizationIs | None = None,
    truth: Truth | None = None,
) -> MatchSummary:
    """Takes a way to read the files rather than their rows, so that the rows can be freed once they are encoded."""
    files = read()
    config, entity_type = files.config, files.entity_type
    columns, true_entities = files.columns, truth.entities_of(files.records) if truth else None
    notes = truth.coverage_notes(int((true_entities >= 0).sum())) if truth and true_entities is not None else []
    model = new_model(files.records, config, entity_type)
    if labels:
        model.settings = model.settings.model_copy(update={"labels": str(labels.resolve())})
    if organization_is:
        model.settings = model.settings.model_copy(update={"organization_is": organization_is})
    untrained = model.model_copy(deep=True)
    with thread_pool(workers) as pool:
        encoded = encode_records(files.records, config, entity_type, model, pool)
        del files
        match = train_matcher(encoded, config, entity_type, model, pool)
        links, pairs = match.score_all(pool)
        resolution = match.resolve(links, pool)

        def train_on(records: Ints) -> BulkMatch:
            part = encoded.part(records, config.entity_types[entity_type], pool)
            return train_matcher(part, config, entity_type, untrained.model_copy(deep=True), pool, whole=False)

        parts = list(populations(match, resolution, train_on, pool))
        results = MatchResults.of(match, side_by_side(parts, resolution) if parts else resolution)
        pool.submit(lambda: results.inspection)  # Writing leaves a core free.
        clusters = match.ids.with_columns(results.membership(config.euid)["euid"])
        write_table(clusters if columns is None else _beside(clusters, columns), to.clusters)
    if to.review:
        write_table(_review(results, parts, clusters), to.review)
    if to.explanations:
        write_table(_assumed(results, parts, clusters), to.explanations)
    if to.suspects:
        write_table(_suspects(results, clusters), to.suspects)
    summary = results.summary(links, pairs, config.euid)
    if parts:
        summary.notes = list(dict.fromkeys(note for part in parts for note in match_notes(part.match)))
        apart = "; ".join(", ".join(part.match.matcher.scorer.evidence.systems.names) for part in parts)
        summary.notes.append(f"These systems share no entity with the others, so they were matched apart: {apart}.")
    summary.notes += notes
    summary.accuracy = None if true_entities is None else Accuracy.of(results.entity, true_entities)
    return summary


def _beside(clusters: pl.DataFrame, columns: pl.DataFrame) -> pl.DataFrame:
    for name in columns.columns:
        heading = name
        while heading in clusters.columns or (heading != name and heading in columns.columns):
            heading += "_field"
        clusters = clusters.with_columns(columns[name].alias(heading))
    return clusters


def _suspects(results: MatchResults, clusters: pl.DataFrame) -> pl.DataFrame:
    found = results.suspects()
    sides = _sides(clusters, found["record_a"], found["record_b"])
    return found.select(sides["euid_a"].alias("euid"), "records", "reason").hstack(sides.drop("euid_a", "euid_b"))


def _review(results: MatchResults, parts: list[Population], clusters: pl.DataFrame) -> pl.DataFrame:
    """Likeliest first. With `decision` filled in, the file can come back as labels."""
    duplicates = results.duplicates()
    explanations = explained(
        results.match.matcher.scorer, parts, results.resolution.duplicates, results.resolution.label
    )
    table = pl.concat(
        [
            _sides(clusters, duplicates["record_a"], duplicates["record_b"]),
            duplicates.select("weight", "probability", "reason"),
        ],
        how="horizontal",
    )
    table = table.with_columns(explanation=explanations, decision=pl.lit(None, pl.String))
    return table.sort(["weight", "euid_a", "euid_b"], descending=[True, False, False])


def _assumed(results: MatchResults, parts: list[Population], clusters: pl.DataFrame) -> pl.DataFrame:
    """Each link that made an entity: the weight of the two clusters as they were, and the two records explained."""
    assumed = results.assumed()
    explanations = explained(results.match.matcher.scorer, parts, results.resolution.merges, np.arange(len(clusters)))
    table = _sides(clusters, assumed["record"], assumed["partner"]).hstack(
        assumed.select("weight", "probability", "rule")
    )
    return table.with_columns(explanation=explanations).sort("weight", "euid_a", "system_a", "local_id_a")


def _sides(clusters: pl.DataFrame, a: pl.Series, b: pl.Series) -> pl.DataFrame:
    return clusters[a].select(pl.all().name.suffix("_a")).hstack(clusters[b].select(pl.all().name.suffix("_b")))
