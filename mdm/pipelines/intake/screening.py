"""Drops an erased entity's rows as a source is read, so that they reach no working file, report or reject."""

import polars as pl

from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.quality.cleanser import without_nul
from mdm.quality.mapping import SourceMapping
from mdm.services.hub import Hub
from mdm.services.live.block_list import standing_marks


class Screen:
    def __init__(self, hub: Hub, source: str) -> None:
        self._marks = standing_marks(hub).get(hub.config.sources[source].entity_type)
        self._mapping = SourceMapping(hub.config, source) if self._marks else None
        self.dropped = 0

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` is a part of an extract."""
        if not (self._marks and self._mapping and frame.height):
            return frame
        marks, mapping, system = self._marks, self._mapping, self._mapping.source.system
        unreadable = frame.drop_nulls(PROBLEM).select(POSITION, without_nul(pl.col(TEXT)))
        erased = [position for position, text in unreadable.iter_rows() if marks.cover(system, None, text)]
        rows = frame.filter(pl.col(PROBLEM).is_null()).drop(TEXT, PROBLEM)
        records = mapping.mapped(rows)
        verdicts = pl.Series(
            [marks.judge(system, local_id) for local_id in records["local_id"].to_list()], dtype=pl.Boolean
        )
        erased += rows[POSITION].filter(verdicts).to_list()
        # With no id of its own, an edited row looks like a new record.
        doubtful = verdicts.is_null() if mapping.source.id else ~verdicts.fill_null(False)
        cells = rows.filter(doubtful).drop(POSITION).iter_rows()
        for record, row in zip(records.filter(doubtful).iter_rows(named=True), cells, strict=True):
            if marks.cover(system, record["local_id"], list(row)) or marks.resemble(mapping.entity, record):
                erased.append(record[POSITION])
        self.dropped += len(erased)
        return frame.filter(~pl.col(POSITION).is_in(erased)) if erased else frame
