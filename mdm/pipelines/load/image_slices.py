"""One slice of the master image: the rows that follow from some whole entities' records."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.pipelines.load.parts import PartContext, forget
from mdm.resolve.euids import format_euids
from mdm.services.matching.frozen_model import FrozenModel
from mdm.store import schema
from mdm.store.counters import Counters
from mdm.store.database import Table, frame_schema
from mdm.store.rows import select_rows

SLICING = "slicing.json"
KEY_BUCKETS = 16
_KEY_RANGE = 2**64 // KEY_BUCKETS


class Slicing(BaseModel):
    """What an entity type's slices have in common."""

    model_id: int
    entity_type: str
    body: str
    received_at: datetime
    counters: Counters
    """As they stood before its first record."""


def slice_file(part: int) -> str:
    return f"records-{part}.parquet"


def keys_file(bucket: int) -> str:
    return f"keys-{bucket}.parquet"


def make_slice(context: PartContext, part: int) -> None:
    forget()
    slicing = Slicing.model_validate_json(context.file(SLICING).read_bytes())
    model = FrozenModel(slicing.model_id, slicing.entity_type, context.config(), slicing.body)
    records = pl.read_parquet(context.file(slice_file(part)), glob=False).sort("_record_id")
    records = records.with_columns(_received_at=pl.lit(slicing.received_at))
    with ThreadPoolExecutor(1) as beside:
        keys = beside.submit(_write_keys, model, records, context.out)
        for table, rows in _tables(model, records, slicing.counters):
            if rows.height:
                write_rows(table, rows, slicing.counters.last_transaction, context.out / f"{table.name}.parquet")
        keys.result()


def write_rows(table: Table, rows: pl.DataFrame, transaction: int, file: Path) -> None:
    rows = rows.with_columns(transaction_id=pl.lit(transaction, pl.Int64))
    absent, types = (
        (c.name for c in table.columns if c.nullable and c.name not in rows),
        frame_schema(select_rows(table)),
    )
    rows = rows.with_columns(pl.lit(None, types[name]).alias(name) for name in absent)
    rows = rows.select(column.name for column in table.columns if column.name != "committed_at")
    rows.write_parquet(file, compression="lz4", statistics=False)


def _tables(model: FrozenModel, records: pl.DataFrame, last: Counters) -> Iterator[tuple[Table, pl.DataFrame]]:
    same = {"entity_type": pl.lit(model.entity_type), "status": pl.lit("active")}
    ids = {"record_id": "_record_id", "entity_id": "_entity_id"}
    entities = records.select("_euid", entity_id="_entity_id").unique("entity_id", maintain_order=True)
    euid = pl.coalesce("_euid", format_euids(entities["entity_id"], model.config.euid))
    yield schema.entities, entities.with_columns(euid=euid, **same)
    values = {"received_at": pl.col("_received_at"), "data": model.payload()}
    yield schema.records, records.select("system", "local_id", "updated_at", **ids, **same, **values)
    event = pl.col("_record_id") - last.last_record + last.last_event
    yield schema.events, records.select(**ids, event_id=event, kind=pl.lit("linked"))
    yield schema.child_rows, model.child_rows(records)
    yield from model.reference_rows(records, pl.lit(last.last_transaction)).items()
    yield schema.golden_records, model.golden_rows(records)


def _write_keys(model: FrozenModel, records: pl.DataFrame, out: Path) -> None:
    keys = model.key_rows(records).with_columns(bucket=pl.col("key") // _KEY_RANGE + KEY_BUCKETS // 2)
    for (bucket,), rows in keys.partition_by("bucket", as_dict=True, include_key=False).items():
        rows.write_parquet(out / keys_file(bucket), compression="uncompressed", statistics=False)
