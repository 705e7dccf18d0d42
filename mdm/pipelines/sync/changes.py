"""The rows of a reading that differ from the last, cleansed by the index's rules."""

from dataclasses import dataclass

import polars as pl

from mdm.model.errors import InputError
from mdm.pipelines.intake.extract import scan_rows
from mdm.pipelines.intake.statements import Statement, read_statements
from mdm.pipelines.sync.digests import by_id, forgetting
from mdm.pipelines.sync.reading import SourceRead
from mdm.services.matching.sliced import SlicedTable
from mdm.standardize import Standardizer


@dataclass(frozen=True)
class Changes:
    records: SlicedTable
    rejects: pl.DataFrame
    collapsed: int
    digests: pl.DataFrame
    """What to remember of them."""
    local_ids: pl.Series
    """Of every row that the rules judged, good or bad."""
    warnings: dict[str, int]
    statements: list[Statement]
    """All that the reading has, old or new."""


def find_changes(
    reading: SourceRead, known: pl.DataFrame, rejected: pl.Series, standardizer: Standardizer | None
) -> Changes:
    """The local ids in `rejected` are tried again, since what was wrong may lie outside their mapped values.

    With no standardizer, the rules read dates and addresses by what these rows suggest.
    """
    config, source, rows = reading.hub.config, reading.source, reading.rows
    settings, now = config.sources[source], by_id(rows.digests)
    digests = now.join(known, on=["id", "digest"], how="anti")
    is_changed = pl.col("id").is_in(digests["id"].implode())
    is_judged = is_changed | pl.col("local_id").is_in(rejected.implode()).fill_null(True)
    cleansed = rows.cleansed(is_judged, standardizer)

    counts, limit = cleansed.counts[source], config.entity_types[settings.entity_type].cleansing.max_reject_rate
    if counts.rejected > limit * (read := rows.digests.height + rows.unreadable.height):
        raise InputError(
            f"Source '{source}' has {counts.rejected:,} of its {read:,} rows rejected, which is over "
            f"max_reject_rate ({limit:.1%}). The commonest reason: {next(iter(counts.reasons))}. "
            "Run `mdm cleanse` for a report, then mend the source."
        )
    rejects = cleansed.rejects.whole
    # A good row that only shares its id with an old reject is no news.
    as_before = rows.digests.filter(~is_changed).join(rejects, on="local_id", how="semi")
    good = cleansed.records.select(["local_id"]).whole["local_id"]
    records = cleansed.records.filter(~good.is_in(as_before["local_id"].implode()))
    if settings.sync.mode == "snapshot":  # A row that comes back is news, whatever it says.
        digests = pl.concat([digests, forgetting(known.join(now, on="id", how="anti")["id"])])
    judged = rows.digests.filter(is_judged)["local_id"].drop_nulls()
    statements = read_statements(config, {source: scan_rows(rows.path)})
    return Changes(records, rejects, counts.collapsed, digests, judged, counts.warnings, statements)
