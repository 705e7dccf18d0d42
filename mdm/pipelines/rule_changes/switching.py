"""Putting one model in the place of another, with all that follows from it."""

import json

import polars as pl
from sqlalchemy import select

from mdm.pipelines.rule_changes.derived import key_changes
from mdm.pipelines.rule_changes.differences import Difference
from mdm.pipelines.rule_changes.intake import write_digests
from mdm.pipelines.rule_changes.ledger import Span
from mdm.pipelines.rule_changes.past import Since
from mdm.pipelines.rule_changes.reading import Frames, decoded
from mdm.pipelines.rule_changes.reshaping import Reshaping
from mdm.pipelines.rule_changes.session import Session
from mdm.pipelines.rule_changes.target import Target
from mdm.services.live.rules import Rules
from mdm.store import schema

_KEYS_AT_ONCE = 200_000


def switch(
    session: Session, difference: Difference, target: Target, as_of: int, since: Since | None = None,
    undoes: Span | None = None,
) -> None:  # fmt: skip
    """The target's keys and golden records are those of the transaction `as_of`. Its entities may be older: `since`."""
    frames = session.frames(difference.new.entity_type)
    fresh = Since.read(frames, as_of)
    since = since or fresh
    _activate(session, difference)
    if target.keys is not None:
        _write_keys(session, frames, difference, target.keys, fresh)
    if difference.reshaped:
        _write_children(frames, difference)
    if target.digests is not None:
        write_digests(frames, target.digests)
    values = {} if target.values is None else dict(target.values.iter_rows())
    work = Reshaping(session, Rules(session.hub, difference.new), since, undoes, values)
    work.regroup(target)
    stale: set[int] = set()
    if target.reviews is not None:
        work.reconcile(target.reviews)
        stale = work.stale_entities()
    golden = {
        *(() if target.golden is None else target.golden["entity_id"]),
        *(fresh.entities if any(difference.groups) else ()),
    }
    work.refresh(((golden - session.touched) | frames.entities_of(work.values)) - stale, reviews=False)
    work.refresh(stale, reviews=True)
    if target.reviews is not None:
        work.rematch(since.records)
    work.count_reviews()


def _activate(session: Session, difference: Difference) -> None:
    table, new, run = schema.models, difference.new, session.connection.execute
    run(table.update().where(table.c.model_id == difference.old.model_id).values(status="retired"))
    run(table.delete().where(table.c.model_id == new.model_id))
    row = new.row() | {"config": json.loads(new.config.rules()), "status": "active", "transaction_id": session.first}
    run(table.insert().values(row))


def _write_keys(session: Session, frames: Frames, difference: Difference, keys: pl.DataFrame, fresh: Since) -> None:
    if later := fresh.changed | fresh.moved:
        rows = frames.rows(later)
        own = key_changes(difference, decoded(rows, difference.old), decoded(rows, difference.new))
        keys = pl.concat([keys.filter(~pl.col("record_id").is_in(list(later))), own])
    keys = keys.with_columns(model_id=pl.lit(difference.new.keyed_as, pl.Int64)).sort("key")
    backend, dropped = session.database.backend, keys.filter(~pl.col("added")).drop("added")
    session.progress(
        f"{frames.entity_type}: dropping {dropped.height:,} keys, and adding {keys.height - dropped.height:,}"
    )
    with backend.using_indexes(session.connection), backend.appending(session.connection):
        for part in dropped.iter_slices(_KEYS_AT_ONCE):
            backend.drop_keys(session.connection, part.rows())
        frames.stored.copy_in(schema.record_keys, keys.filter("added"))


def _write_children(frames: Frames, difference: Difference) -> None:
    table, records, names = schema.child_rows, schema.records.c, difference.reshaped
    own = select(records.record_id).where(records.entity_type == frames.entity_type)
    frames.connection.execute(table.delete().where(table.c.child.in_(names), table.c.record_id.in_(own)))
    if any(name in difference.new.spec.children for name in names):
        rows = difference.new.child_rows(*frames.records(difference.new))
        frames.stored.copy_in(table, rows.filter(pl.col("child").is_in(names)))
