"""What a run says of its own entities."""

from collections import Counter
from typing import Self

import polars as pl
from pydantic import BaseModel

from mdm.model.counts import count_of

MOST_NAMED = 5


class SelfCheck(BaseModel):
    """It passes through Prefect: no row values."""

    merges: int = 0
    false_merges: float = 0
    """An estimate."""
    suspects: int = 0
    reasons: dict[str, int] = {}
    named: list[tuple[str, str]] = []
    """The riskiest suspects' EUIDs and reasons."""

    @classmethod
    def of(cls, suspects: pl.DataFrame, merges: int, false_merges: float) -> Self:
        """`suspects` has `euid`, `risk` and `reason`."""
        reasons = Counter(reason for text in suspects["reason"] for reason in text.split("; "))
        named = suspects.sort("risk", "euid", descending=[True, False]).select("euid", "reason").head(MOST_NAMED)
        return cls(
            merges=merges,
            false_merges=round(false_merges, 1),
            suspects=len(suspects),
            reasons=dict(reasons.most_common()),
            named=named.rows(),
        )

    @property
    def estimate(self) -> str:
        if self.false_merges < 0.5:
            return f"Estimated false merges: fewer than 1 of {self.merges:,}."
        rounded = int(float(f"{max(round(self.false_merges), 1):.2g}"))
        return f"Estimated false merges: about {min(rounded, self.merges):,} of {self.merges:,}."

    def lines(self, listing: str = "`mdm export suspects` lists them") -> list[str]:
        """For the terminal. `listing` says where to find all of the suspects."""
        if not self.merges:
            return []
        if not self.suspects:
            return [f"{self.estimate} No entity looks wrong."]
        looks = count_of(self.suspects, "entity looks", "entities look")
        return [
            f"{self.estimate} {looks} wrong; {listing}.",
            *(f"  {euid}: {reason}" for euid, reason in self.named),
            *[f"  and {self.suspects - len(self.named):,} more"] * (self.suspects > len(self.named)),
        ]
