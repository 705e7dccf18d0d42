"""Invariants of the tables that follow from the records: each is computed again and compared."""

import json
from collections.abc import Callable, Iterator
from functools import wraps
from itertools import pairwise, starmap

import numpy as np
import polars as pl
from polars.exceptions import ComputeError

from mdm.match.arrays import Digests
from mdm.services.locked_values import with_locks
from mdm.services.matching.references import TABLES, has_references
from mdm.services.snapshot import Snapshot, differing, fault
from mdm.store import schema
from mdm.store.rows import highest

_ALL_KEYS = range(1 - 2**63, 2**63)
_KEYS_PER_RECORD = 20
_ONE_KEY_IN = 1000
"""Is sampled, to find ranges that hold equally many."""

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
        for entity_ids, records in index.slices(model):
            stored = index.read(table, "entity_id", "data", "origins", entity_id=entity_ids)
            expected = with_locks(model, model.golden_rows(records), index.locks)
            wrong.append(differing(expected, stored, ["entity_id"], ["data", "origins"])["entity_id"])
    yield from fault(pl.concat(wrong), "entities whose golden record is not what their records give")
    spare = index.read(table, "entity_id").join(index.members, on="entity_id", how="anti")
    yield from fault(spare["entity_id"], "golden records of no record")


@_if_readable
def child_rows(index: Snapshot) -> Iterator[str]:
    table, key = schema.child_rows, ["record_id", "child", "position", "subtype"]
    models = [model for model in index.models if model.spec.children]
    holders = index.members.filter(pl.col("entity_type").is_in([model.entity_type for model in models]))
    wrong = [index.read(table, "record_id").join(holders, on="record_id", how="anti")["record_id"]]
    for model in models:
        for record_ids, records in index.slices(model, by="record_id"):
            stored = index.read(table, *key, "data", record_id=record_ids)
            stored = stored.filter(pl.col("record_id").is_in(records["_record_id"].implode()))
            wrong.append(_unlike(model.child_rows(records), stored, key, ["data"]))
    yield from fault(pl.concat(wrong), "records whose child rows are not those in their values")


@_if_readable
def references(index: Snapshot) -> Iterator[str]:
    versions = index.read(schema.records, "record_id", "transaction_id")
    models = [model for model in index.models if has_references(model.config, model.entity_type)]
    holders = index.members.filter(pl.col("entity_type").is_in([model.entity_type for model in models]))
    others = versions.join(holders, on="record_id", how="anti")
    wrong = {
        table: [index.read(table, *versions.columns).join(others, on=versions.columns)["record_id"]] for table in TABLES
    }
    for model in models:
        for record_ids, records in index.slices(model, by="record_id"):
            written = records.select(record_id="_record_id").join(versions, on="record_id", maintain_order="left")
            expected = model.reference_rows(records, written["transaction_id"])
            for table in TABLES:
                stored = index.read(table, record_id=record_ids).join(written, on=versions.columns, how="semi")
                documents = [name for name in stored.columns if name == "attributes"]
                key = [name for name in stored.columns if name not in documents]
                sides = expected.get(table, stored.clear()), stored
                right, stored = (side.with_columns(pl.col(documents).fill_null("{}")) for side in sides)
                wrong[table].append(_unlike(right, stored, key, documents))
    for table, ids in wrong.items():
        yield from fault(pl.concat(ids), f"records whose rows in {table.name} are not what their values give")


def _unlike(expected: pl.DataFrame, stored: pl.DataFrame, key: list[str], documents: list[str]) -> pl.Series:
    """The records with a row that is missing, different or spare."""
    return pl.concat([differing(expected, stored, key, documents), differing(stored, expected, key, [])])["record_id"]


@_if_readable
def keys(index: Snapshot) -> Iterator[str]:
    """Keys are made in order of record and stored in order of key, so each side adds up a checksum for each record."""
    balance = np.zeros(highest(index.connection, schema.records.c.record_id) + 1, np.uint64)
    samples, wrong = [pl.Series("key", [_ALL_KEYS.start])], list[pl.Series]()
    for model in index.models:
        for _, records in index.slices(model):
            expected = model.key_rows(records)
            np.add.at(balance, expected["record_id"].to_numpy(), _digests(expected))
            samples.append(expected["key"].sample(expected.height // _ONE_KEY_IN, seed=0))
    lows = pl.concat(samples).sort().gather_every(_KEYS_PER_RECORD * index.room // _ONE_KEY_IN).unique().sort()
    for span in starmap(range, pairwise([*lows, _ALL_KEYS.stop])):
        stored = index.read(schema.record_keys, "key", "record_id", "model_id", key=span)
        is_known = stored["record_id"].is_between(0, len(balance), closed="left")
        wrong.append(stored["record_id"].filter(~is_known))
        stored = stored.filter(is_known)
        np.subtract.at(balance, stored["record_id"].to_numpy(), _digests(stored))
    unbalanced = pl.Series("record_id", np.flatnonzero(balance))
    yield from fault(pl.concat([unbalanced, *wrong]), "records whose keys are not what their values give")


def _digests(keys: pl.DataFrame) -> Digests:
    return keys.select(pl.col("key", "model_id").cast(pl.Int64)).hash_rows().to_numpy()
