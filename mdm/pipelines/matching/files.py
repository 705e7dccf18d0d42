"""`mdm match`: files in, clusters out, with no hub, database or Prefect."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import repeat
from pathlib import Path

import polars as pl

from mdm.connectors.output import check_destination, write_slices, write_table
from mdm.model.errors import ConfigError
from mdm.model.matching import OrganizationIs
from mdm.pipelines.matching.file_records import FileSet
from mdm.pipelines.matching.run import MatchRun, beside, training, untrained_model
from mdm.pipelines.matching.statements import heeding
from mdm.pipelines.matching.truth import Truth
from mdm.resolve.accuracy import Accuracy
from mdm.services.matching.bulk import encode_records, thread_pool
from mdm.services.matching.labels import JudgedPairs
from mdm.services.matching.results import MatchSummary
from mdm.services.matching.sliced import SlicedTable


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
    organization_is: OrganizationIs | None = None,
    truth: Truth | None = None,
) -> MatchSummary:
    """Takes a way to read the files rather than their rows, so that the rows can be freed once they are encoded."""
    files = read()
    config, entity_type = files.config, files.entity_type
    columns = files.columns
    true_entities = truth.entities_of(files.table) if truth else None
    notes = truth.coverage_notes(int((true_entities >= 0).sum())) if truth and true_entities is not None else []
    del truth
    model = untrained_model(files, organization_is)
    prepare = training(config, model, JudgedPairs.read(labels) if labels else None)
    prepare = heeding(files.statements, prepare)
    with thread_pool(files.budget.threads) as pool:
        encoded = encode_records(files.table, config, entity_type, model, pool, files.room)
        del files
        run = MatchRun.of(encoded, config, entity_type, prepare, pool)
        write_slices(_clusters(run, columns), to.clusters)
    for path, slices in ((to.explanations, run.assumed_slices), (to.review, run.review_slices)):
        if path:
            write_slices(slices(), path)
    if to.suspects:
        write_table(run.suspects(), to.suspects)
    summary = run.summary()
    summary.notes += notes
    summary.accuracy = None if true_entities is None else Accuracy.of(run.results.entity, true_entities)
    return summary


def _clusters(run: MatchRun, columns: SlicedTable | None) -> Iterator[pl.DataFrame]:
    match, start = run.results.match, 0
    size = match.records.room.records
    rows = repeat(pl.DataFrame()) if columns is None else columns.regrouped(size)
    for ids, given in zip(match.names.regrouped(size), rows, strict=False):
        yield beside(ids.with_columns(run.euids_at(slice(start, start + len(ids)))), given)
        start += len(ids)
