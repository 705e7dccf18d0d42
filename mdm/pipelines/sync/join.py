"""Adding a mass of new records a set at a time, with the rows, history and events that adding them singly leaves.

Each entity that takes records gets one transaction.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import polars as pl

from mdm.pipelines.sync.generic import without_generic
from mdm.pipelines.sync.join_matching import Joined, match_new
from mdm.pipelines.sync.join_reading import read_surroundings
from mdm.pipelines.sync.runs import Run, commit_time
from mdm.pipelines.sync.stored import Stored
from mdm.resolve.euids import format_euids
from mdm.services.live.rules import Rules
from mdm.services.locked_values import with_locks
from mdm.services.snapshot import Snapshot
from mdm.store import schema
from mdm.store.counters import Counters, read_counters, write_counters
from mdm.store.live_queries import read_last
from mdm.store.live_writes import Writes

_ACTIVE = pl.lit("active")
_KEYED_AT_ONCE = 500_000
_PAIR = ["entity_a", "entity_b"]


def join_records(stored: Stored, rules: Rules, run: Run, new: pl.DataFrame, progress: Callable[[str], None]) -> None:
    """`new` is a records frame of local ids that the index has never held. The caller has the counters' lock."""
    progress(f"reading the index, for {new.height:,} new records")
    rules = without_generic(stored, rules, new)
    around, counters = read_surroundings(stored, rules, new), read_counters(stored.connection)
    records = pl.concat([around.records, new.with_columns(_received_at=pl.lit(run.started_at))], how="diagonal")
    progress(f"matching them with {around.records.height:,} records")
    joined, reviews = match_new(rules, records, around), around.reviews
    ids = _numbered(records["_record_id", "_entity_id"], joined, counters)
    records = records.with_columns(ids).filter(pl.col("_transaction_id").is_not_null()).sort("_record_id")
    del around
    _Writer(stored, rules, run, counters, ids, records, progress).write(joined, reviews)


def _numbered(ids: pl.DataFrame, joined: Joined, counters: Counters) -> pl.DataFrame:
    """Every row's record, entity and, if that entity takes a new record, transaction."""
    is_new, entity = pl.col("_record_id").is_null(), pl.col("_entity_id")
    ids = ids.with_columns(label=joined.label, row=pl.row_index()).with_columns(entity.max().over("label"))
    founder = pl.when(entity.is_null()).then(pl.col("row").min().over("label"))
    ids = ids.with_columns(entity.fill_null(founder.rank("dense").cast(pl.Int64) + counters.last_entity))
    return ids.select(
        entity,
        # Numbered by entity, so that an entity's records lie together on disk.
        pl.col("_record_id").fill_null(
            pl.when(is_new).then(entity).rank("ordinal").cast(pl.Int64) + counters.last_record
        ),
        _transaction_id=pl.when(is_new.any().over(entity)).then(entity).rank("dense").cast(pl.Int64)
        + counters.last_transaction,
    )


def _numbers(last: int) -> pl.Expr:
    return pl.int_range(pl.len(), dtype=pl.Int64) + last + 1


@dataclass
class _Writer:
    stored: Stored
    rules: Rules
    run: Run
    counters: Counters
    ids: pl.DataFrame
    records: pl.DataFrame
    """All of those of the entities that change."""
    progress: Callable[[str], None]

    def __post_init__(self) -> None:
        self.new = self.records.filter(pl.col("_record_id") > self.counters.last_record)
        self.entities = (
            self.new.select(entity_id="_entity_id", transaction_id="_transaction_id")
            .unique(maintain_order=True)
            .with_columns(is_new=pl.col("entity_id") > self.counters.last_entity)
        )
        self.last = read_last(self.stored.connection).numbers

    def write(self, joined: Joined, reviews: pl.DataFrame) -> None:
        """The golden records and keys are worked out while the database takes the rest."""
        locks = Snapshot(self.stored.database, self.stored.connection, []).locks
        backend, connection = self.stored.database.backend, self.stored.connection
        with ThreadPoolExecutor(1) as beside, backend.using_indexes(connection), backend.appending(connection):
            golden, keys = beside.submit(self._golden, locks), beside.submit(self._keys)
            self._write_identity(joined, reviews)
            self.progress("writing golden records")
            self.stored.copy_in(schema.golden_records, golden.result())
            self.progress("writing keys")
            self.stored.copy_in(schema.record_keys, keys.result())

    def _write_identity(self, joined: Joined, reviews: pl.DataFrame) -> None:
        model, put = self.rules.model, self.stored.copy_in
        entity_type, founded = pl.lit(model.entity_type), self.entities.filter("is_new")
        opened, rescored, closed = self._reviews(joined.doubts, reviews)
        events = self._events(opened, closed)
        self.progress("writing records and history")
        put(schema.transactions, self._transactions(events))
        euids = format_euids(founded["entity_id"], model.config.euid)
        put(schema.entities, founded.with_columns(euid=euids, entity_type=entity_type, status=_ACTIVE))
        put(
            schema.records,
            self.new.select(
                "system", "local_id", "updated_at",
                record_id="_record_id", entity_id="_entity_id", transaction_id="_transaction_id",
                received_at="_received_at", entity_type=entity_type, status=_ACTIVE, data=model.payload(),
            ),
        )  # fmt: skip
        put(schema.child_rows, model.child_rows(self.new))
        put(schema.events, events)
        put(schema.assumed_matches, self._matches(joined.matches))
        put(schema.potential_duplicates, opened)
        altered = pl.concat([rescored, closed]).select(schema.potential_duplicates.columns.keys()).rows()
        writes = Writes(old_golden=self.entities.filter(~pl.col("is_new"))["entity_id"].to_list())
        writes.replaced[schema.potential_duplicates] = altered
        writes.send(self.stored.connection, self.stored.database.backend)

        steps = {"entity": founded, "record": self.new, "transaction": self.entities, "event": events}
        after = {f"last_{name}": getattr(self.counters, f"last_{name}") + len(own) for name, own in steps.items()}
        write_counters(self.stored.connection, Counters(**after))
        self.run.counts.added += self.new.height
        self.run.counts.matched += self.new.height - founded.height
        self.run.counts.potential_duplicates += opened.height

    def _ends(self, links: pl.DataFrame) -> pl.DataFrame:
        """With the ids of both ends, the older entity's first, and the later of their transactions."""
        a, b = self.ids[links["left"]], self.ids[links["right"]]
        turn = (a["_entity_id"] > b["_entity_id"]) | (
            (a["_entity_id"] == b["_entity_id"]) & (a["_record_id"] > b["_record_id"])
        )
        ends = {
            f"{name}_{side}": other[f"_{name}_id"].zip_with(turn, own[f"_{name}_id"])
            for side, own, other in (("a", a, b), ("b", b, a))
            for name in ("entity", "record")
        }
        return links.drop("left", "right").with_columns(
            **ends,
            transaction_id=pl.max_horizontal(a["_transaction_id"], b["_transaction_id"]),
            model_id=pl.lit(self.rules.model.model_id, pl.Int64),
        )

    def _matches(self, matches: pl.DataFrame) -> pl.DataFrame:
        matches = self._ends(matches).rename({"record_b": "record_id", "record_a": "partner_id"}).sort("record_id")
        return matches.with_columns(match_id=_numbers(self.last[schema.assumed_matches]), status=_ACTIVE)

    def _reviews(self, doubts: pl.DataFrame, reviews: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        """Those to open, those whose score changes, and those that the new records make moot."""
        doubts = self._ends(doubts)
        opened = doubts.join(reviews, on=_PAIR, how="anti").sort("transaction_id", *_PAIR)
        opened = opened.with_columns(
            duplicate_id=_numbers(self.last[schema.potential_duplicates]),
            entity_type=pl.lit(self.rules.entity_type),
            status=pl.lit("open"),
        )
        rescored = reviews.join(doubts, on=_PAIR, how="semi").update(doubts.drop("transaction_id"), on=_PAIR)
        changed_by = (
            pl.col(side).replace_strict(*self.entities["entity_id", "transaction_id"], default=None) for side in _PAIR
        )
        closed = reviews.join(doubts, on=_PAIR, how="anti")
        closed = closed.with_columns(ended_by=pl.max_horizontal(changed_by).cast(pl.Int64), status=pl.lit("moot"))
        return opened, rescored, closed.drop_nulls("ended_by")

    def _events(self, opened: pl.DataFrame, closed: pl.DataFrame) -> pl.DataFrame:
        pair = {"entity_id": "entity_a", "other_id": "entity_b"}
        kinds = {
            "created": self.entities.filter("is_new").drop("is_new"),
            "linked": self.new.select(transaction_id="_transaction_id", entity_id="_entity_id", record_id="_record_id"),
            "updated": self.entities.filter(~pl.col("is_new")).drop("is_new"),
            "review_closed": closed.select(transaction_id="ended_by", **pair),
            "review_opened": opened.select("transaction_id", **pair),
        }
        events = pl.concat((rows.with_columns(kind=pl.lit(kind)) for kind, rows in kinds.items()), how="diagonal")
        events = events.sort("transaction_id", maintain_order=True)
        return events.with_columns(event_id=_numbers(self.counters.last_event))

    def _transactions(self, events: pl.DataFrame) -> pl.DataFrame:
        spans = events.group_by("transaction_id", maintain_order=True)
        return spans.agg(first_event=pl.min("event_id"), last_event=pl.max("event_id")).with_columns(
            kind=pl.lit("put"),
            actor=pl.lit(self.run.actor),
            reason=pl.lit(self.run.reason),
            committed_at=pl.lit(commit_time(self.stored.connection)),
        )

    def _golden(self, locks: pl.DataFrame) -> pl.DataFrame:
        golden = self.rules.model.golden_rows(self.records.drop("_transaction_id"))
        locked = with_locks(self.rules.model, golden, locks)
        return locked.join(self.entities, on="entity_id").sort("entity_id")

    def _keys(self) -> pl.DataFrame:
        """Sorted, so that their index is filled page by page."""
        return pl.concat(map(self.rules.model.key_rows, self.new.iter_slices(_KEYED_AT_ONCE))).sort("key")
