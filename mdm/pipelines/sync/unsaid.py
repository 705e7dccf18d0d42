"""An HL7 message leaves a field that it says nothing of as it is, in a file as in the feed."""

from collections.abc import Sequence

import polars as pl

from mdm.model.entity_type import EntityType
from mdm.model.rows import POSITION
from mdm.model.statements import EMPTIED
from mdm.pipelines.intake.statements import Statement
from mdm.pipelines.sync.reading import SourceRead
from mdm.pipelines.sync.stored import Stored
from mdm.quality.mapping import SourceMapping
from mdm.services.live.frames import values_of


def with_unsaid(
    records: pl.DataFrame, reading: SourceRead, statements: Sequence[Statement], stored: Stored, spec: EntityType
) -> pl.DataFrame:
    """The records, with the stored values of what their rows leave unsaid. A new survivor has its retired record's."""
    ids = records["local_id"]
    retired = {each.other_id: each.local_id for each in reversed(statements) if each.kind == "merge"}
    forebears = ids.replace(retired) if retired else ids
    found = stored.look_up(pl.concat([ids, forebears]).unique()).filter(pl.col("status") != "deleted")
    if found.is_empty():
        return records
    held = values_of(found, spec).hstack(found[["local_id"]])
    donors = ids.zip_with(ids.is_in(found["local_id"].implode()), forebears).to_frame()
    held = donors.join(held, on="local_id", how="left", maintain_order="left")

    rows = reading.rows.where(pl.col("local_id").is_in(ids.implode()))
    places = reading.rows.digests[POSITION, "local_id"].unique("local_id", keep="last")
    rows = ids.to_frame().join(places, on="local_id", how="left", maintain_order="left")[[POSITION]].join(
        rows, on=POSITION, how="left", maintain_order="left"
    )  # fmt: skip
    feeds = SourceMapping(reading.hub.config, reading.source).feeds(rows.drop(POSITION).columns)
    emptied = pl.col(EMPTIED).fill_null("").str.split(" ")

    def filled(name: str) -> pl.Expr:
        columns = [column for column, targets in feeds.items() if any(_is_of(name, target) for target in targets)]
        said = (pl.col(column).is_not_null() | emptied.list.contains(column) for column in columns)
        is_said = rows.with_columns(pl.any_horizontal(False, *said).alias(POSITION))[POSITION]
        has_value = pl.col(name).list.len() > 0 if name in spec.children else pl.col(name).is_not_null()
        return pl.when(has_value | pl.lit(is_said | held[name].is_null())).then(name).otherwise(pl.lit(held[name]))

    return records.with_columns(filled(name) for name in (*spec.fields, *spec.children) if name != spec.former)


def _is_of(name: str, target: str) -> bool:
    return target.removesuffix(" (in part)").partition(".")[0] == name
