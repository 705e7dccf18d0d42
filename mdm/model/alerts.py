"""The `alerts` section of `mdm.yaml`."""

from collections.abc import Collection
from typing import Literal

from pydantic import model_validator

from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import Settings

Measure = Literal[
    "review_backlog",  # Open potential duplicates, held updates and hierarchy conflicts.
    "held_updates",  # Open held updates.
    "queued",  # Writes that wait in the queue.
    "dead_letters",  # Those that stand now.
    "rejected_rows",  # Those that stand now.
    "duplicate_rate",  # The share of a system's active records that repeat another of that system.
    "completeness",  # The share of the matched attributes that a record has, in a fixed sample of 2,000 records.
    "precision",  # The upper end of its interval, so that it is raised only on evidence.
    "merges_today",  # Since midnight UTC.
    "unmerges_today",  # Since midnight UTC.
    "deactivations_today",  # Since midnight UTC.
    "deletes_today",  # Since midnight UTC.
    "errors_today",  # Rejected rows and refused writes since midnight UTC.
]
SHARES: tuple[Measure, ...] = ("duplicate_rate", "completeness", "precision")
BY_SYSTEM: tuple[Measure, ...] = (
    "rejected_rows", "duplicate_rate", "completeness", "deactivations_today", "deletes_today", "errors_today",
)  # fmt: skip


class Alert(Settings):
    measure: Measure
    """What is watched. A share runs from 0 to 1."""
    above: float | None = None
    """The alert is raised while the measure is over this."""
    below: float | None = None
    """Or while it is under this."""
    entity_type: str | None = None
    """The one to watch. By default, each."""
    system: str | None = None
    """The one to watch. By default, all together."""

    def check(self, entity_types: Collection[str], systems: Collection[str]) -> None:
        if self.entity_type:
            must_be_one_of(self.entity_type, entity_types, "entity type", "entity_type")
        if self.system:
            must_be_one_of(self.system, systems, "system", "system")

    @model_validator(mode="after")
    def _can_be_raised(self) -> "Alert":
        if (self.above is None) == (self.below is None):
            raise Mistake(("measure",), "give either 'above' or 'below'.")
        side, limit = ("below", self.below) if self.above is None else ("above", self.above)
        if self.measure in SHARES and not 0 <= (limit or 0) <= 1:
            raise Mistake((side,), f"{self.measure} is a share from 0 to 1, so 5% is 0.05.")
        if self.system and self.measure not in BY_SYSTEM:
            raise Mistake(("system",), f"only these are measured by system: {', '.join(BY_SYSTEM)}.")
        return self
