"""Pairs that somebody has judged, from a file shaped like the review file."""

from hashlib import sha256
from pathlib import Path

import polars as pl

from mdm.match.arrays import Ints
from mdm.match.labels import Labels
from mdm.model.errors import InputError
from mdm.model.rows import POSITION
from mdm.services.named_columns import read_columns

_COLUMNS = ("system_a", "local_id_a", "system_b", "local_id_b", "decision")
_DECISIONS = {
    **dict.fromkeys(("same", "match", "yes", "y", "true", "1"), True),
    **dict.fromkeys(("different", "non-match", "no", "n", "false", "0"), False),
}


def labels_digest(path: Path) -> str:
    return sha256(path.read_bytes()).hexdigest()


def read_labels(path: Path, ids: pl.DataFrame, number: Ints, whole: bool) -> Labels:
    """`number` is the matcher's number for each row of `ids`. Pairs with no decision are passed over, and so
    are those of absent records unless `ids` is the `whole` of the data."""
    rows = read_columns(path, _COLUMNS).drop_nulls("decision")
    rows = rows.with_columns(same=pl.col("decision").str.to_lowercase().replace_strict(_DECISIONS, default=None))
    _refuse(path, rows, "same", "the decision must be 'same' or 'different'")
    records = ids.select("system", "local_id", record=pl.Series(number))
    for side in "ab":
        side_records = records.rename({name: f"{name}_{side}" for name in records.columns})
        rows = rows.join(side_records, on=[f"system_{side}", f"local_id_{side}"], how="left", maintain_order="left")
        if whole:
            _refuse(path, rows, f"record_{side}", f"system_{side} and local_id_{side} name no record that was read")
        rows = rows.drop_nulls(f"record_{side}")
    pairs = rows.select(
        left=pl.min_horizontal("record_a", "record_b"), right=pl.max_horizontal("record_a", "record_b"), same="same"
    )
    # A later row overrules an earlier one about the same pair.
    pairs = pairs.filter(pl.col("left") != pl.col("right")).unique(["left", "right"], keep="last").sort("left", "right")
    return Labels(pairs["left"].to_numpy(), pairs["right"].to_numpy(), pairs["same"].cast(pl.Boolean).to_numpy())


def _refuse(path: Path, rows: pl.DataFrame, column: str, problem: str) -> None:
    for position in rows.filter(pl.col(column).is_null())[POSITION]:
        raise InputError(f"{path}, line {position}: {problem}.")
