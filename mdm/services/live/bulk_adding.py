"""Adds a mass of new records as one change set of frames. Each entity that takes records gets one transaction."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from operator import attrgetter

import polars as pl

from mdm.match.scoring import probability
from mdm.model.memory import Budget
from mdm.resolve.euids import format_euids
from mdm.services.live.bulk_linking import Linked, link_in_bulk
from mdm.services.live.commands import BaseCommand
from mdm.services.live.frames import Frames
from mdm.services.live.revision import Revision
from mdm.services.live.rules import UNSTORED, Rules
from mdm.services.live.turn import Turn
from mdm.services.locked_values import with_locks
from mdm.store import schema
from mdm.store.change_set import ChangeSet, Rows, commit
from mdm.store.counters import Issued, read_issued
from mdm.store.database import Table
from mdm.store.live_rows import DuplicateRow

LEAST_RECORDS = 1000
_SHARE = 30
"""Reading so many records of the index costs what adding one singly does."""
_PER_STORED, _PER_NEW = 2000, 4000
"""The bytes that each record takes meanwhile."""
_ACTIVE = pl.lit("active")
_REVIEW_EVENTS = pl.Schema({"transaction_id": pl.Int64(), "entity_id": pl.Int64(), "other_id": pl.Int64()})


def suits_bulk(rules: Rules, frames: Frames, count: int, budget: Budget) -> bool:
    """Whether so many new records are added sooner in bulk, and the index fits in memory with them.

    Their entities and reviews are the same either way.
    """
    if count < LEAST_RECORDS or rules.model.model_id == UNSTORED:
        return False
    if rules.stewardship.plugins or rules.stewardship.auto_merge:  # Only single steps call plug-ins and merge entities.
        return False
    most = min(_SHARE * count, (budget.spare(0) - _PER_NEW * count) // _PER_STORED)
    return most > 0 and frames.count_records(None, most) < most


def add_in_bulk(
    turn: Turn, frames: Frames, rules: Rules, new: pl.DataFrame, command: BaseCommand, progress: Callable[[str], None]
) -> int:
    """`new` is a records frame, with `_received_at`, of local ids that the index has never held.

    Gives the number of them that joined an entity.
    """
    progress(f"reading the index, for {new.height:,} new records")
    revision = Revision(turn, rules, "rematch", command)
    revision.heed_generic(new)
    rules, start = revision.rules, read_issued(turn.connection)
    stored = frames.records(rules.model)
    progress(f"matching them with {stored.height:,} records")
    linked = link_in_bulk(rules, stored, new, frames.open_reviews(), frames.judged, start.counters)
    del stored
    progress("writing records, history and keys")
    with ThreadPoolExecutor(1) as beside, turn.backend.using_indexes(turn.connection):
        records, changes = linked.records, ChangeSet(start)
        new = records.tail(new.height)
        entities = new.select(entity_id=pl.col("_entity_id").unique().sort())
        entities = entities.with_columns(transaction_id=_numbers(start, "transaction_id"))
        changes.pending.append(beside.submit(_golden, rules, records, entities, frames.locks))
        _add_identity(changes, rules, linked, new, entities, command)
        commit(turn.connection, turn.backend, changes)
    return new.height - len(changes.added[schema.entities])


def _numbers(start: Issued, key: str) -> pl.Expr:
    return pl.int_range(1, pl.len() + 1, dtype=pl.Int64) + start.last[key]


def _add_identity(
    changes: ChangeSet, rules: Rules, linked: Linked, new: pl.DataFrame, entities: pl.DataFrame, command: BaseCommand
) -> None:
    model, start, added = rules.model, changes.start, changes.added
    same = {"entity_type": pl.lit(model.entity_type), "status": _ACTIVE}
    is_founded = pl.col("entity_id") > start.counters.last_entity
    founded, grown = entities.filter(is_founded), entities.filter(~is_founded)
    added[schema.entities] = founded.with_columns(euid=format_euids(founded["entity_id"], model.config.euid), **same)
    changes.old_golden = grown["entity_id"].to_list()
    records = new.select(
        "system", "local_id", "updated_at",
        record_id="_record_id", entity_id="_entity_id", received_at="_received_at", data=model.payload(), **same,
    ).join(entities, on="entity_id", maintain_order="left")  # fmt: skip
    added[schema.records], added[schema.child_rows] = records, model.child_rows(new)
    added |= model.reference_rows(new, records["transaction_id"])
    added[schema.record_keys] = linked.keys.with_columns(model_id=pl.lit(model.keyed_as, pl.Int16))
    places = records["transaction_id", "entity_id", "record_id"]
    added[schema.assumed_matches] = _matches(rules, linked, places).with_columns(match_id=_numbers(start, "match_id"))
    kinds = {"created": founded, "linked": places, "updated": grown} | _add_reviews(changes, linked.reviews, entities)
    events = pl.concat((rows.with_columns(kind=pl.lit(kind)) for kind, rows in kinds.items()), how="diagonal")
    events = events.sort("transaction_id", maintain_order=True).with_columns(event_id=_numbers(start, "event_id"))
    spans = events.group_by("transaction_id", maintain_order=True)
    transactions = spans.agg(first_event=pl.min("event_id"), last_event=pl.max("event_id"))
    about = {"kind": "put", "actor": command.actor, "reason": command.reason}
    added[schema.events] = events
    added[schema.transactions] = transactions.with_columns(
        pl.lit(text, pl.String).alias(n) for n, text in about.items()
    )


def _matches(rules: Rules, linked: Linked, places: pl.DataFrame) -> pl.DataFrame:
    ids, links = linked.records["_record_id"], linked.matches
    columns = {
        "record_id": ids.gather(links.right),
        "partner_id": ids.gather(links.left),
        "weight": links.weight.astype(float).round(2),
        "probability": probability(links.weight).round(6),
        "rule": pl.Series(rules.rule_names, dtype=pl.String).gather(links.rule.astype(int)),
    }
    matches = pl.DataFrame(columns).join(places, on="record_id").sort("transaction_id", "record_id")
    return matches.with_columns(model_id=pl.lit(rules.model.model_id, pl.Int64), status=_ACTIVE)


def _add_reviews(changes: ChangeSet, rows: list[DuplicateRow], entities: pl.DataFrame) -> dict[str, pl.DataFrame]:
    """Each opens or closes in the later transaction of its two entities. Gives their events, by kind."""
    named = entities.filter(pl.col("entity_id").is_in([n for row in rows for n in (row.entity_a, row.entity_b)]))
    changed_by = dict(named.iter_rows())
    opened, altered = [row for row in rows if not row.duplicate_id], [row for row in rows if row.duplicate_id]
    closed = [row for row in altered if row.ended_by]
    for some, column in ((opened, "transaction_id"), (closed, "ended_by")):
        for row in some:
            setattr(row, column, max(changed_by.get(row.entity_a, 0), changed_by.get(row.entity_b, 0)))
    opened.sort(key=attrgetter("transaction_id", "entity_a", "entity_b"))
    for number, row in enumerate(opened, changes.start.last["duplicate_id"] + 1):
        row.duplicate_id = number
    table = schema.potential_duplicates
    changes.added[table], changes.replaced[table] = [row.values() for row in opened], [row.values() for row in altered]
    events: dict[str, list[tuple[int | None, int, int]]] = {
        "review_closed": [(row.ended_by, row.entity_a, row.entity_b) for row in closed],
        "review_opened": [(row.transaction_id, row.entity_a, row.entity_b) for row in opened],
    }
    return {kind: pl.DataFrame(some, _REVIEW_EVENTS, orient="row") for kind, some in events.items()}


def _golden(rules: Rules, records: pl.DataFrame, entities: pl.DataFrame, locks: pl.DataFrame) -> Mapping[Table, Rows]:
    members = records.join(entities, left_on="_entity_id", right_on="entity_id", how="semi", maintain_order="left")
    golden = with_locks(rules.model, rules.model.golden_rows(members), locks)
    return {schema.golden_records: golden.join(entities, on="entity_id").sort("entity_id")}
