"""One slice of the master image: the rows that follow from some whole entities' records."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime
from pathlib import Path

import polars as pl
from pydantic import BaseModel

from mdm.pipelines.load.image_keys import save_keys
from mdm.pipelines.load.parts import PartContext, remembered
from mdm.resolve.euids import format_euids
from mdm.services.matching.frozen_model import FrozenModel
from mdm.standardize import Standardizer
from mdm.store import schema
from mdm.store.bulk import batch_rows
from mdm.store.counters import Counters
from mdm.store.database import Table, frame_schema
from mdm.store.rows import select_rows

SLICING = "slicing.json"


class Slicing(BaseModel):
    """What an entity type's slices have in common."""

    model_id: int
    entity_type: str
    body: str
    received_at: datetime
    counters: Counters
    """As they stood before its first record."""


def slice_file(part: int) -> str:
    return f"records-{part}.arrows"


def make_slice(context: PartContext, part: int) -> None:
    slicing = Slicing.model_validate_json(context.file(SLICING).read_bytes())
    model = FrozenModel(slicing.model_id, slicing.entity_type, context.config(), slicing.body)
    standardizer = remembered(context.key, lambda: Standardizer(model.config, model.match_model().conventions))
    records = pl.read_ipc_stream(context.file(slice_file(part))).sort("_record_id")
    records = records.with_columns(_received_at=pl.lit(slicing.received_at))
    with ThreadPoolExecutor(1) as beside:
        keys = beside.submit(lambda: save_keys(model.key_rows(records, standardizer), context.out))
        for table, rows in _tables(model, standardizer, records, slicing.counters):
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
    rows.write_parquet(file, compression="lz4", statistics=False, row_group_size=batch_rows(table))


def _tables(
    model: FrozenModel, standardizer: Standardizer, records: pl.DataFrame, last: Counters
) -> Iterator[tuple[Table, pl.DataFrame]]:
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
    yield schema.golden_records, model.golden_rows(records, standardizer)
