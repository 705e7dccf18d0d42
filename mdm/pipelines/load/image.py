"""The master image: every table of the index, as Parquet. All numbering is done here, and the slices by any worker."""

import shutil
from contextlib import ExitStack
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from uuid import uuid4

import polars as pl

from mdm.pipelines.load.image_slices import KEY_BUCKETS, SLICING, Slicing, keys_file, make_slice, slice_file, write_rows
from mdm.pipelines.load.inheritance import Inheritance
from mdm.pipelines.load.parts import Job
from mdm.resolve.euids import format_euids
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.self_check import MOST_NAMED
from mdm.services.system_user import system_user
from mdm.store import schema
from mdm.store.counters import Counters
from mdm.store.database import Table

_BATCH_RECORDS = 500_000


def table_folder(image: Path, table: Table) -> Path:
    return image / table.name.removeprefix("mdm_")


def scan_table(image: Path, table: Table) -> pl.LazyFrame | None:
    files = sorted(table_folder(image, table).glob("*.parquet"))
    return pl.scan_parquet(files, glob=False) if files else None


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
        size, taken_over = (
            model.config.operations.slice_size,
            Inheritance.read(matched, self.counters.last_entity, model.config.euid),
        )
        # Numbered by entity, so that an entity's records lie together on disk. A slice holds whole entities.
        members = (
            pl.DataFrame({"_entity_id": taken_over.entities, "_euid": taken_over.euids()})
            .with_row_index("record")
            .sort("_entity_id", "record")
            .with_columns(_record_id=_numbers(self.counters.last_record))
        )
        entities = members["_entity_id"]
        firsts = entities.gather_every(size).unique(maintain_order=True)
        members = members.with_columns(_slice=firsts.search_sorted(entities, "right") - 1).sort("record").drop("record")
        linked, retired = taken_over.mergers(members["_record_id"])
        self._add_events(linked.with_columns(kind=pl.lit("linked")))

        folder = self.folder / f"parts-{uuid4().hex}"
        folder.mkdir(mode=0o700)
        _split(records, members, folder)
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
        self._add_links(model, matched, members["_record_id"], taken_over)
        numbered = taken_over.last_entity - self.counters.last_entity
        self._advance(last_entity=numbered, last_record=members.height, last_event=members.height)
        self.write(
            schema.entities, retired.with_columns(entity_type=pl.lit(model.entity_type), status=pl.lit("retired"))
        )
        self._add_events(retired.select("entity_id", other_id="survivor_id", kind=pl.lit("merged")))
        self._add_suspects(model, matched, members)

    def finish(self) -> None:
        """Gathers the slices, and sorts the keys a range at a time. Their index then builds several times faster."""
        parts = [job.output(part) for job in self.jobs for part in range(job.parts)]
        for table in schema.INDEX_TABLES:
            for file in filter(Path.exists, (part / f"{table.name}.parquet" for part in parts)):
                file.rename(self._next_file(table, pl.scan_parquet(file, glob=False).select(pl.len()).collect().item()))
        for bucket in range(KEY_BUCKETS):
            if files := [file for part in parts if (file := part / keys_file(bucket)).exists()]:
                self.write(schema.record_keys, pl.read_parquet(files, glob=False).sort("key", maintain_order=True))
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
        for table, rows in taken_over.judgements(record_ids, last, model.spec.matching.labels):
            self.write(table, rows)
        kept = taken_over.links(record_ids).with_columns(
            model_id=pl.lit(model.model_id, pl.Int64), status=pl.lit("active")
        )
        self.write(schema.assumed_matches, kept.with_columns(match_id=self._next_ids(schema.assumed_matches)))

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
            status=pl.lit("active"),
        ).sort("record_id", "partner_id")
        self.write(schema.assumed_matches, assumed.with_columns(match_id=self._next_ids(schema.assumed_matches)))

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

    def _add_suspects(self, model: FrozenModel, matched: Path, members: pl.DataFrame) -> None:
        found = pl.read_parquet(matched / "suspects.parquet", glob=False)
        a, b = members[found["record_a"]], members[found["record_b"]]
        model_id = pl.lit(model.model_id, pl.Int64)
        found = found.with_columns(
            entity_id=a["_entity_id"], record_a=a["_record_id"], record_b=b["_record_id"], model_id=model_id,
            euid=a["_euid"].fill_null(format_euids(a["_entity_id"], model.config.euid)), status=pl.lit("open"),
        )  # fmt: skip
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


def _split(records: Path, members: pl.DataFrame, folder: Path) -> None:
    """Deals the records to their slices in one pass. `members` has a row for each, in the same order."""
    from pyarrow.parquet import ParquetWriter

    writers: dict[int, ParquetWriter] = {}
    with ExitStack() as files:
        start = 0
        for batch in pl.scan_parquet(records, glob=False).collect_batches(chunk_size=_BATCH_RECORDS):
            numbered = batch.hstack(members.slice(start, batch.height)).rechunk()
            start += batch.height
            for (part,), rows in numbered.partition_by("_slice", as_dict=True, include_key=False).items():
                table = rows.to_arrow()
                if part not in writers:
                    options = {"compression": "lz4", "use_dictionary": False, "write_statistics": False}
                    writers[part] = files.enter_context(
                        ParquetWriter(folder / slice_file(part), table.schema, **options)
                    )
                writers[part].write_table(table)
