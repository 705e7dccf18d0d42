"""What the index holds of one system, and how fresh each record is."""

from dataclasses import dataclass
from datetime import UTC, datetime

import polars as pl

from mdm.services.live.frames import Frames
from mdm.store import schema
from mdm.store.rows import lowest, read_rows, read_value
from mdm.store.sync_runs import sync_runs

LOOKUPS = 25_000
"""How many records are looked up at once, since they come with their values."""
_UNSOURCED = ["apply", "rollback", "backout"]
"""These write a record without any new word from its source."""
_LONG_AGO = datetime(1, 1, 2, tzinfo=UTC)


@dataclass(frozen=True)
class Stored(Frames):
    system: str

    def has_records(self) -> bool:
        """Of any status."""
        return self.holds(self.system, ())

    def look_up(self, local_ids: pl.Series) -> pl.DataFrame:
        """Those that have a record of any status. `as_of` is the time of the newest word on each.

        That is when the API received it, or when the source that a sync read was taken. A sync is newer than the load.
        """
        found, is_old = self.named(self.system, local_ids.to_list()), pl.col("kind") == "load"
        if found["kind"].is_in(_UNSOURCED).any():
            columns = schema.transactions.c
            first = lowest(self.connection, columns.transaction_id)
            loaded = read_value(self.connection, columns.committed_at, transaction_id=first)
            is_old |= pl.col("kind").is_in(_UNSOURCED) & (
                (pl.col("received_at") <= loaded) | (pl.col("status") == "deleted")
            )
        written = pl.when(is_old).then(_LONG_AGO).otherwise("received_at")
        runs = read_rows(self.connection, sync_runs, "started_at", "taken_at")  # A run dates its writes with its start.
        taken = {run["started_at"]: run["taken_at"] for run in runs if run["taken_at"]}
        times = [time.replace(taken) if taken else time for time in (written, pl.col("confirmed_at"))]
        return found.with_columns(as_of=pl.max_horizontal(times))
