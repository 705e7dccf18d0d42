"""What a load takes over from an older index: its EUIDs, and its stewards' judgements."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from mdm.connectors.output import write_table
from mdm.match.arrays import Ints, inverse
from mdm.model.config import HubConfig
from mdm.model.errors import InputError
from mdm.model.euid import EuidFormat
from mdm.model.rows import POSITION
from mdm.resolve.euids import format_euids
from mdm.resolve.resolver import bound_together
from mdm.services.matching.bulk import BulkMatch
from mdm.services.matching.labels import PAIR, JudgedPairs
from mdm.services.named_columns import read_columns
from mdm.store import schema
from mdm.store.database import Table

KEPT = "kept from the older index"
_EUIDS, _JUDGED = "euids.parquet", "judged.parquet"
_NAME = ["system", "local_id"]
_LINES_SHOWN = 10


def bring_over(match: BulkMatch, config: HubConfig, entity_type: str, out: Path) -> Ints | None:
    """Leaves the old EUIDs and the judgements in `out`, by row. Gives the resolver the records that stay together."""
    labels, order = match.labels, match.order
    write_table(
        pl.DataFrame({"a": order.take(labels.left), "b": order.take(labels.right), "same": labels.same}), out / _JUDGED
    )
    entity = config.entity_types[entity_type]
    entities = _old_entities(match, config.folder / entity.stewardship.euids, out) if entity.stewardship.euids else None
    if entity.matching.labels:
        _refuse_contradictions(match, entities, config.folder / entity.matching.labels)
    return entities


def _refuse_contradictions(match: BulkMatch, entities: Ints | None, path: Path) -> None:
    labels = match.labels
    bound = bound_together(len(match.order), labels, entities)
    joined = ~labels.same & (bound.take(labels.left) == bound.take(labels.right))
    if not joined.any():
        return
    a, b = (match.names.at(match.order.take(side[joined])) for side in (labels.left, labels.right))
    pairs = [pl.DataFrame(dict(zip(PAIR, (*x, *y), strict=True))) for x, y in ((a, b), (b, a))]
    rows = JudgedPairs.read(path).rows.filter(~pl.col("same"))
    lines = rows.join(pl.concat(pairs), on=PAIR, how="semi")[POSITION].sort()
    shown = ", ".join(map(str, lines.head(_LINES_SHOWN))) + (", ..." if len(lines) > _LINES_SHOWN else "")
    raise InputError(
        f"{path}, line{'s' * (len(lines) > 1)} {shown}: judged different, but other judgements or one old EUID join "
        "the two records. Remove one or the other."
    )


def _old_entities(match: BulkMatch, path: Path, out: Path) -> Ints:
    # A record that was not loaded keeps its row, with no number, so that its EUID is still never issued.
    rows = read_euids(path).join(match.ids.with_row_index("record"), on=_NAME, how="left")
    if rows.height and rows["record"].null_count() == rows.height:
        raise InputError(f"{path}: none of its systems and local ids names a record that was read.")
    write_table(rows.select("record", "euid"), out / _EUIDS)
    rows = rows.drop_nulls("record").with_columns(first=pl.col("record").min().over("euid"))
    entities, number = np.arange(len(match.order)), inverse(match.order)
    entities[number.take(rows["record"].to_numpy())] = number.take(rows["first"].to_numpy())
    return entities


def read_euids(path: Path) -> pl.DataFrame:
    rows = read_columns(path, (*_NAME, "euid")).drop_nulls("euid").unique([*_NAME, "euid"], keep="first").sort(POSITION)
    problems = {
        "this record has two EUIDs": ~pl.struct(_NAME).is_first_distinct(),
        "an EUID may have at most 64 letters, digits and signs among _ . : -": ~pl.col("euid").str.contains(
            r"^[A-Za-z0-9_.:-]{1,64}$"
        ),
    }
    for problem, failing in problems.items():
        for position in rows.filter(failing)[POSITION]:
            raise InputError(f"{path}, line {position}: {problem}.")
    return rows


def highest_number(euids: pl.Series, form: EuidFormat) -> int:
    """The highest entity number that this hub would write as one of these EUIDs."""
    well_formed = euids.filter(euids.str.contains(f"^{form.prefix}[0-9]{{{form.length}}}$"))
    numbers = well_formed.str.strip_prefix(form.prefix).cast(pl.Int64) // (10 if form.check_digit == "luhn" else 1)
    return max(numbers.filter(format_euids(numbers, form) == well_formed).to_list(), default=0)


@dataclass(frozen=True)
class Inheritance:
    entities: pl.Series
    """Each record's entity id, by row."""
    old: pl.DataFrame
    """`record`, `euid` and `old_id`, for each record that had an EUID, in order of `old_id`."""
    judged: pl.DataFrame
    last_entity: int

    @classmethod
    def read(cls, matched: Path, last_entity: int, form: EuidFormat) -> "Inheritance":
        """Old EUIDs are numbered first, in their own order, so that the older of two survives a merge."""
        entity = pl.read_parquet(matched / "membership.parquet", columns=["record", "entity"], glob=False)
        entity = entity if entity["record"].is_sorted() else entity.sort("record")
        judged = pl.read_parquet(matched / _JUDGED, glob=False)
        if not (matched / _EUIDS).exists():
            ids = entity["entity"] + last_entity
            old = pl.DataFrame(schema={"record": pl.UInt32, "euid": pl.String, "old_id": pl.Int64})
            return cls(ids, old, judged, last_entity + ids.n_unique())
        old = pl.read_parquet(matched / _EUIDS, glob=False)
        last = max(last_entity, highest_number(old["euid"], form))
        old = old.drop_nulls("record").sort(pl.col("euid").str.len_bytes(), "euid", "record")
        old = old.with_columns(old_id=pl.col("euid").rle_id().cast(pl.Int64) + last + 1)
        last += old["euid"].n_unique()
        oldest = entity.join(old, on="record", how="left", maintain_order="left").select(
            "entity", pl.col("old_id").min().over("entity")
        )
        fresh = pl.when(pl.col("old_id").is_null()).then("entity").rank("dense").cast(pl.Int64) + last
        ids = oldest.select(pl.coalesce("old_id", fresh)).to_series()
        return cls(ids, old, judged, last + oldest.filter(pl.col("old_id").is_null())["entity"].n_unique())

    def euids(self, entities: pl.Series) -> pl.Series:
        """The old EUID of each, or null."""
        if self.old.is_empty():
            return pl.repeat(None, len(entities), dtype=pl.String, eager=True)
        rows = self.old["old_id"].search_sorted(entities).clip(upper_bound=self.old.height - 1)
        return self.old[rows].select(pl.when(pl.col("old_id") == entities).then("euid")).to_series()

    def links(self, record_ids: pl.Series) -> pl.DataFrame:
        rows = self.old.select("old_id", record_id=record_ids.gather(self.old["record"]))
        rows = rows.select("record_id", partner_id=pl.col("record_id").min().over("old_id"), rule=pl.lit(KEPT))
        return rows.filter(pl.col("record_id") != pl.col("partner_id"))

    def mergers(self, record_ids: pl.Series) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Where old EUIDs turned out to be one entity: the events that say how they stood, and the retired ones."""
        rows = self.old.with_columns(
            record_id=record_ids.gather(self.old["record"]), survivor_id=self.entities.gather(self.old["record"])
        )
        rows = rows.filter(pl.col("old_id").n_unique().over("survivor_id") > 1).rename({"old_id": "entity_id"})
        retired = rows.filter(pl.col("entity_id") != pl.col("survivor_id")).unique("entity_id", maintain_order=True)
        return rows.select("entity_id", "record_id"), retired.select("entity_id", "euid", "survivor_id")

    def judgements(self, record_ids: pl.Series, last: int) -> Iterator[tuple[Table, pl.DataFrame]]:
        judged = self.judged.with_columns(judgement_id=pl.int_range(pl.len(), dtype=pl.Int64) + last + 1)
        verdict = pl.when("same").then(pl.lit("same")).otherwise(pl.lit("different"))
        yield schema.judgements, judged.select("judgement_id", verdict=verdict)
        sides = [
            judged.select("judgement_id", record_id=record_ids.gather(judged[name]), side=pl.lit(side, pl.Int64))
            for side, name in enumerate("ab")
        ]
        yield schema.judged_records, pl.concat(sides)
