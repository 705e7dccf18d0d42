"""The master image: every table of the index, as Parquet. All numbering is done here, and the slices by any worker."""

import gc
import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
import polars as pl

from mdm.match.arrays import inverse, order_by
from mdm.match.shelf import rows_by_bucket
from mdm.model.memory import give_back
from mdm.pipelines.load.image_keys import sorted_keys
from mdm.pipelines.load.image_slices import SLICING, Slicing, make_slice, slice_file, write_rows
from mdm.pipelines.load.inheritance import Inheritance
from mdm.pipelines.load.parts import Job, forget
from mdm.resolve.euids import format_euids
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.self_check import MOST_NAMED
from mdm.services.matching.sliced import working_per_row
from mdm.services.system_user import system_user
from mdm.store import schema
from mdm.store.counters import Counters
from mdm.store.database import Table

_TIMES_A_MATCH = 3
"""Making golden records, keys and JSON takes so many times the memory of matching the same records."""
_LINKS_AT_ONCE = 200_000


def table_folder(image: Path, table: Table) -> Path:
    return image / table.name.removeprefix("mdm_")


def scan_table(image: Path, table: Table) -> pl.LazyFrame | None:
    return pl.scan_parquet(files, glob=False) if (files := _files(image, table)) else None


def scan_parts(image: Path, table: Table) -> list[pl.LazyFrame]:
    return [pl.scan_parquet(file, glob=False) for file in _files(image, table)]


def _files(image: Path, table: Table) -> list[Path]:
    return sorted(table_folder(image, table).glob("*.parquet"))


@dataclass
class ImageWriter:
    """Numbers everything on from `counters`, as one transaction. Call `finish` once its `jobs` are done."""

    folder: Path
    counters: Counters
    received_at: datetime
    rows: dict[str, int] = field(default_factory=dict)
    """By table."""
    jobs: list[Job] = field(default_factory=list)
    named: dict[str, list[tuple[str, str]]] = field(default_factory=dict)
    """By entity type, the riskiest suspects' EUIDs and reasons."""

    def begin(self) -> None:
        self._advance(last_transaction=1)
        self.write(
            schema.transactions, pl.DataFrame([{"kind": "load", "actor": system_user(), "reason": "Initial load"}])
        )

    def add_rejects(self, entity_type: str, rejects: pl.DataFrame) -> None:
        rows = rejects.select(
            "source",
            reject_id=self._next_ids(schema.rejects),
            entity_type=pl.lit(entity_type),
            data=pl.struct(pl.exclude("source")).struct.json_encode(),
        )
        self.write(schema.rejects, rows)

    def add_entities(self, model: FrozenModel, records: Path, matched: Path) -> None:
        self.write(schema.models, pl.DataFrame([model.row() | {"status": "active"}]).drop("key_set"))
        taken_over = Inheritance.read(matched, self.counters.last_entity, model.config.euid)
        count = len(taken_over.entities)
        each = _TIMES_A_MATCH * working_per_row(pl.scan_parquet(records, glob=False), count)
        size = model.config.operations.slice_size(each, count)
        record_ids, firsts = _numbered(taken_over.entities, self.counters.last_record, size)
        linked, retired = taken_over.mergers(record_ids)
        self._add_events(linked.with_columns(kind=pl.lit("linked")))

        folder = self.folder / f"parts-{uuid4().hex}"
        folder.mkdir(mode=0o700)
        give_back()
        _split(records, size, taken_over, record_ids, firsts, folder)
        give_back()
        slicing = Slicing(
            model_id=model.model_id,
            entity_type=model.entity_type,
            body=model.body,
            received_at=self.received_at,
            counters=self.counters,
        )
        (folder / SLICING).write_text(slicing.model_dump_json(), "utf-8")
        inputs = (SLICING, *map(slice_file, range(len(firsts))))
        self.jobs.append(
            Job("image", folder, make_slice, len(firsts), inputs, model.config.rules(), model.config.folder)
        )
        self._add_links(model, matched, record_ids, taken_over)
        numbered = taken_over.last_entity - self.counters.last_entity
        self._advance(last_entity=numbered, last_record=len(record_ids), last_event=len(record_ids))
        self.write(
            schema.entities, retired.with_columns(entity_type=pl.lit(model.entity_type), status=pl.lit("retired"))
        )
        self._add_events(retired.select("entity_id", other_id="survivor_id", kind=pl.lit("merged")))
        self._add_suspects(model, matched, record_ids, taken_over)

    def finish(self) -> None:
        """Gathers the slices, and sorts the keys a range at a time. Their index then builds several times faster."""
        forget()
        gc.collect()  # The standardizer's caches are in cycles.
        parts = [job.output(part) for job in self.jobs for part in range(job.parts)]
        for table in schema.INDEX_TABLES:
            for file in filter(Path.exists, (part / f"{table.name}.parquet" for part in parts)):
                file.rename(self._next_file(table, pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()))
        for keys in sorted_keys(parts):
            self.write(schema.record_keys, keys)
        for job in self.jobs:
            shutil.rmtree(job.folder)

    def write(self, table: Table, rows: pl.DataFrame) -> None:
        if rows.height:
            write_rows(table, rows, self.counters.last_transaction, self._next_file(table, rows.height))

    def _add_events(self, events: pl.DataFrame) -> None:
        self.write(schema.events, events.with_columns(event_id=_numbers(self.counters.last_event)))
        self._advance(last_event=events.height)

    def _add_links(self, model: FrozenModel, matched: Path, record_ids: pl.Series, taken_over: Inheritance) -> None:
        last = self.rows.get(schema.judgements.name, 0)
        for table, rows in taken_over.judgements(record_ids, last):
            self.write(table, rows)
        kept = taken_over.links(record_ids).with_columns(
            model_id=pl.lit(model.model_id, pl.Int64), status=pl.lit("active")
        )
        self.write(schema.assumed_matches, kept.with_columns(match_id=self._next_ids(schema.assumed_matches)))

        evidence = [
            pl.col("weight", "probability").cast(pl.Float64),
            pl.lit(model.model_id, pl.Int64).alias("model_id"),
        ]
        assumed = pl.read_parquet(matched / "assumed.parquet", glob=False)
        ends = pl.DataFrame({f"{name}_id": record_ids.gather(assumed[name]) for name in ("record", "partner")})
        order = ends.select(pl.arg_sort_by(ends.columns)).to_series()
        for start in range(0, len(order), _LINKS_AT_ONCE):
            chosen = order.slice(start, _LINKS_AT_ONCE)
            links = assumed[chosen].select(
                *evidence,
                pl.col("rule").cast(pl.String),
                *ends[chosen],
                match_id=self._next_ids(schema.assumed_matches),
                status=pl.lit("active"),
            )
            self.write(schema.assumed_matches, links)

        duplicates = pl.read_parquet(matched / "duplicates.parquet", glob=False)
        # Old EUIDs are numbered out of the matcher's order.
        a, b = (taken_over.entities.gather(duplicates[name]) for name in ("record_a", "record_b"))
        first, second = (record_ids.gather(duplicates[name]) for name in ("record_a", "record_b"))
        duplicates = duplicates.select(
            *evidence,
            pl.col("reason").cast(pl.String),
            entity_a=a.zip_with(a < b, b),
            entity_b=b.zip_with(a < b, a),
            record_a=first.zip_with(a < b, second),
            record_b=second.zip_with(a < b, first),
            duplicate_id=self._next_ids(schema.potential_duplicates),
            entity_type=pl.lit(model.entity_type),
            status=pl.lit("open"),
        )
        self.write(schema.potential_duplicates, duplicates)

    def _add_suspects(self, model: FrozenModel, matched: Path, record_ids: pl.Series, taken_over: Inheritance) -> None:
        found = pl.read_parquet(matched / "suspects.parquet", glob=False)
        entities = taken_over.entities.gather(found["record_a"])
        model_id = pl.lit(model.model_id, pl.Int64)
        found = found.with_columns(
            **{name: record_ids.gather(found[name]) for name in ("record_a", "record_b")},
            entity_id=entities,
            euid=taken_over.euids(entities).fill_null(format_euids(entities, model.config.euid)),
            model_id=model_id,
            status=pl.lit("open"),
        )
        self.write(schema.suspects, found)
        mark = pl.DataFrame({"entity_type": [model.entity_type], "last_event": [self.counters.last_event]})
        self.write(schema.suspect_marks, mark.with_columns(model_id=model_id))
        self.named[model.entity_type] = found.select("euid", "reason").head(MOST_NAMED).rows()

    def _next_file(self, table: Table, rows: int) -> Path:
        folder, before = table_folder(self.folder, table), self.rows.get(table.name, 0)
        folder.mkdir(mode=0o700, exist_ok=True)
        self.rows[table.name] = before + rows
        return folder / f"{before:012}.parquet"

    def _next_ids(self, table: Table) -> pl.Expr:
        return _numbers(self.rows.get(table.name, 0))

    def _advance(self, **steps: int) -> None:
        last = {name: getattr(self.counters, name) + step for name, step in steps.items()}
        self.counters = self.counters.model_copy(update=last)


def _numbers(last: int) -> pl.Expr:
    return pl.int_range(pl.len(), dtype=pl.Int64) + last + 1


def _numbered(entities: pl.Series, last_record: int, size: int) -> tuple[pl.Series, pl.Series]:
    """Each record's id, by row, and each slice's first entity. An entity's records lie together, and in one slice."""
    order = order_by((entities - entities.min()).to_numpy())
    record_ids = np.add(inverse(order), last_record + 1, dtype=np.int64)
    return pl.Series(record_ids), entities.gather(order[::size]).unique(maintain_order=True)


def _split(
    records: Path, size: int, taken_over: Inheritance, record_ids: pl.Series, firsts: pl.Series, folder: Path
) -> None:
    """Deals the records to their slices in one pass. Unlike Parquet, a stream keeps nothing of each piece in memory."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    with ExitStack() as files:
        source, start, writers = files.enter_context(ParquetFile(records, pre_buffer=False)), 0, list[Any]()
        for batch in source.iter_batches(size, use_threads=False):
            entities, ids = (column.slice(start, len(batch)) for column in (taken_over.entities, record_ids))
            start += len(batch)
            for name, column in {
                "_entity_id": entities,
                "_euid": taken_over.euids(entities),
                "_record_id": ids,
            }.items():
                batch = batch.append_column(name, column.rechunk().to_arrow())
            writers = writers or [
                files.enter_context(pa.ipc.new_stream(str(folder / slice_file(part)), batch.schema))
                for part in range(len(firsts))
            ]
            slices = firsts.search_sorted(entities, "right").to_numpy() - 1
            for writer, rows in zip(writers, rows_by_bucket(slices, len(firsts)), strict=True):
                writer.write_batch(batch[rows] if isinstance(rows, slice) else batch.take(rows))
