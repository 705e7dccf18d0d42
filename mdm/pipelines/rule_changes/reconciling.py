"""Bringing the open reviews to those that a plan or a rollback wants."""

from collections.abc import Collection

import polars as pl

from mdm.pipelines.rule_changes.past import Since
from mdm.services.live.frames import Frames
from mdm.services.live.reviews import Score
from mdm.services.live.revision import Revision

_PAIR = ["a", "b"]


def paired(reviews: pl.DataFrame, places: pl.DataFrame) -> pl.DataFrame:
    """The first review for each two places (the second column) of its records: `a`, the lower, and `b`."""
    for side in "ab":
        side_places = places.select(pl.nth(0).alias(f"record_{side}"), pl.nth(1).alias(side))
        reviews = reviews.join(side_places, on=f"record_{side}", maintain_order="left")
    in_order = pl.col("a") < pl.col("b")
    reviews = reviews.with_columns(
        pl.when(in_order).then(name).otherwise(other).alias(name)
        for pair in (("a", "b"), ("record_a", "record_b"))
        for name, other in (pair, pair[::-1])
    )
    return reviews.filter(pl.col("a") != pl.col("b")).unique(["a", "b"], keep="first", maintain_order=True)


def reconcile(
    revision: Revision, frames: Frames, wanted: pl.DataFrame, since: Since, stale: Collection[int], wanted_at: int = 0
) -> None:
    """The open ones have followed their entities already. Those of `stale` entities stay, to be scored again.

    A pair that was dismissed after the transaction `wanted_at` stays closed.
    """
    stored = frames.reviews().rename({"entity_a": "a", "entity_b": "b"})
    dismissed = frames.reviews("dismiss").filter(pl.col("ended_by") > wanted_at)
    places = frames.places(
        {number for rows in (wanted, dismissed) for side in "ab" for number in rows[f"record_{side}"]}
    )
    wanted, is_stale = paired(wanted, places), pl.any_horizontal(pl.col(_PAIR).is_in(list(stale)))
    closing = stored.filter(~is_stale, ~since.is_later).join(wanted, on=_PAIR, how="anti")["duplicate_id"]
    differs = pl.any_horizontal(pl.col(name).ne_missing(pl.col(f"{name}_now")) for name in ("weight", "reason"))
    rescored = wanted.join(stored.filter(~is_stale), on=_PAIR, suffix="_now").filter(differs)
    scores = {number: Score(*score) for number, *score in rescored["duplicate_id", *Score._fields].iter_rows()}
    revision.rescore_reviews(dict.fromkeys(closing) | scores)
    known = pl.concat([stored[_PAIR], paired(dismissed, places)[_PAIR]])
    opening = wanted.join(known, on=_PAIR, how="anti").sort(_PAIR)
    rows = opening.select("record_a", "record_b", is_stale.alias("is_stale"), *Score._fields).iter_rows()
    revision.open_reviews([(a, b, None if unsure else Score(*score)) for a, b, unsure, *score in rows])
