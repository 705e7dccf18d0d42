"""How `mdm.yaml` differs from a frozen model, and what two models therefore do differently."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from mdm.match.keys import KEYED_TABLES
from mdm.match.model import MatchModel
from mdm.match.tallies import StoredKey, stored_keys
from mdm.model.attributes import Kind
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.plain_values import DATES
from mdm.model.relations import naming_identifiers
from mdm.services.matching.bulk import exclusive_numbers
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.labels import labels_digest
from mdm.standardize.conventions import hub_word_lists
from mdm.standardize.rereading import ALL_KINDS, DATE_KINDS, kinds_reread
from mdm.survive.groups import FieldGroup

_SHARED = {"locale", "systems", "lookups", "standardization"}
_MODEL_SETTINGS = {"fields", "children", "cleansing", "matching", "survivorship"}
_THRESHOLDS = {"match_threshold", "duplicate_threshold"}
_LONGEST = 120


class Edit(BaseModel):
    setting: str
    before: str | None
    after: str | None


def edited(old: FrozenModel, today: HubConfig) -> FrozenModel:
    """Today's rules with the old weights. A system that `mdm.yaml` has dropped stays, as its records do."""
    if today.euid != old.config.euid:
        raise ConfigError("The `euid` settings cannot change once EUIDs have been issued. Put them back in mdm.yaml.")
    spec = today.entity_types[old.entity_type]
    inherited = spec.stewardship.model_copy(update={"euids": old.spec.stewardship.euids})
    types = today.entity_types | {old.entity_type: spec.model_copy(update={"stewardship": inherited})}
    config = today.model_copy(update={"entity_types": types, "systems": old.config.systems | today.systems})
    body = MatchModel.model_validate_json(old.body).model_copy(update={"settings": spec.matching})
    return replace(old, config=config, body=body.model_dump_json(), key_set=old.keyed_as)


def settings_of(model: FrozenModel) -> dict[str, Any]:
    """All of `mdm.yaml` that the model freezes."""
    settings = model.config.model_dump(mode="json", by_alias=True, include=_SHARED)
    settings["referred_to_by"] = naming_identifiers(model.config.entity_types, model.entity_type)
    return settings | model.spec.model_dump(mode="json", by_alias=True, include=_MODEL_SETTINGS)


@dataclass(frozen=True)
class Difference:
    old: FrozenModel
    new: FrozenModel

    @cached_property
    def bodies(self) -> tuple[MatchModel, MatchModel]:
        return MatchModel.model_validate_json(self.old.body), MatchModel.model_validate_json(self.new.body)

    @cached_property
    def edits(self) -> list[Edit]:
        found = list(_edits((), settings_of(self.old), settings_of(self.new)))
        if self._lists_edited and self.old.config.standardization == self.new.config.standardization:
            found.append(Edit(setting="standardization.locales", before="the word lists", after="edited"))
        if self._labels_edited and self.old.spec.matching.labels == self.new.spec.matching.labels:
            found.append(Edit(setting="matching.labels", before="the labels", after="edited"))
        return found

    @property
    def needs_training(self) -> bool:
        """Thresholds only cut the weights. Whatever else matching reads also shapes what is learnt."""
        before, after = (model.spec.matching.model_dump(exclude=_THRESHOLDS) for model in (self.old, self.new))
        # The order of a new field's dates is worked out in training, even if it is no evidence.
        old, new = ({n for n, f in model.spec.all_fields.items() if f.type in DATES} for model in (self.old, self.new))
        files_edited = self._lists_edited or self._labels_edited
        return before != after or files_edited or self._set_otherwise or not (self._same_evidence and new <= old)

    @property
    def matches_alike(self) -> bool:
        before, after = (body.model_dump(exclude={"conventions", "labels_digest"}) for body in self.bodies)
        return before == after and not self.reread and self._same_evidence

    @cached_property
    def reread(self) -> frozenset[Kind]:
        """The kinds of value that may have another standard form or spelling under the new one."""
        found = kinds_reread(*(body.conventions for body in self.bodies))
        if self._changed(_locales) or (self._changed(_standardization) and not found):  # Not trained yet.
            return ALL_KINDS
        return found | DATE_KINDS if self._changed(_date_orders) else found

    @property
    def gained(self) -> list[str]:
        """The new fields, and the child lists that are new or have new fields."""
        before, after = self.old.spec.all_fields, self.new.spec.all_fields
        return list(dict.fromkeys(name.partition(".")[0] for name in after if name not in before))

    @property
    def reshaped(self) -> list[str]:
        """The child lists whose rows are stored differently."""
        before, after = (
            {name: (set(child.fields), child.subtype) for name, child in model.spec.children.items()}
            for model in (self.old, self.new)
        )
        return [name for name in before | after if before.get(name) != after.get(name)]

    @property
    def refers_otherwise(self) -> bool:
        """Whether records may state other links, or be named by other identifiers."""

        def naming(model: FrozenModel) -> object:
            stated = [(path, field) for path, field in model.spec.all_fields.items() if field.type == "reference"]
            return stated, naming_identifiers(model.config.entity_types, model.entity_type)

        is_dated = any(field.dates for field in self.new.spec.all_fields.values())
        return naming(self.old) != naming(self.new) or (is_dated and "date" in self.reread)

    @cached_property
    def groups(self) -> tuple[list[FieldGroup], list[FieldGroup]]:
        """Each model's survivorship groups that may give other values than the other's."""
        kept = [group for group in self.old.groups if group in self.new.groups and self.reread.isdisjoint(group.kinds)]
        return [group for group in self.old.groups if group not in kept], [
            group for group in self.new.groups if group not in kept
        ]

    @cached_property
    def keys(self) -> tuple[list[StoredKey], list[StoredKey]]:
        """Each model's keys that may give other digests than the other's."""
        old, new = map(stored_keys, self.bodies, (self.old.spec.attributes, self.new.spec.attributes))
        before, after = map(_key_inputs, (self.old, self.new), self.bodies)
        moved = (
            *(name for name in before | after if before.get(name) != after.get(name)),
            *(attribute.name for attribute in self.old.spec.attributes if attribute.kind in self.reread),
        )
        kept = [
            plan
            for plan in old
            if plan in new
            if not any(part.startswith(moved) for part in (*plan.parts, *plan.split_by))
        ]
        return [plan for plan in old if plan not in kept], [plan for plan in new if plan not in kept]

    @cached_property
    def _lists_edited(self) -> bool:
        return hub_word_lists(self.new.config) != self.bodies[1].conventions.word_lists

    @cached_property
    def _labels_edited(self) -> bool:
        file = self.new.config.folder / (self.new.spec.matching.labels or "")
        return file.is_file() and labels_digest(file) != self.bodies[1].labels_digest

    @cached_property
    def _systems(self) -> list[str]:
        return [name for name in self.old.config.systems if name in self.new.config.systems]

    def _changed(self, setting: Callable[[FrozenModel, list[str]], object]) -> bool:
        return setting(self.old, self._systems) != setting(self.new, self._systems)

    @property
    def _set_otherwise(self) -> bool:
        return any(map(self._changed, (_locales, _date_orders, _standardization)))

    @cached_property
    def _same_evidence(self) -> bool:
        def evidence(model: FrozenModel) -> object:
            seats = exclusive_numbers(model.config)
            kinds = [(name in seats, model.config.systems[name].reference) for name in self._systems]
            return {attribute.name: attribute for attribute in model.spec.attributes}, kinds

        return evidence(self.old) == evidence(self.new)


def _locales(model: FrozenModel, systems: list[str]) -> object:
    countries = {name: field.group for name, field in model.spec.all_fields.items() if field.type == "country"}
    return model.config.locale, [model.config.systems[name].locale for name in systems], countries


def _date_orders(model: FrozenModel, systems: list[str]) -> object:
    return [model.config.systems[name].date_order for name in systems]


def _standardization(model: FrozenModel, _: list[str]) -> object:
    return model.config.standardization


def _key_inputs(model: FrozenModel, body: MatchModel) -> dict[str, object]:
    """By attribute, all that its parts of keys follow from."""
    return {
        attribute.name: (
            attribute,
            body.generic.get(attribute.name),
            body.settings.attributes.get(attribute.name),
            [
                (table := body.frequencies.get(f"{attribute.name}.{name}")) and table.model_dump()
                for name in KEYED_TABLES
            ],
        )
        for attribute in model.spec.attributes
    }


def _edits(place: tuple[str, ...], before: Any, after: Any) -> Iterator[Edit]:
    whole = place[-1:] in (("match_threshold",), ("duplicate_threshold",)) or place[:-1] == ("lookups",)
    if isinstance(before, dict) and isinstance(after, dict) and not whole:
        for name in before | after:
            yield from _edits((*place, name), before.get(name), after.get(name))
    elif before != after:
        yield Edit(setting=".".join(place), before=_text(before), after=_text(after))


def _text(value: Any) -> str | None:
    if value is None:
        return None
    text = json.dumps(_filled(value), ensure_ascii=False).replace('"', "")
    return text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…"


def _filled(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _filled(member) for name, member in value.items() if member not in (None, [], {})}
    return list(map(_filled, value)) if isinstance(value, list) else value
