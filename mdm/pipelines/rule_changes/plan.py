"""A plan as it is kept in `work/plan`, and its summary."""

import shutil
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, computed_field

from mdm.pipelines.manifest import Manifest
from mdm.pipelines.rule_changes.differences import Edit
from mdm.pipelines.rule_changes.intake import Arrival
from mdm.pipelines.rule_changes.judged import Agreement, Verdict
from mdm.services.hub import Hub
from mdm.services.matching.self_check import SelfCheck

REPORT = "plan.html"
VERDICTS = ["Stewards judged them", "Links them", "Asks a steward", "Keeps them apart"]


class Forecast(BaseModel):
    """What a plan does to one entity type. It passes through Prefect: no row values."""

    edits: list[Edit] = []
    retrained: bool = False
    new_model: bool = False
    records: int = 0
    entities: int = 0
    merges: int = 0
    """EUIDs that will lead to another."""
    splits: int = 0
    """Parts that get a new EUID."""
    moved: int = 0
    """Records whose EUID changes."""
    reviews_opened: int = 0
    reviews_closed: int = 0
    golden_changed: int = 0
    """Entities that keep their EUID, and get another value."""
    golden_fields: dict[str, int] = {}
    origins_changed: int = 0
    """Others, whose values only get another origin."""
    filled: int = 0
    """Records that get a value of a new field."""
    keys_added: int = 0
    keys_dropped: int = 0
    arrival: Arrival = Arrival()
    judgements: list[Agreement] = []
    check: SelfCheck = SelfCheck()
    """Of the entities that it would leave, if it matches them again."""
    notes: list[str] = []

    @property
    def is_empty(self) -> bool:
        changes = self.moved, self.reviews_opened, self.reviews_closed, self.arrival.records
        return not self.new_model and not any(changes)

    @property
    def verdicts(self) -> list[list[str | int]]:
        """Under `VERDICTS`, what each model would do with the records that stewards have judged."""
        return [
            [f"{judgement.judged}: the {model} model", *(found.get(verdict, 0) for verdict in get_args(Verdict))]
            for judgement in self.judgements
            for model, found in (("live", judgement.before), ("new", judgement.after))
        ]

    @property
    def counts(self) -> dict[str, int]:
        return {
            "Merges": self.merges,
            "Splits": self.splits,
            "Records moved": self.moved,
            "New reviews": self.reviews_opened + self.arrival.reviews,
            "Reviews closed": self.reviews_closed,
            "Golden records changed": self.golden_changed,
            "Records given new fields": self.filled,
            "Records added": self.arrival.records,
        }


class Plan(BaseModel):
    plan_id: str
    made_at: datetime
    as_of: int
    """The last transaction that it saw."""
    index: str
    """A digest of the models that it started from, and of when that transaction was."""
    rules: str
    """A digest of the rules that it leads to."""
    entity_types: dict[str, Forecast]
    notes: list[str] = []

    @computed_field  # type: ignore[prop-decorator]
    @property
    def is_empty(self) -> bool:
        return all(entity_type.is_empty for entity_type in self.entity_types.values())


@dataclass(frozen=True)
class PlanFolder:
    """A hub has one plan at a time. Its manifest is written last, so a plan is whole or absent."""

    hub: Hub

    @property
    def folder(self) -> Path:
        return self.hub.work / "plan"

    def model_file(self, entity_type: str) -> Path:
        return self.folder / entity_type / "model.json"

    def seal(self, plan: Plan, seconds: float) -> None:
        Manifest.seal(self.folder, plan.plan_id, plan.model_dump(mode="json"), seconds)

    def find(self) -> Plan | None:
        manifest = Manifest.find(self.folder)
        return Plan.model_validate(manifest.summary) if manifest else None

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
