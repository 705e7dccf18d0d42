"""Keeping the index's list of a source's rejected rows in step with the source."""

import polars as pl
from sqlalchemy import func, select

from mdm.pipelines.sync.reading import SourceRead
from mdm.pipelines.sync.runs import Run, add_transaction
from mdm.pipelines.sync.stored import Stored
from mdm.store import schema
from mdm.store.statements import among

_KEY = ["local_id", "original"]
_SHAPE = pl.Struct(dict.fromkeys(_KEY, pl.String))


def listed_rejects(stored: Stored, source: str) -> pl.DataFrame:
    listed = stored.read(select(*schema.rejects.c["reject_id", "data"]).where(schema.rejects.c.source == source))
    return listed.select("reject_id", pl.col("data").str.json_decode(_SHAPE).struct.unnest())


def clear_mended(stored: Stored, reading: SourceRead, changed: pl.Series, rejects: pl.DataFrame) -> pl.DataFrame:
    """Removes the rejects whose row has changed or gone. Gives those of `rejects` that are not listed yet."""
    table, listed = schema.rejects, listed_rejects(stored, reading.source)
    judged_again = pl.col("local_id").is_in(changed.implode()).fill_null(reading.is_whole)
    if reading.is_whole and listed.height:
        judged_again |= ~pl.col("local_id").is_in(reading.rows.local_ids.implode())
    mended = listed.filter(judged_again).join(rejects, on=_KEY, how="anti", nulls_equal=True)["reject_id"]
    if len(mended):
        stored.connection.execute(table.delete().where(among(table.c.reject_id)), {"wanted": mended.to_list()})
    return rejects.join(listed, on=_KEY, how="anti", nulls_equal=True, maintain_order="left")


def add_rejects(stored: Stored, run: Run, rejects: pl.DataFrame) -> None:
    if rejects.is_empty():
        return
    last = stored.connection.scalar(select(func.max(schema.rejects.c.reject_id))) or 0
    rows = rejects.select(
        "source",
        reject_id=pl.int_range(pl.len(), dtype=pl.Int64) + last + 1,
        transaction_id=pl.lit(add_transaction(stored.connection, run, "reject"), pl.Int64),
        entity_type=pl.lit(stored.entity_type),
        data=pl.struct(pl.exclude("source")).struct.json_encode(),
    )
    stored.copy_in(schema.rejects, rows)
    run.counts.rejected += rejects.height
