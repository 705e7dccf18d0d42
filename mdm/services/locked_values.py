"""Golden records made in bulk, with the values that stewards have locked put in."""

import json

import polars as pl

from mdm.services.matching.frozen_model import FrozenModel
from mdm.survive.rules import LOCKED


def with_locks(model: FrozenModel, golden: pl.DataFrame, locks: pl.DataFrame) -> pl.DataFrame:
    locked = golden.join(locks, on="entity_id", how="semi")
    rows = {number: (json.loads(data), json.loads(origins)) for number, data, origins in locked.iter_rows()}
    groups = {group.name: group.columns for group in model.groups}
    for lock in locks.filter(pl.col("entity_id").is_in(list(rows))).iter_rows(named=True):
        if lock["field_group"] in groups:
            data, origins = rows[lock["entity_id"]]
            data |= {name: json.loads(lock["data"]).get(name) for name in groups[lock["field_group"]]}
            origins[lock["field_group"]] = {"rule": LOCKED, "records": [lock["record_id"]]}
    changed = pl.DataFrame([(n, *map(json.dumps, row)) for n, row in rows.items()], golden.schema, orient="row")
    return pl.concat([golden.join(locks, on="entity_id", how="anti"), changed])
