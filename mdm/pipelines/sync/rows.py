"""An extract's rows as a sync compares them: corrected, filtered and mapped, but before any rule."""

from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mdm.model.rows import POSITION
from mdm.model.statements import EMPTIED
from mdm.pipelines.intake.cleanse import slices, source_rows
from mdm.pipelines.intake.corrections import Corrections
from mdm.pipelines.intake.extract import Extracted
from mdm.pipelines.intake.tables import CleansedTables, SourceTable, cleanse_tables
from mdm.pipelines.sync.digests import digest_records, digest_texts
from mdm.quality.cleanser import SourceRows
from mdm.quality.mapping import FAULT, SourceMapping
from mdm.services.hub import Hub
from mdm.services.matching.sliced import GrowingTables
from mdm.standardize import Standardizer

_Digested = tuple[pl.DataFrame, pl.DataFrame]
"""A part of `Rows.digests`, and one of `Rows.unreadable`."""


@dataclass(frozen=True)
class Rows:
    hub: Hub
    source: str
    path: Path
    digests: pl.DataFrame
    """`POSITION`, `local_id`, `id` and `digest` of each row that is readable and passes the filter."""
    unreadable: pl.DataFrame

    @classmethod
    def of(cls, hub: Hub, source: str, path: Path) -> "Rows":
        mapping = SourceMapping(hub.config, source)
        return cls._joined(hub, source, path, [_digested(mapping, given) for given in _corrected(hub, source, path)])

    @classmethod
    def extracting(cls, hub: Hub, source: str, extract: Callable[..., Extracted]) -> tuple[Extracted, "Rows"]:
        """Digests each part on a second core, while the next is being read."""
        corrections = Corrections(hub)
        if corrections.new_ids(source):  # Whether such a correction holds depends on all the other rows.
            return (extracted := extract()), cls.of(hub, source, extracted.path)
        mapping, parts = SourceMapping(hub.config, source), list[Future[_Digested]]()

        def digested(part: pl.DataFrame) -> _Digested:
            return _digested(mapping, corrections.applied(source, source_rows(part)))

        with ThreadPoolExecutor(1) as pool:

            def follow(part: pl.DataFrame) -> None:
                for earlier in parts[-2:-1]:  # So that at most two wait in memory.
                    earlier.result()
                parts.append(pool.submit(copy_context().run, digested, part))

            extracted = extract(follow=follow)
        return extracted, cls._joined(hub, source, extracted.path, [part.result() for part in parts])

    @classmethod
    def _joined(cls, hub: Hub, source: str, path: Path, parts: list[_Digested]) -> "Rows":
        return cls(hub, source, path, pl.concat(part[0] for part in parts), pl.concat(part[1] for part in parts))

    @property
    def local_ids(self) -> pl.Series:
        return self.digests["local_id"].drop_nulls()

    def where(self, condition: pl.Expr) -> pl.DataFrame:
        """In the source's own columns."""
        return pl.concat(self._slices_where(condition))

    def cleansed(self, condition: pl.Expr, standardizer: Standardizer | None = None) -> CleansedTables:
        """The rows that meet the condition, and all that are unreadable. Many wait on disk."""
        config = self.hub.config
        growing = GrowingTables(config.operations.budget, self.hub.work)
        for rows in self._slices_where(condition):
            growing.add(self.source, rows)
        tables = {self.source: SourceTable(growing.tables[self.source], self.unreadable)}
        entity_type = config.sources[self.source].entity_type
        return cleanse_tables(config, entity_type, tables, growing.room, standardizer=standardizer)

    def _slices_where(self, condition: pl.Expr) -> Iterator[pl.DataFrame]:
        wanted = pl.col(POSITION).is_in(self.digests.filter(condition)[POSITION].implode())
        return (given.rows.filter(wanted) for given in _corrected(self.hub, self.source, self.path))


def _digested(mapping: SourceMapping, given: SourceRows) -> _Digested:
    records, marks = mapping.frame(given.rows), [pl.col(FAULT)]
    if mapping.source.is_hl7:  # To empty a field is other news than to leave it unsaid.
        records = records.join(given.rows[POSITION, EMPTIED], on=POSITION, how="left", maintain_order="left")
        marks.append(pl.col(EMPTIED))
    columns = {
        "id": digest_texts(records["local_id"].fill_null("")),
        "digest": digest_records(records, mapping.entity, *marks),
    }
    return records[POSITION, "local_id"].with_columns(**columns), given.unreadable


def _corrected(hub: Hub, source: str, path: Path) -> Iterator[SourceRows]:
    return Corrections(hub).corrected(source, lambda: slices(hub, path))
