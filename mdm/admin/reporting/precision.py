"""The share of assumed matches that are right, estimated from those that stewards were handed at random."""

from dataclasses import dataclass
from math import sqrt

from mdm.store import schema
from mdm.store.database import Connection
from mdm.store.figures import verdicts_by_model
from mdm.store.rows import read_rows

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
    models = read_rows(connection, schema.models, "model_id", "status", entity_type=entity_type)
    found = {row["model_id"]: Precision(row["model_id"], row["status"] == "active") for row in reversed(models)}
    if not found:  # A load may have the other tables locked.
        return []
    for number, sampled, correct, count in verdicts_by_model(connection, entity_type):
        name = "chosen" if not sampled else "right" if correct else "wrong"
        setattr(found[number], name, getattr(found[number], name) + count)
    return list(found.values())
