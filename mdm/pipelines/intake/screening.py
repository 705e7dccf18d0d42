"""Drops an erased entity's rows and ids as a source is read, so that they reach no working file, report or reject."""

from functools import partial

import polars as pl

from mdm.cleansing.columns import find_column
from mdm.model.relations import all_references
from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.quality.cleanser import without_nul
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.erased_names import columns_of, is_marked, names_erased
from mdm.services.hub import Hub
from mdm.services.live.block_list import standing_marks


class Screen:
    def __init__(self, hub: Hub, source: str) -> None:
        marks, self._source = standing_marks(hub), hub.config.sources[source]
        self._marks, self._is_erased = marks.get(entity_type := self._source.entity_type), partial(is_marked, marks)
        references = all_references(entity_type, hub.config.entity_types[entity_type])
        self._references = [reference for reference in references if reference.to_type in marks]
        self._mapping = SourceMapping(hub.config, source) if self._marks else None
        self.dropped = 0

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` is a part of an extract."""
        frame = self._without_rows(frame)
        for reference in self._references:
            names = columns_of(self._source, reference)
            for column in filter(None, (find_column(name, frame.columns) for name in names)):
                is_gone = partial(names_erased, reference, self._source.system, self._is_erased)
                if gone := [text for text in frame[column].drop_nulls().unique() if is_gone(text.strip())]:
                    frame = frame.with_columns(pl.when(~pl.col(column).is_in(gone)).then(pl.col(column)))
        return frame

    def _without_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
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
