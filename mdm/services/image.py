"""The master image: every table of the index, as Parquet."""

import getpass
import shutil
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from datetime import datetime
from itertools import pairwise
from pathlib import Path

import polars as pl
from sqlalchemy import Table, select

from mdm.resolve.euids import format_euids
from mdm.services.frozen_model import FrozenModel
from mdm.store import schema
from mdm.store.counters import Counters
from mdm.store.database import frame_schema

SLICE_RECORDS = 1_000_000
"""Records held in memory at once. A slice holds whole entities."""

_KEY_BUCKETS = 16
_KEY_RANGE = 2**64 // _KEY_BUCKETS
_ACTIVE = pl.lit("active")


def table_folder(image: Path, table: Table) -> Path:
    return image / table.name.removeprefix("mdm_")


def scan_table(image: Path, table: Table) -> pl.LazyFrame | None:
    files = sorted(table_folder(image, table).glob("*.parquet"))
    return pl.scan_parquet(files, glob=False) if files else None


@dataclass
class ImageWriter:
    """Numbers everything on from `counters`, as one transaction."""

    folder: Path
    counters: Counters
    received_at: datetime
    progress: Callable[[str], None]
    rows: dict[Table, int] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self._transaction = self.counters.last_transaction + 1
        self._advance(last_transaction=1)
        row = {"kind": "load", "actor": _actor(), "reason": "Initial load"}
        self._write(schema.transactions, pl.DataFrame([row]))

    def add_rejects(self, entity_type: str, rejects: pl.DataFrame) -> None:
        rows = rejects.select(
            "source",
            reject_id=self._numbers(self.rows.get(schema.rejects, 0)),
            entity_type=pl.lit(entity_type),
            data=pl.struct(pl.exclude("source")).struct.json_encode(),
        )
        self._write(schema.rejects, rows)

    def add_entities(self, model: FrozenModel, records: Path, matched: Path) -> None:
        self._write(schema.models, pl.DataFrame([model.row() | {"status": "active"}]))
        last_entity = self.counters.last_entity
        # Numbered by entity, so that an entity's records lie together on disk.
        members = (
            pl.read_parquet(matched / "membership.parquet", columns=["record", "entity"], glob=False)
            .sort("entity", "record")
            .select(
                _row=pl.col("record").cast(pl.UInt32),
                _entity_id=pl.col("entity") + last_entity,
                _record_id=self._numbers(self.counters.last_record),
            )
        )
        done = 0
        for part in _slices(members):
            source = pl.scan_parquet(records, glob=False).with_row_index("_row")
            rows = source.join(part.lazy(), on="_row").collect(engine="streaming").sort("_record_id")
            rows = rows.drop("_row").with_columns(_received_at=pl.lit(self.received_at))
            with ThreadPoolExecutor(1) as beside:
                keys = beside.submit(self._add_keys, model, rows)
                self._add_slice(model, rows)
                keys.result()
            done += part.height
            self.progress(f"{model.entity_type}: {done:,} of {members.height:,} records")
        self._add_links(model, matched, members.sort("_row")["_record_id"], last_entity)

    def finish(self) -> None:
        """Sorts the keys, a range at a time. Their index then builds several times faster."""
        unsorted = self.folder / "unsorted"
        for bucket in sorted(unsorted.glob("*")):
            keys = pl.concat(pl.read_ipc(file.read_bytes()) for file in sorted(bucket.iterdir()))
            self._write(schema.record_keys, keys.sort("key", maintain_order=True))
        shutil.rmtree(unsorted, ignore_errors=True)

    def _add_keys(self, model: FrozenModel, records: pl.DataFrame) -> None:
        keys = model.key_rows(records).with_columns(bucket=pl.col("key") // _KEY_RANGE + _KEY_BUCKETS // 2)
        for (bucket,), rows in keys.partition_by("bucket", as_dict=True, include_key=False).items():
            folder = self.folder / "unsorted" / f"{bucket:03}"
            folder.mkdir(parents=True, exist_ok=True)
            rows.write_ipc(folder / f"{records['_record_id'][0]:012}.arrow")

    def _add_slice(self, model: FrozenModel, records: pl.DataFrame) -> None:
        entity_type, ids = pl.lit(model.entity_type), {"record_id": "_record_id", "entity_id": "_entity_id"}
        numbers = records["_entity_id"].unique(maintain_order=True)
        entities = pl.DataFrame({"entity_id": numbers, "euid": format_euids(numbers, model.config.euid)})
        self._write(schema.entities, entities.with_columns(entity_type=entity_type, status=_ACTIVE))
        self._write(
            schema.records,
            records.select(
                "system", "local_id", "updated_at", **ids,
                received_at="_received_at", entity_type=entity_type, status=_ACTIVE, data=model.payload(),
            ),
        )  # fmt: skip
        events = records.select(**ids, event_id=self._numbers(self.counters.last_event), kind=pl.lit("linked"))
        self._write(schema.events, events)
        self._write(schema.child_rows, model.child_rows(records))
        self._write(schema.golden_records, model.golden_rows(records))
        self._advance(last_entity=entities.height, last_record=records.height, last_event=records.height)

    def _add_links(self, model: FrozenModel, matched: Path, record_ids: pl.Series, last_entity: int) -> None:
        assumed = pl.read_parquet(matched / "assumed.parquet", glob=False)
        evidence = [
            pl.col("weight", "probability").cast(pl.Float64),
            pl.lit(model.model_id, pl.Int64).alias("model_id"),
        ]
        assumed = assumed.select(
            *evidence,
            pl.col("rule").cast(pl.String),
            record_id=record_ids.gather(assumed["record"]),
            partner_id=record_ids.gather(assumed["partner"]),
            status=_ACTIVE,
        ).sort("record_id", "partner_id")
        first = self.rows.get(schema.assumed_matches, 0)
        self._write(schema.assumed_matches, assumed.with_columns(match_id=self._numbers(first)))

        duplicates = pl.read_parquet(matched / "duplicates.parquet", glob=False)
        duplicates = duplicates.select(
            *evidence,
            pl.col("reason").cast(pl.String),
            pl.col("entity_a", "entity_b").cast(pl.Int64) + last_entity,
            record_a=record_ids.gather(duplicates["record_a"]),
            record_b=record_ids.gather(duplicates["record_b"]),
            duplicate_id=self._numbers(self.rows.get(schema.potential_duplicates, 0)),
            entity_type=pl.lit(model.entity_type),
            status=pl.lit("open"),
        )
        self._write(schema.potential_duplicates, duplicates)

    def _write(self, table: Table, rows: pl.DataFrame) -> None:
        folder, before = table_folder(self.folder, table), self.rows.get(table, 0)
        if rows.is_empty():
            return
        folder.mkdir(mode=0o700, exist_ok=True)
        rows = rows.with_columns(transaction_id=pl.lit(self._transaction, pl.Int64))
        absent = {c.name: c for c in table.columns if c.nullable and c.name not in rows.columns}
        rows = rows.with_columns(
            pl.lit(None, kind).alias(name) for name, kind in frame_schema(select(*absent.values())).items()
        )
        rows = rows.select(column.name for column in table.columns if column.name != "committed_at")
        rows.write_parquet(folder / f"{before:012}.parquet", compression="lz4", statistics=False)
        self.rows[table] = before + rows.height

    def _advance(self, **steps: int) -> None:
        last = {name: getattr(self.counters, name) + step for name, step in steps.items()}
        self.counters = self.counters.model_copy(update=last)

    @staticmethod
    def _numbers(last: int) -> pl.Expr:
        return pl.int_range(pl.len(), dtype=pl.Int64) + last + 1


def _slices(members: pl.DataFrame) -> Iterator[pl.DataFrame]:
    entities = members["_entity_id"]
    starts = entities.search_sorted(entities.gather_every(SLICE_RECORDS), "left").unique(maintain_order=True)
    for start, end in pairwise([*starts, members.height]):
        yield members[start:end]


def _actor() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container may run under a number that has no name.
        return "mdm"
