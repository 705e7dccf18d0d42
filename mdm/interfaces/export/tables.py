"""The index, or the image that will become it, as plain tables."""

import json
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import polars as pl

from mdm.model.errors import ConfigError, MdmError
from mdm.model.mistakes import choices
from mdm.model.stages import Stage
from mdm.pipelines.load.image import scan_table
from mdm.pipelines.manifest import Manifest
from mdm.services.hub import Hub
from mdm.services.load_state import stage_folder
from mdm.services.matching.frozen_model import FrozenModel
from mdm.store import schema
from mdm.store.database import Database, Table, frame_schema
from mdm.store.entities import entity_slices
from mdm.store.rows import select_rows

_Read = Callable[[Table, list[str]], pl.DataFrame]

_SLICE_ENTITIES = 50_000
_NAMES = "euid", "system", "local_id"
_SIDES = [f"{name}_{side}" for side in "ab" for name in _NAMES]
_REJECT = pl.Struct(
    {
        "system": pl.String,
        "local_id": pl.String,
        "position": pl.Int64,
        "reasons": pl.List(pl.String),
        "original": pl.String,
    }
)


@dataclass(frozen=True)
class _Tables:
    read: _Read
    entity_types: list[str]

    def rows(self, table: Table, *columns: str, status: str | None = None) -> pl.DataFrame:
        filters: dict[str, Sequence[str | None]] = {"entity_type": self.entity_types, "status": [status]}
        filters = {name: filters[name] for name in filters if name in table.c}
        frame = self.read(table, list(dict.fromkeys([*columns, *filters])))
        return frame.filter(True, *(pl.col(name).is_in(kept) for name, kept in filters.items())).select(columns)

    def entities(self) -> pl.DataFrame:
        return self.rows(schema.entities, "entity_id", "euid", "entity_type", status="active")

    def records(self) -> pl.DataFrame:
        return self.rows(schema.records, "record_id", "entity_id", "system", "local_id", status="active")


def export_frames(
    hub: Hub, what: str, entity_type: str | None = None, origins: bool = False, from_image: bool = False
) -> Generator[pl.DataFrame]:
    """At least one. The index's records and golden records come a slice at a time, all as they stood at one moment."""
    if what == "suspects" and not from_image:
        _update_suspects(hub)
    with _image(hub) if from_image else _index(hub) as (read, slices):
        rows = read(schema.models, ["model_id", "entity_type", "config", "status"]).filter(status="active")
        models = [
            FrozenModel.from_row(row | {"config": json.loads(row["config"]), "body": ""}, hub.folder)
            for row in rows.sort("model_id").iter_rows(named=True)
        ]
        known = list(dict.fromkeys([*hub.config.entity_types, *rows["entity_type"]]))
        if entity_type and entity_type not in known:
            raise ConfigError(f"--entity: there is no entity type '{entity_type}'. {choices(entity_type, known)}")
        # A file of links has records, which are exported as relationships.
        of_links = {model.entity_type for model in models if model.spec.holds_links and what != "rejects"}
        tables = _Tables(read, [entity_type] if entity_type else [name for name in known if name not in of_links])
        wanted = [model for model in models if model.entity_type in tables.entity_types]
        if not models:
            yield _before_the_load(hub, what, tables.entity_types)
        elif what == "golden":
            yield from (_golden(_Tables(part, tables.entity_types), wanted, origins) for part in slices)
        elif what == "records":
            groups = _review_groups(tables)
            yield from (_records(_Tables(part, tables.entity_types), wanted, groups) for part in slices)
        elif what == "groups":
            yield _groups(hub, [model.entity_type for model in wanted], from_image)
        elif what == "rejects":
            yield _bad_file(hub, _rejects(tables))
        else:
            plain = {"xref": _xref, "matches": _matches, "duplicates": _duplicates, "labels": _labels}
            yield (plain | {"suspects": _suspects})[what](tables)


@contextmanager
def _index(hub: Hub) -> Iterator[tuple[_Read, Iterable[_Read]]]:
    """Reads whole tables, and the rows of each slice of entities."""
    with Database(hub.database_url) as database, database.reading() as connection:

        def read(table: Table, columns: list[str], **wanted: range) -> pl.DataFrame:
            return database.frame(connection, select_rows(table, *columns, **wanted))

        yield read, (partial(read, entity_id=ids) for ids in entity_slices(connection, _SLICE_ENTITIES))


@contextmanager
def _image(hub: Hub) -> Iterator[tuple[_Read, Iterable[_Read]]]:
    image = Manifest.find(stage_folder(hub, Stage.IMAGE))
    if image is None:
        raise MdmError("The hub has no master image. Make one with `mdm load --until image`.")

    def read(table: Table, columns: list[str]) -> pl.DataFrame:
        rows = scan_table(image.folder, table)
        return (frame_schema(select_rows(table)).to_frame().lazy() if rows is None else rows).select(columns).collect()

    yield read, [read]


def _before_the_load(hub: Hub, what: str, entity_types: list[str]) -> pl.DataFrame:
    """Rejects are wanted most when they are why nothing was loaded."""
    if what == "rejects":
        from mdm.pipelines.intake.rejects import unloaded_rejects

        if (rejects := unloaded_rejects(hub, entity_types)) is not None:
            return _bad_file(hub, rejects)
        raise MdmError("Nothing has been cleansed yet. Run `mdm cleanse` or `mdm load` first.")
    raise MdmError("The index is empty. Run `mdm load` first, or add --image to read an image left for sign-off.")


def _xref(tables: _Tables) -> pl.DataFrame:
    xref = tables.records().join(tables.entities(), on="entity_id")
    is_shared = xref.select("system", "local_id").is_duplicated().any()  # A company and its contact, of one row.
    return xref.select("system", "local_id", "euid", *["entity_type"] * is_shared).sort(pl.all())


def _golden(tables: _Tables, models: list[FrozenModel], with_origins: bool) -> pl.DataFrame:
    stored = tables.rows(schema.golden_records, "entity_id", "data", *["origins"] * with_origins)
    stored = tables.entities().join(stored, on="entity_id").sort("entity_id")
    frames = []
    for model in models:
        rows = stored.filter(entity_type=model.entity_type)
        frame = _with_values(rows, model.golden_type, "euid", *["entity_type"] * (len(models) > 1))
        frames.append(frame.hstack(_origins(rows, model, tables.records())) if with_origins else frame)
    return pl.concat(frames or [stored.select("euid")], how="diagonal_relaxed")


def _with_values(rows: pl.DataFrame, kind: pl.Struct, *columns: str) -> pl.DataFrame:
    values = rows["data"].str.json_decode(kind).struct.unnest()
    return rows.select(columns).hstack(values.rename({name: f"{name}_field" for name in columns}, strict=False))


def _origins(golden: pl.DataFrame, model: FrozenModel, records: pl.DataFrame) -> pl.DataFrame:
    origins = golden["origins"].str.json_decode(model.origins_type).struct.unnest()
    labels = records.select(pl.concat_str("system", "local_id", separator="/")).to_series()
    label = pl.element().replace_strict(records["record_id"], labels, default=None)
    columns = {}
    for group in model.groups:
        sources = pl.col(group.name).struct["records"].list.eval(label)
        columns[f"{group.name}_from"] = sources if group.is_union else sources.list.first()
        columns[f"{group.name}_rule"] = pl.col(group.name).struct["rule"]
    return origins.select(**columns)


def _records(tables: _Tables, models: list[FrozenModel], groups: pl.DataFrame) -> pl.DataFrame:
    stored = tables.rows(schema.records, "entity_id", "system", "local_id", "updated_at", "data", status="active")
    stored = stored.join(tables.entities(), on="entity_id").join(groups, on="entity_id", how="left")
    stored = stored.sort("entity_id", "system", "local_id")
    columns = "euid", *["entity_type"] * (len(models) > 1), "review_group", "system", "local_id", "updated_at"
    frames = [
        _with_values(stored.filter(entity_type=model.entity_type), model.record_type, *columns) for model in models
    ]
    return pl.concat(frames or [stored.select("euid")], how="diagonal_relaxed")


def _review_groups(tables: _Tables) -> pl.DataFrame:
    """Numbers the sets of entities that open potential duplicates connect."""
    from mdm.resolve.components import components

    pairs = tables.rows(schema.potential_duplicates, "entity_a", "entity_b", status="open")
    entities = pl.concat([pairs["entity_a"], pairs["entity_b"]]).unique().sort()
    a, b = (entities.search_sorted(side).cast(pl.Int32).to_numpy() for side in pairs)
    roots = pl.Series(components(len(entities), a, b)[0])
    return pl.DataFrame({"entity_id": entities, "review_group": roots.rank("dense")})


def _groups(hub: Hub, entity_types: list[str], from_image: bool) -> pl.DataFrame:
    from mdm.stewardship.groupings.lasting import all_lasting_groups

    if from_image:
        raise ConfigError("Groups are worked out from the index, so they take no --image.")
    config = hub.config
    named = [
        (entity_type, name)
        for entity_type in entity_types
        if entity_type in config.entity_types
        for name in config.groupings_of(entity_type)
    ]
    if not named:
        raise ConfigError("There is no address to group by, and mdm.yaml has no `groupings` for these entities.")
    with Database(hub.database_url) as database:
        return pl.concat(
            all_lasting_groups(config, database, entity_type, name).select(pl.lit(name).alias("grouping"), pl.all())
            for entity_type, name in named
        )


def _matches(tables: _Tables) -> pl.DataFrame:
    columns = "match_id", "record_id", "partner_id", "weight", "probability", "rule"
    pairs = tables.rows(schema.assumed_matches, *columns, status="active").sort("weight", "match_id", nulls_last=True)
    pairs = _with_sides(pairs.rename({"record_id": "record_a", "partner_id": "record_b"}), tables)
    return pairs.select(pl.col("euid_a").alias("euid"), *(side for side in _SIDES if "euid" not in side), *columns[3:])


def _with_sides(pairs: pl.DataFrame, tables: _Tables) -> pl.DataFrame:
    records = tables.records().join(tables.entities(), on="entity_id")
    for side in "ab":
        named = records.select(pl.col("record_id").alias(f"record_{side}"), pl.col(_NAMES).name.suffix(f"_{side}"))
        pairs = pairs.join(named, on=f"record_{side}", maintain_order="left")
    return pairs


def _duplicates(tables: _Tables) -> pl.DataFrame:
    columns = "duplicate_id", "record_a", "record_b", "weight", "probability", "reason"
    pairs = tables.rows(schema.potential_duplicates, *columns, status="open")
    pairs = pairs.sort("weight", "duplicate_id", descending=[True, False])
    return _with_sides(pairs, tables).select(*_SIDES, "weight", "probability", "reason")


def _update_suspects(hub: Hub) -> None:
    from mdm.services.live.index import LiveIndex
    from mdm.services.live.suspects import update_suspects

    with LiveIndex(hub) as index:
        for entity_type in hub.config.entity_types:
            while not update_suspects(index, entity_type):
                pass


def _suspects(tables: _Tables) -> pl.DataFrame:
    columns = "entity_id", "record_a", "record_b", "records", "risk", "reason"
    found = tables.rows(schema.suspects, *columns, status="open").sort("risk", "entity_id", descending=[True, False])
    sides = (name for name in _SIDES if "euid" not in name)
    return _with_sides(found, tables).select(pl.col("euid_a").alias("euid"), "records", "reason", *sides)


def _labels(tables: _Tables) -> pl.DataFrame:
    """Each judged record with the first of each other side: enough to train on, and to bind them all again."""
    holding = tables.rows(schema.judgements, "judgement_id", "verdict", "ended_by").filter(pl.col("ended_by").is_null())
    judged = tables.rows(schema.judged_records, "judgement_id", "record_id", "side").join(holding, on="judgement_id")
    judged = judged.join(tables.records(), on="record_id").sort("judgement_id", "record_id")
    firsts = judged.unique(["judgement_id", "side"], keep="first")
    pairs = firsts.join(judged, on="judgement_id", suffix="_b").filter(pl.col("side") != pl.col("side_b"))
    ends = pl.min_horizontal("record_id", "record_id_b"), pl.max_horizontal("record_id", "record_id_b").alias("high")
    pairs = pairs.sort("judgement_id", "record_id", "record_id_b").filter(pl.struct(ends).is_first_distinct())
    names = {"system": "system_a", "local_id": "local_id_a", "verdict": "decision"}
    return pairs.select("system", "local_id", "system_b", "local_id_b", "verdict").rename(names)


def _bad_file(hub: Hub, rejects: pl.DataFrame) -> pl.DataFrame:
    from mdm.pipelines.intake.bad_file import bad_table

    return bad_table(hub, rejects)


def _rejects(tables: _Tables) -> pl.DataFrame:
    rows = tables.rows(schema.rejects, "reject_id", "source", "data").sort("reject_id")
    return rows.select("source", pl.col("data").str.json_decode(_REJECT).struct.unnest())
