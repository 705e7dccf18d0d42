"""Keeping the index's list of a source's rejected rows in step with the source."""

from typing import NamedTuple

import polars as pl

from mdm.pipelines.intake.corrections import Corrections
from mdm.pipelines.intake.rejects import enter_rejects
from mdm.pipelines.sync.reading import SourceRead
from mdm.pipelines.sync.runs import Run
from mdm.pipelines.sync.stored import Stored
from mdm.services.live.turn import Turn
from mdm.store import schema
from mdm.store.rows import select_rows

_KEY = ["local_id", "original"]
_SHAPE = pl.Struct(dict.fromkeys(_KEY, pl.String))


class RejectChanges(NamedTuple):
    mended: list[int]
    """The listed ones whose row has changed or gone."""
    unlisted: pl.DataFrame
    total: int
    """How many the source has afterwards."""


def listed_rejects(stored: Stored, source: str) -> pl.DataFrame:
    listed = stored.read(select_rows(schema.rejects, "reject_id", "data", source=source))
    return listed.select("reject_id", pl.col("data").str.json_decode(_SHAPE).struct.unnest())


def compare_rejects(stored: Stored, reading: SourceRead, changed: pl.Series, rejects: pl.DataFrame) -> RejectChanges:
    listed = listed_rejects(stored, reading.source)
    judged_again = pl.col("local_id").is_in(changed.implode()).fill_null(reading.is_whole)
    if reading.is_whole and listed.height:
        judged_again |= ~pl.col("local_id").is_in(reading.rows.local_ids.implode())
    mended = listed.filter(judged_again).join(rejects, on=_KEY, how="anti", nulls_equal=True)["reject_id"]
    unlisted = rejects.join(listed, on=_KEY, how="anti", nulls_equal=True, maintain_order="left")
    total = listed.height - len(mended) + unlisted.height
    return RejectChanges(mended.to_list(), Corrections(reading.hub).undiscarded(unlisted), total)


def add_rejects(turn: Turn, entity_type: str, run: Run, rejects: pl.DataFrame) -> None:
    enter_rejects(turn, entity_type, rejects, run.actor, run.reason)
    run.counts.rejected += rejects.height
