"""How two models would have decided what stewards have judged.

Only the latest 5,000 judgements are looked at.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import polars as pl
from pydantic import BaseModel

from mdm.match.bars import FORBIDDING
from mdm.match.explanation import Explanation
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.services.live.rules import Rules
from mdm.services.live.state import Version

MOST_JUDGEMENTS = 5_000

Verdict = Literal["link", "review", "apart"]
Sides = tuple[list[int], list[int]]
"""Two sets of record ids."""


class Agreement(BaseModel):
    judged: str
    before: dict[Verdict, int]
    after: dict[Verdict, int]
    """What the model alone would do with those pairs."""

    @property
    def wanted(self) -> Verdict:
        return "link" if self.judged == "same" else "apart"


@dataclass(frozen=True)
class Scale:
    """A model, with the records as it reads them."""

    rules: Rules
    records: StoredRecords

    def among(self, pairs: Sequence[Sides]) -> pl.DataFrame:
        wanted = pl.Series([number for pair in pairs for side in pair for number in side], dtype=pl.Int64)
        return self.records.among(wanted)

    def weigh(self, pairs: Sequence[Sides]) -> list[tuple[Verdict, Explanation]]:
        columns = "_record_id", "system", "local_id", "updated_at", "_received_at"
        rows = self.among(pairs).select(*columns, self.rules.model.payload().alias("_data"))
        versions = {
            number: Version(system, local_id, "active", updated_at, received_at, None, 0, data)
            for number, system, local_id, updated_at, received_at, data in rows.iter_rows()
        }
        sides = [([versions[left] for left in a], [versions[right] for right in b]) for a, b in pairs]
        found = zip(self.rules.explain(sides), sides, strict=True)
        return [
            ("apart" if self.rules.share_a_seat(*judged_pairs) else self._verdict(why), why)
            for why, judged_pairs in found
        ]

    def _verdict(self, why: Explanation) -> Verdict:
        settings = self.rules.settings
        if why.weight >= settings.match_threshold.bits and not why.bar:
            return "link"
        doubtful = why.weight >= settings.duplicate_threshold.bits and why.bar not in FORBIDDING
        return "review" if doubtful else "apart"


def score_judgements(judged: pl.DataFrame, old: Scale, new: Scale) -> tuple[list[Agreement], list[tuple[str, Sides]]]:
    """For the latest ones. Also gives those on which the new model is further from the steward than the old."""
    judged = judged.join(old.records.ids, left_on="record_id", right_on="_record_id", how="semi")
    first = pl.col("side") == pl.min("side")
    sides = judged.group_by("judgement_id", "verdict").agg(
        a=pl.col("record_id").filter(first), b=pl.col("record_id").filter(~first)
    )
    sides = sides.filter(pl.col("b").list.len() > 0).sort("judgement_id", descending=True).head(MOST_JUDGEMENTS)
    agreements, worse = [], []
    for verdict, order in (("same", ["link", "review", "apart"]), ("different", ["apart", "review", "link"])):
        if pairs := [(a, b) for a, b in sides.filter(verdict=verdict)["a", "b"].iter_rows()]:
            before, after = ([weight for weight, _ in scale.weigh(pairs)] for scale in (old, new))
            agreements.append(Agreement(judged=verdict, before=Counter(before), after=Counter(after)))
            changes = zip(pairs, before, after, strict=True)
            worse += [(verdict, pair) for pair, was, will in changes if order.index(will) > order.index(was)]
    return agreements, worse
