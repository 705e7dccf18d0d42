"""`mdm preview`: a source's first rows as they will be loaded."""

from dataclasses import dataclass

import polars as pl

from mdm.connectors.sources import read_source
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION, PROBLEM
from mdm.pipelines.intake.corrections import Corrections
from mdm.quality.cleanser import SourceRows, inferred_conventions
from mdm.quality.live import RecordCleanser, Verdict
from mdm.services.hub import Hub
from mdm.standardize import Standardizer


@dataclass(frozen=True)
class Preview:
    rows: list[tuple[int, Verdict]]
    """By position. A row that could not be read has an empty record."""
    filtered: int
    """How many rows before the last of them the filter left out."""
    notes: list[str]


def preview(hub: Hub, source: str, count: int) -> Preview:
    """Reads no more of the source than it must. Rows that repeat an id are not collapsed."""
    if source not in hub.config.sources:
        raise ConfigError(f"There is no source '{source}'. {choices(source, list(hub.config.sources))}")
    table, corrections = read_source(hub.config, source, hub.work).table, Corrections(hub)
    rows: list[tuple[int, Verdict]] = []
    left_out = pl.Series(dtype=pl.Int64)
    for batch in table.batches:
        given = corrections.applied(source, SourceRows(batch.rows, batch.unreadable_frame))
        conventions = inferred_conventions(
            hub.config, hub.config.sources[source].entity_type, {source: given.rows.lazy()}
        )
        cleanser = RecordCleanser(hub.config, source, Standardizer(hub.config, conventions))
        kept = cleanser.mapping.keeps(given.rows)
        left_out = pl.concat([left_out, given.rows[POSITION].filter(~kept)])
        for row in given.rows.filter(kept).head(count).iter_rows(named=True):
            rows.append((row.pop(POSITION), cleanser.cleanse(row)))
        rows += [(at, Verdict({}, [problem])) for at, problem in given.unreadable[POSITION, PROBLEM].head(count).rows()]
        if len(rows) >= count:
            rows = sorted(rows, key=lambda row: row[0])[:count]
            return Preview(rows, int((left_out < rows[-1][0]).sum()), table.notes)
    return Preview(sorted(rows, key=lambda row: row[0]), len(left_out), table.notes)
