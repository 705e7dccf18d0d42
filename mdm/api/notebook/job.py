"""All that a match of frames starts from, kept so that answers can be learnt from without reading the rows again."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import starmap

import polars as pl

from mdm.api.data_frames import FrameKind
from mdm.api.notebook.saved_model import SavedModel
from mdm.match.arrays import inverse
from mdm.match.labels import NO_LABELS, Labels
from mdm.match.model import MatchModel
from mdm.pipelines.load.inheritance import highest_number
from mdm.pipelines.matching.file_records import FileSet
from mdm.pipelines.matching.run import MatchRun, training
from mdm.resolve.euids import format_euids
from mdm.services.live.euids import Claim, award_euids
from mdm.services.matching.bulk import BulkMatch, Encoded, thread_pool
from mdm.services.matching.labels import JudgedPairs

NAME = ["system", "local_id"]


@dataclass(frozen=True)
class Job:
    frames: dict[str, pl.DataFrame]
    kind: FrameKind
    files: FileSet
    encoded: Encoded
    model: MatchModel | SavedModel
    """One to train, or one to use as it is."""
    judged: JudgedPairs | None
    previous: pl.DataFrame | None
    """The EUIDs that records have already."""
    workers: int | None

    def run(self, progress: Callable[[str], None]) -> MatchRun:
        with thread_pool(self.workers) as pool:
            run = MatchRun.of(self.encoded, self.files.config, self.files.entity_type, self._prepare, pool, progress)
        return run if self.previous is None else replace(run, kept_euids=self._kept_euids(run, self.previous))

    @property
    def last_entity(self) -> int:
        saved = self.model.last_entity if isinstance(self.model, SavedModel) else 0
        return max(saved, 0 if self.previous is None else highest_number(self.previous["euid"], self.files.config.euid))

    def _prepare(self, encoded: Encoded, whole: bool, pool: Executor) -> BulkMatch:
        number = inverse(encoded.order)
        if isinstance(self.model, SavedModel):
            match = self.model.matcher(encoded, whole, pool)
            match = replace(match, labels=encoded.labels(self.judged, whole) if self.judged else NO_LABELS)
        else:
            match = training(self.files.config, self.model, self.judged)(encoded, whole, pool)
        if self.previous is None:
            return match
        rows = encoded.ids.with_columns(number=number).join(self.previous, on=NAME)
        # An entity that holds two records judged different is matched afresh.
        left, right = (
            pl.DataFrame({"number": side[~match.labels.same]}, {"number": rows["number"].dtype}).join(
                rows, on="number", how="left", maintain_order="left"
            )["euid"]
            for side in match.labels[:2]
        )
        rows = rows.filter(~pl.col("euid").is_in(left.filter(left == right).implode()))
        rows = rows.select(first=pl.min("number").over("euid"), number="number", same=True)
        bound = Labels(*(column.to_numpy() for column in rows.filter(pl.col("first") != pl.col("number"))))
        return replace(match, labels=bound.overruled_by(match.labels))

    def _kept_euids(self, run: MatchRun, previous: pl.DataFrame) -> pl.Series:
        rows = run.results.match.ids.with_columns(entity=run.results.entity)
        # The shorter or lower EUID is the older, and stands for the entity's number.
        held = rows.join(previous, on=NAME, maintain_order="right").with_row_index("record")
        euids = held["euid"].unique().to_frame().sort(pl.col("euid").str.len_bytes(), "euid").with_row_index("age")
        awarded = award_euids(starmap(Claim, held.join(euids, on="euid")["age", "entity", "record"].iter_rows()))
        kept = pl.Series([ages[0] for ages in awarded.values()], dtype=pl.UInt32)
        claims = euids[kept].select("euid", entity=pl.Series([*awarded], dtype=rows["entity"].dtype))
        rows = rows.join(claims, on="entity", how="left", maintain_order="left")
        new = rows.select(pl.when(pl.col("euid").is_null()).then("entity").rank("dense").cast(pl.Int64)).to_series()
        return rows["euid"].fill_null(format_euids(new.fill_null(0) + self.last_entity, self.files.config.euid))
