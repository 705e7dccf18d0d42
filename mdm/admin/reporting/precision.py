"""The share of assumed matches that are right, estimated from those that stewards were handed at random."""

from dataclasses import dataclass
from math import sqrt

from sqlalchemy import Connection, func, select

from mdm.store import schema

_Z = 1.959964  # 95%


@dataclass
class Precision:
    model_id: int
    active: bool
    right: int = 0
    wrong: int = 0
    chosen: int = 0
    """Reviews of matches that a steward picked. The riskiest get picked, so these would bias the estimate."""

    @property
    def sampled(self) -> int:
        return self.right + self.wrong

    @property
    def estimate(self) -> float | None:
        return self.right / self.sampled if self.sampled else None

    @property
    def interval(self) -> tuple[float, float] | None:
        """Wilson's, which stays honest when no wrong match has been found."""
        if not (size := self.sampled):
            return None
        middle, spread = self.right + _Z**2 / 2, _Z * sqrt(self.right * self.wrong / size + _Z**2 / 4)
        low, high = ((middle + side * spread) / (size + _Z**2) for side in (-1, 1))
        return low if self.right else 0.0, high if self.wrong else 1.0


def precisions(connection: Connection, entity_type: str) -> list[Precision]:
    """For each model, the newest first."""
    models, reviews, matches = schema.models.c, schema.match_reviews.c, schema.assumed_matches.c
    own = (
        select(models.model_id, models.status).where(models.entity_type == entity_type).order_by(models.model_id.desc())
    )
    found = {number: Precision(number, status == "active") for number, status in connection.execute(own)}
    if not found:  # A load may have the other tables locked.
        return []
    model = select(matches.model_id).where(matches.match_id == reviews.match_id).scalar_subquery().label("model")
    each = select(model, reviews.sampled, reviews.correct).where(reviews.entity_type == entity_type).subquery()
    for number, sampled, correct, count in connection.execute(select(each, func.count()).group_by(*each.c)):
        name = "chosen" if not sampled else "right" if correct else "wrong"
        setattr(found[number], name, getattr(found[number], name) + count)
    return list(found.values())
