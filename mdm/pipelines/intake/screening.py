"""Drops an erased entity's rows and ids as a source is read, so that they reach no working file, report or reject."""

from functools import partial

import polars as pl

from mdm.model.relations import Reference, all_references
from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.quality.cleanser import without_nul
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.erased_cells import ErasedCells
from mdm.services.erasure_ledger.erased_names import is_marked
from mdm.services.hub import Hub
from mdm.services.live.block_list import standing_marks


class Screen:
    def __init__(self, hub: Hub, source: str) -> None:
        marks, self._mapping = standing_marks(hub), SourceMapping(hub.config, source)
        self._marks = marks.get(entity_type := self._mapping.source.entity_type)
        references = all_references(entity_type, self._mapping.entity)
        self._references = [reference for reference in references if reference.to_type in marks]
        self._cells = ErasedCells(self._mapping, self._references, partial(is_marked, marks))
        self.dropped = 0

    def __call__(self, frame: pl.DataFrame) -> pl.DataFrame:
        """`frame` is a part of an extract."""
        return self._without_names(self._without_rows(frame))

    def _without_names(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not (self._references and frame.height):
            return frame
        records = self._mapping.mapped(frame)
        naming = pl.concat([self._naming_erased(records, reference) for reference in self._references]).unique()
        if naming.is_empty():
            return frame
        cells = frame.drop(POSITION, TEXT, PROBLEM, strict=False)[naming]
        emptied = pl.DataFrame([*map(self._cells.emptied, cells.iter_rows(named=True))], cells.schema)
        return frame.with_columns(frame[new.name].clone().scatter(naming, new) for new in emptied)

    def _naming_erased(self, records: pl.DataFrame, reference: Reference) -> pl.Series:
        """The numbers of those rows."""
        texts = pl.col(reference.name)
        rows = records[[reference.child or reference.name]].with_row_index(POSITION)
        if reference.child:
            rows, texts = rows.explode(reference.child), pl.col(reference.child).struct.field(reference.name)
        stated = rows.select(texts).to_series().drop_nulls().unique()
        return rows.filter(texts.is_in([text for text in stated if self._cells.is_gone(reference, text)]))[POSITION]

    def _without_rows(self, frame: pl.DataFrame) -> pl.DataFrame:
        if not (self._marks and frame.height):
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
