"""An extract's rows as a sync compares them: corrected, filtered and mapped, but before any rule."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mdm.model.rows import POSITION
from mdm.model.statements import EMPTIED
from mdm.pipelines.intake.cleanse import slices
from mdm.pipelines.intake.corrections import Corrections
from mdm.pipelines.sync.digests import digest_records, digest_texts
from mdm.quality.cleanser import SourceRows
from mdm.quality.mapping import FAULT, SourceMapping
from mdm.services.hub import Hub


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
        mapping, digests, unreadable = SourceMapping(hub.config, source), [], []
        for given in _corrected(hub, source, path):
            records = mapping.frame(given.rows)
            marks = [pl.col(FAULT)]
            if mapping.source.is_hl7:  # To empty a field is other news than to leave it unsaid.
                records = records.join(given.rows[POSITION, EMPTIED], on=POSITION, how="left", maintain_order="left")
                marks.append(pl.col(EMPTIED))
            columns = {
                "id": digest_texts(records["local_id"].fill_null("")),
                "digest": digest_records(records, mapping.entity, *marks),
            }
            digests.append(records[POSITION, "local_id"].with_columns(**columns))
            unreadable.append(given.unreadable)
        return cls(hub, source, path, pl.concat(digests), pl.concat(unreadable))

    @property
    def local_ids(self) -> pl.Series:
        return self.digests["local_id"].drop_nulls()

    def where(self, condition: pl.Expr) -> SourceRows:
        """In the source's own columns, and with all that are unreadable."""
        wanted = pl.col(POSITION).is_in(self.digests.filter(condition)[POSITION].implode())
        rows = pl.concat(given.rows.filter(wanted) for given in _corrected(self.hub, self.source, self.path))
        return SourceRows(rows, self.unreadable)


def _corrected(hub: Hub, source: str, path: Path) -> Iterator[SourceRows]:
    return Corrections(hub).corrected(source, lambda: slices(path))
