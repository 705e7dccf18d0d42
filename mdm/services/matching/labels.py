"""Pairs that somebody has judged, from a file shaped like the review file."""

from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from typing import Self

import polars as pl

from mdm.connectors.readers import open_table
from mdm.connectors.table import Table
from mdm.match.arrays import Ints
from mdm.match.bars import REASONS, Bar
from mdm.match.labels import HELD, IMPLIED, Labels
from mdm.model.errors import InputError
from mdm.model.rows import POSITION
from mdm.services.named_columns import named_columns

PAIR = ("system_a", "local_id_a", "system_b", "local_id_b")
WEAK_LINK, SAME_ENTITY = "a weak link", "in one entity with a judged record"
"""Reasons for a pair to be in the file, beside those of a review."""
_DECISIONS = {
    **dict.fromkeys(("same", "match", "yes", "y", "true", "1"), True),
    **dict.fromkeys(("different", "non-match", "no", "n", "false", "0"), False),
}


def asked_weight(weight: pl.Expr, reason: pl.Expr) -> pl.Expr:
    """As `Labels` holds it."""
    marks = dict.fromkeys(set(REASONS.values()) - {REASONS[Bar.NONE]}, HELD) | {SAME_ENTITY: IMPLIED}
    weighed = pl.when(reason.is_in([REASONS[Bar.NONE], WEAK_LINK]) & weight.is_finite()).then(weight)
    return pl.coalesce(weighed, reason.replace_strict(marks, default=float("nan"), return_dtype=pl.Float64))


def labels_digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()


@dataclass(frozen=True)
class JudgedPairs:
    path: str
    rows: pl.DataFrame
    """The two records' systems and local ids, `same`, each row's position, and any `weight` and `reason`."""
    unsure: pl.DataFrame

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.of(str(path), open_table(path))

    @classmethod
    def of(cls, path: str, table: Table) -> Self:
        """Pairs with no decision are passed over."""
        rows = named_columns(path, table, (*PAIR, "decision"), optional=("weight", "reason"))
        rows = rows.with_columns(pl.lit(None, pl.String).alias(name) for name in {"weight", "reason"} - {*rows.columns})
        decision, weight = pl.col("decision").str.to_lowercase(), pl.col("weight").cast(pl.Float64, strict=False)
        unsure = rows.filter(decision == "unsure").select(POSITION, *PAIR, same=False)
        same = decision.replace_strict(_DECISIONS, default=None, return_dtype=pl.Boolean)
        rows = rows.filter(decision != "unsure").select(POSITION, *PAIR, weight, "reason", same=same)
        _refuse(path, rows, "same", "the decision must be 'same' or 'different'")
        return cls(path, rows, unsure)

    def table(self) -> pl.DataFrame:
        """As `of` takes it."""
        decision = pl.when("same").then(pl.lit("same")).otherwise(pl.lit("different"))
        return self.rows.select(*PAIR, pl.col("weight").round(2), "reason", decision=decision)

    def numbered(self, ids: pl.DataFrame, number: Ints, whole: bool) -> Labels:
        """`number` is the matcher's number for each row of `ids`. Pairs of absent records are passed over, unless
        `ids` is the `whole` of the data."""
        rows, records = self.rows, ids.select("system", "local_id", record=pl.Series(number))
        for side in "ab":
            side_records = records.rename({name: f"{name}_{side}" for name in records.columns})
            rows = rows.join(side_records, on=[f"system_{side}", f"local_id_{side}"], how="left", maintain_order="left")
            if whole:
                problem = f"system_{side} and local_id_{side} name no record that was read"
                _refuse(self.path, rows, f"record_{side}", problem)
            rows = rows.drop_nulls(f"record_{side}")
        sides = "record_a", "record_b"
        pairs = rows.select(left=pl.min_horizontal(sides), right=pl.max_horizontal(sides), same="same")
        if "reason" in rows.columns:
            pairs = pairs.hstack(rows.select(weight=asked_weight(pl.col("weight"), pl.col("reason"))))
        # A later row overrules an earlier one about the same pair.
        pairs = pairs.filter(pl.col("left") != pl.col("right")).unique(["left", "right"], keep="last")
        return Labels(*(column.to_numpy() for column in pairs.sort("left", "right")))


_NO_ROWS = pl.DataFrame(
    schema={**dict.fromkeys((*PAIR, "reason"), pl.String), "weight": pl.Float64, "same": pl.Boolean}
)
NO_ANSWERS = JudgedPairs("", _NO_ROWS, _NO_ROWS)


def _refuse(path: str, rows: pl.DataFrame, column: str, problem: str) -> None:
    for position in rows.filter(pl.col(column).is_null())[POSITION]:
        raise InputError(f"{path}, line {position}: {problem}.")
