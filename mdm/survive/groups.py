"""Which fields survive together, and by which rules."""

from dataclasses import dataclass

from mdm.model.attributes import COMPOSITE_KINDS, Attribute
from mdm.model.config import HubConfig
from mdm.model.survivorship import Survival, fields_of, natural_groups

_USUAL = ("system_priority", "valid", "most_frequent", "most_agreed", "most_complete", "most_recent_at_source")
# People move, so newer contact details beat more frequent ones.
_CONTACT = ("system_priority", "valid", "most_recent_at_source", "most_frequent", "most_agreed", "most_complete")
# A name with its middle name should not lose to two copies without it.
_NAME = ("system_priority", "valid", "most_agreed", "most_complete", "most_recent_at_source")
_DEFAULTS = {"address": _CONTACT, "phone": _CONTACT, "email": _CONTACT, "person_name": _NAME}

# Elsewhere punctuation can be the value: 1.5 is not 15, and blood group A- is not A.
_PUNCTUATED_FREELY = {
    *COMPOSITE_KINDS["person_name"], *COMPOSITE_KINDS["address"], "business_name", "phone", "identifier",
}  # fmt: skip


@dataclass(frozen=True)
class Group:
    """Fields that come from one record, or a child list."""

    name: str
    fields: tuple[str, ...]
    is_child: bool
    rules: tuple[str, ...]
    systems: tuple[str, ...]
    loose: frozenset[str]
    """The fields whose spaces and punctuation do not tell two values apart."""
    attribute: Attribute | None
    """What tells a real value from a placeholder or a slip, if the fields make one value."""

    @property
    def is_union(self) -> bool:
        return self.rules == ("union",)


def plan_groups(config: HubConfig, entity_type: str) -> list[Group]:
    """Every field and child list, each in exactly one group."""
    spec = config.entity_types[entity_type]
    settings, natural = spec.survivorship, natural_groups(spec.fields, spec.children)
    members = settings.members(spec.fields, natural)
    groups = []
    for name, fields in (members | {name: list(child.fields) for name, child in spec.children.items()}).items():
        survival, is_child = settings.fields.get(name, Survival()), name in spec.children
        types = (spec.children[name] if is_child else spec).fields
        whole = None if is_child else next((a for a in natural.values() if set(fields_of(a)) == set(fields)), None)
        usual = _DEFAULTS.get(whole.kind if whole else "", _USUAL)
        chosen = survival.rules or (["union"] if is_child else settings.default)
        # The usual rules settle whatever the chosen ones leave tied.
        rules = ("union",) if chosen == ["union"] else tuple(dict.fromkeys([*chosen, *usual]))
        systems = tuple(dict.fromkeys(settings.systems if survival.systems is None else survival.systems))
        loose = frozenset(field for field in fields if types[field].type in _PUNCTUATED_FREELY)
        groups.append(Group(name, tuple(fields), is_child, rules, systems, loose, whole))
    return groups
