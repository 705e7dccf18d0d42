"""The rules that the index runs by, for an administrator to read."""

from dataclasses import dataclass

import yaml

from mdm.interfaces.master_index import MasterIndex
from mdm.match.model import MatchModel
from mdm.model.entity_type import EntityType
from mdm.services.live.rules import UNSTORED
from mdm.survive.groups import FieldGroup


@dataclass(frozen=True)
class ActiveRules:
    model_id: int
    spec: EntityType
    model: MatchModel
    groups: list[FieldGroup]
    edited: bool
    """Whether `mdm.yaml` now says otherwise."""

    @property
    def text(self) -> str:
        return yaml.safe_dump(
            self.spec.model_dump(mode="json", exclude_defaults=True), sort_keys=False, allow_unicode=True
        )


def active_rules(master: MasterIndex, entity_type: str) -> ActiveRules | None:
    rules = master.live.rules(entity_type)
    frozen = rules.model
    if frozen.model_id == UNSTORED:
        return None
    specs = frozen.spec, master.hub.config.entity_types[entity_type]
    then, now = (spec.model_dump(exclude={"stewardship"}) for spec in specs)
    return ActiveRules(frozen.model_id, frozen.spec, rules.matcher.model, frozen.groups, then != now)
