"""Putting one model in the place of another, with all that follows from it."""

from collections.abc import Iterator

import polars as pl

from mdm.pipelines.rule_changes.derived import key_changes
from mdm.pipelines.rule_changes.differences import Difference
from mdm.pipelines.rule_changes.intake import write_digests
from mdm.pipelines.rule_changes.ledger import Span
from mdm.pipelines.rule_changes.past import Since
from mdm.pipelines.rule_changes.reconciling import reconcile
from mdm.pipelines.rule_changes.session import Session
from mdm.pipelines.rule_changes.target import Target
from mdm.pipelines.sync.stored import LOOKUPS
from mdm.services.live.frames import Frames, decoded
from mdm.services.matching.references import TABLES
from mdm.services.matching.sliced import SlicedTable
from mdm.store import schema
from mdm.store.models import activate_model

_KEYS_AT_ONCE = 2_000_000


def switch(
    session: Session, difference: Difference, target: Target, as_of: int, since: Since | None = None,
    undoes: Span | None = None,
) -> None:  # fmt: skip
    """The target's keys and golden records are those of the transaction `as_of`. Its entities may be older: `since`."""
    frames = session.frames(difference.new.entity_type)
    fresh = Since.read(frames, as_of)
    since = since or fresh
    activate_model(session.connection, difference.new.row(), session.first)
    if target.keys is not None:
        _write_keys(session, frames, difference, target.keys, fresh)
    if difference.reshaped:
        _write_children(frames, difference)
    if difference.refers_otherwise:
        _write_references(frames, difference)
    if target.digests is not None:
        write_digests(frames, target.digests)
    revision = session.revision(difference.new)
    revision.new_values = {} if target.values is None else dict(target.values.iter_rows())
    if undoes:
        revision.take_back(*undoes)
    unsettled, stale = revision.regroup(target.groups(), since), set[int]()
    if target.reviews is not None:
        stale = since.entities | frames.entities_of(since.records | unsettled)  # They are not as the target saw them.
        reconcile(revision, frames, target.reviews, since, stale, undoes[0] if undoes else 0)
    golden = {
        *(() if target.golden is None else target.golden["entity_id"]),
        *(fresh.entities if any(difference.groups) else ()),
    }
    revision.refresh(((golden - revision.rewritten) | frames.entities_of(revision.new_values)) - stale, reviews=False)
    revision.refresh(stale)
    if target.reviews is not None:
        revision.rematch(frames.places(since.records | unsettled)["record_id"].to_list(), merging=True)


def _write_keys(session: Session, frames: Frames, difference: Difference, keys: SlicedTable, fresh: Since) -> None:
    """The records that have been written since the plan get theirs anew."""
    later = sorted(fresh.changed | fresh.moved)
    keys = keys.filter(pl.concat(~some["record_id"].is_in(later) for some in keys.select(["record_id"])))
    for start in range(0, len(later), LOOKUPS):
        rows = frames.rows(later[start : start + LOOKUPS])
        keys.add(key_changes(difference, decoded(rows, difference.old), decoded(rows, difference.new)))
    added = sum(int(some["added"].sum()) for some in keys.select(["added"]))
    session.progress(f"{frames.entity_type}: dropping {len(keys) - added:,} keys, and adding {added:,}")

    def rows_where(condition: pl.Expr) -> Iterator[pl.DataFrame]:
        model_id = pl.lit(difference.new.keyed_as, pl.Int64)
        for some in keys.regrouped(_KEYS_AT_ONCE):
            yield some.filter(condition).select("key", "record_id", model_id=model_id).sort("key")

    frames.replace_keys(rows_where(~pl.col("added")), rows_where(pl.col("added")))


def _write_children(frames: Frames, difference: Difference) -> None:
    names, model = difference.reshaped, difference.new
    frames.drop_child_rows(names)
    for rows in frames.slices("active") if any(name in model.spec.children for name in names) else ():
        frames.add(schema.child_rows, model.child_rows(decoded(rows, model)).filter(pl.col("child").is_in(names)))


def _write_references(frames: Frames, difference: Difference) -> None:
    model, versions = difference.new, frames.versions().select(pl.all().name.prefix("_"))
    for table in TABLES:
        frames.drop_derived(table)
    for rows in frames.slices("active"):
        records = decoded(rows, model).join(versions, on="_record_id")
        for table, derived in model.reference_rows(records, pl.col("_transaction_id")).items():
            frames.add(table, derived)
