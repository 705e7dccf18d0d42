"""Telling which of a source's rows changed, from sixteen bytes that the index keeps for each local id.

A source is compared with what it said last time and not with the index, so a row that it leaves alone never undoes
what the API or another source has written since.
"""

from base64 import b64decode, b64encode

import numpy as np
import polars as pl
from xxhash import xxh3_64_intdigest

from mdm.model.entity_type import EntityType
from mdm.store.database import Connection
from mdm.store.rows import add_rows, delete_rows, read_column, read_rows
from mdm.store.schema import source_digests

SCHEMA = pl.Schema({"id": pl.UInt64(), "digest": pl.UInt64()})
_FORGOTTEN = 0
_PART_ROWS = 200_000
_SPARE_PARTS = 50


def digest_texts(texts: pl.Series) -> pl.Series:
    """XXH3 is a fixed standard, whereas Polars' own hash may change with its version."""
    return pl.Series(np.fromiter(map(xxh3_64_intdigest, texts.cast(pl.Binary).to_list()), np.uint64, len(texts)))


def digest_values(records: pl.DataFrame, entity: EntityType, *others: pl.Expr) -> pl.Series:
    """Covers only the filled values, so that it outlasts a new field or a new order of them."""
    cells = {name: pl.col(name) for name in entity.fields}
    for name, child in entity.children.items():
        rows = _joined({field: pl.element().struct.field(field) for field in child.fields})
        cells[name] = pl.col(name).list.eval(rows).list.join("\x1d").replace("", None)
    return digest_texts(records.select(pl.concat_str(_joined(cells), *others, ignore_nulls=True)).to_series())


def _joined(cells: dict[str, pl.Expr]) -> pl.Expr:
    named = (f"\x1e{name}\x1f" + cell for name, cell in sorted(cells.items()))
    return pl.concat_str(pl.lit(""), *named, ignore_nulls=True)


def digest_records(records: pl.DataFrame, entity: EntityType, *others: pl.Expr) -> pl.Series:
    return digest_values(records, entity, pl.lit("\x1c"), pl.col("updated_at").dt.epoch("us"), *others)


def by_id(rows: pl.DataFrame) -> pl.DataFrame:
    """One digest for each local id. Where rows repeat an id, it covers them all and their order."""
    rows = rows.drop_nulls("local_id").select(*SCHEMA)
    if rows["id"].n_unique() == rows.height:
        return rows
    repeated = rows["id"].is_duplicated()
    groups = rows.filter(repeated).group_by("id").agg(pl.col("digest").cast(pl.String).str.join(" "))
    return pl.concat([rows.filter(~repeated), groups.with_columns(digest=digest_texts(groups["digest"]))])


def forgetting(ids: pl.Series) -> pl.DataFrame:
    return pl.DataFrame({"id": ids}).with_columns(digest=pl.lit(_FORGOTTEN, pl.UInt64))


def digest_parts(source: str, digests: pl.DataFrame, after: int = 0) -> pl.DataFrame:
    """Rows of `source_digests`."""
    parts = digests.select(*SCHEMA).iter_slices(_PART_ROWS)
    texts = [b64encode(part.to_numpy(order="c").astype("<u8").tobytes()).decode() for part in parts]
    return pl.DataFrame({"digests": texts}, {"digests": pl.String}).select(
        source=pl.lit(source), part=pl.int_range(pl.len(), dtype=pl.Int64) + after + 1, digests="digests"
    )


def read_digests(connection: Connection, source: str) -> pl.DataFrame:
    texts = (row["digests"] for row in read_rows(connection, source_digests, "digests", source=source))
    parts = [np.frombuffer(b64decode(text), "<u8").reshape(-1, 2) for text in texts]
    known = pl.concat([SCHEMA.to_frame(), *(pl.DataFrame(part, SCHEMA, orient="row") for part in parts)])
    return (known.unique("id", keep="last") if len(parts) > 1 else known).filter(pl.col("digest") != _FORGOTTEN)


def add_digests(connection: Connection, source: str, digests: pl.DataFrame) -> None:
    """Appends, so that a small sync writes little. Now and then the parts are folded together."""
    if digests.is_empty():
        return
    last = max(read_column(connection, source_digests.c.part, source=source), default=0)
    add_rows(connection, source_digests, *digest_parts(source, digests, last).to_dicts())
    if last % _SPARE_PARTS == _SPARE_PARTS - 1 or (last and digests.height > _PART_ROWS // 2):
        known = read_digests(connection, source)
        delete_rows(connection, source_digests, source=source)
        add_rows(connection, source_digests, *digest_parts(source, known).to_dicts())
