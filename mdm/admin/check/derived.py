"""Invariants of the tables that follow from the records: each is computed again and compared."""

import json
from collections.abc import Callable, Iterator
from functools import wraps

import polars as pl
from polars.exceptions import ComputeError

from mdm.services.locked_values import with_locks
from mdm.services.matching.references import TABLES, has_references
from mdm.services.snapshot import Snapshot, differing, fault
from mdm.store import schema

Invariant = Callable[[Snapshot], Iterator[str]]


def _if_readable(invariant: Invariant) -> Invariant:
    @wraps(invariant)
    def guarded(index: Snapshot) -> Iterator[str]:
        try:
            yield from invariant(index)
        except (ComputeError, json.JSONDecodeError):
            yield "some stored values are not JSON in the entity type's shape"

    return guarded


@_if_readable
def golden_records(index: Snapshot) -> Iterator[str]:
    table, wrong = schema.golden_records, [pl.Series("entity_id", [], pl.Int64)]
    for model in index.models:
        for low, high, records in index.slices(model):
            stored = index.read(table, "entity_id", "data", "origins", entity_id=range(low, high + 1))
            expected = with_locks(model, model.golden_rows(records), index.locks)
            wrong.append(differing(expected, stored, ["entity_id"], ["data", "origins"])["entity_id"])
    yield from fault(pl.concat(wrong), "entities whose golden record is not what their records give")
    spare = index.read(table, "entity_id").join(index.members, on="entity_id", how="anti")
    yield from fault(spare["entity_id"], "golden records of no record")


@_if_readable
def child_rows(index: Snapshot) -> Iterator[str]:
    key = ["record_id", "child", "position", "subtype"]
    stored = index.read(schema.child_rows, *key, "data")
    models = [model for model in index.models if model.spec.children]
    expected = pl.concat([stored.clear(), *(m.child_rows(records) for m in models for *_, records in index.slices(m))])
    wrong = pl.concat([differing(expected, stored, key, ["data"]), differing(stored, expected, key, [])])
    yield from fault(wrong["record_id"], "records whose child rows are not those in their values")


@_if_readable
def references(index: Snapshot) -> Iterator[str]:
    versions = index.read(schema.records, "record_id", "transaction_id")
    stored = {table: index.read(table).join(versions, on=versions.columns, how="semi") for table in TABLES}
    expected = {table: [rows.clear()] for table, rows in stored.items()}
    for model in (model for model in index.models if has_references(model.config, model.entity_type)):
        for *_, records in index.slices(model):
            written = records.join(versions, left_on="_record_id", right_on="record_id", maintain_order="left")
            for table, rows in model.reference_rows(records, written["transaction_id"]).items():
                expected[table].append(rows)
    for table, rows in stored.items():
        documents = [name for name in rows.columns if name == "attributes"]
        key, right = [name for name in rows.columns if name not in documents], pl.concat(expected[table])
        right, rows = (side.with_columns(pl.col(documents).fill_null("{}")) for side in (right, rows))
        wrong = pl.concat([differing(right, rows, key, documents), differing(rows, right, key, [])])
        yield from fault(wrong["record_id"], f"records whose rows in {table.name} are not what their values give")


@_if_readable
def keys(index: Snapshot) -> Iterator[str]:
    table, wrong = schema.record_keys, [pl.Series("record_id", [], pl.Int64)]
    stored = index.read(table, "key", "record_id", "model_id")
    for model in index.models:
        for *_, records in index.slices(model):
            here = pl.col("record_id").is_in(records["_record_id"].implode()) & (pl.col("model_id") == model.keyed_as)
            both = pl.concat([stored.filter(here), model.key_rows(records).cast(pl.Int64)])
            wrong.append(both.filter(pl.struct("key", "record_id").is_unique())["record_id"])
            stored = stored.filter(~here)
    yield from fault(pl.concat([*wrong, stored["record_id"]]), "records whose keys are not what their values give")
