"""The `survivorship` section of `mdm.yaml`."""

from collections.abc import Collection, Container, Mapping
from dataclasses import replace
from typing import Annotated, Literal, get_args

from pydantic import AfterValidator

from mdm.model.access import ALL_FIELDS
from mdm.model.attributes import Attribute, gather_attributes
from mdm.model.fields import ChildList, Field
from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import ONE_OR_MORE, Names, Settings, short_form

RuleName = Literal[
    "system_priority",  # The value from the system that is first in `systems`.
    "most_recent",  # The newest, by the source's update time, or else by when the hub received the record.
    "most_recent_at_source",  # The newest by the source's update time alone. Records without one come last.
    "most_frequent",  # The value that most records hold.
    # The value whose fields, counted one by one, most other records share. An initial agrees with a given or middle
    # name that starts with it.
    "most_agreed",
    "most_complete",  # The value with most fields filled, and then the longest.
    "valid",  # A real date, an identifier that passes its issuer's check, or a name with given and family parts.
    "mixed_case",  # A value with both capitals and small letters, such as `MacDonald`.
    "union",  # Every distinct value. Each field of the group then holds a list.
]

_NEEDS_SYSTEMS = "system_priority needs `systems`, a list with the most trusted first."


def _check_rules(rules: list[str]) -> list[str]:
    for rule in rules:
        if rule not in get_args(RuleName) and ":" not in rule:
            raise ValueError(
                f"'{rule}' is not a survivorship rule. Choose from {', '.join(get_args(RuleName))}, "
                "or name a plug-in as file.py:function, package.module:function or plugin:NAME"
            )
    if "union" in rules and len(rules) > 1:
        raise ValueError("union keeps every value, so it cannot be listed with other rules")
    return rules


Rules = Annotated[list[str], ONE_OR_MORE, AfterValidator(_check_rules)]
"""Applied in order: each settles what those before it left tied."""


class Survival(Settings):
    """How one field, group of fields or child list survives. In `mdm.yaml`, its rules may stand for the whole."""

    rules: Rules = []
    """Built-in rules or plug-ins. Each settles what those before it left tied."""
    fields: list[str] = []
    """Makes a group of these fields, which then all come from one record."""
    systems: list[str] | None = None
    """Replaces the entity type's order of trust."""

    _short = short_form("rules", str, list)


class Survivorship(Settings):
    systems: list[str] = []
    """Most trusted first. Systems left out come last."""
    default: Rules = []
    """The rules for whatever `fields` does not name."""
    fields: dict[str, Survival] = {}
    """The rules of a field, a child list or a group, by its name."""
    as_typed: Names = []
    """The fields, groups and child lists whose golden values keep their record's own spelling, or `all`."""

    def members(self, fields: Mapping[str, Field], natural: Mapping[str, Attribute]) -> dict[str, list[str]]:
        """Each group's fields. A field named here leaves the name or address that it is part of."""
        members: dict[str, list[str]] = {}
        taken: set[str] = set()
        for name, survival in self.fields.items():
            if named_fields := survival.fields or ([name] if name in fields and name not in natural else []):
                if twice := taken.intersection(named_fields):
                    raise Mistake(("fields", name), f"the field '{min(twice)}' is in two groups. Keep it in one.")
                members[name] = list(dict.fromkeys(named_fields))
                taken.update(named_fields)
        for name, reference in fields.items():  # A role or a date must not come from another record's link.
            beside = [other for other in reference.companions if other not in taken and other not in self.fields]
            if beside and name not in taken and set(beside) <= set(fields):
                members[name] = list(dict.fromkeys([name, *beside]))
                taken.update(members[name])
        for name, attribute in natural.items():
            if left := [field for field in fields_of(attribute) if field not in taken]:
                members[_unused(name, members)] = left
        return members

    def check(self, fields: Mapping[str, Field], children: Mapping[str, ChildList]) -> None:
        natural = natural_groups(fields, children)
        if "system_priority" in self.default and not self.systems:
            raise Mistake(("default",), _NEEDS_SYSTEMS)
        for name, survival in self.fields.items():
            if not survival.fields:
                must_be_one_of(name, sorted({*natural, *fields, *children}), "field or group", "fields", name)
            elif name in children:
                raise Mistake(("fields", name), "a child list survives in whole rows, so it takes no `fields`.")
            for field in survival.fields:
                must_be_one_of(field, fields, "field", "fields", name, "fields")
            if "system_priority" in survival.rules and not (survival.systems or self.systems):
                raise Mistake(("fields", name), _NEEDS_SYSTEMS)
        known = sorted({ALL_FIELDS, *self.members(fields, natural), *fields, *children})
        for name in self.as_typed:
            must_be_one_of(name, known, "field or group", "as_typed")

    def check_systems(self, systems: Collection[str], *place: str) -> None:
        for system in self.systems:
            must_be_one_of(system, systems, "system", *place, "systems")
        for name, survival in self.fields.items():
            for system in survival.systems or ():
                must_be_one_of(system, systems, "system", *place, "fields", name, "systems")


def natural_groups(fields: Mapping[str, Field], children: Container[str]) -> dict[str, Attribute]:
    """Each name, address and pair of coordinates as a whole, and every other field alone."""
    carried = {name: field.model_copy(update={"match": not field.match}) for name, field in fields.items()}
    groups: dict[str, Attribute] = {}
    for attribute in gather_attributes(fields, {}) + gather_attributes(carried, {}):
        for origin in attribute.origins:
            name, *others = names = list(origin.fields.values())
            if others:
                name = f"{origin.group}_{attribute.name}" if origin.group else attribute.name
                name = _unused(name, groups, children, set(fields) - set(names))
            groups[name] = replace(attribute, origins=[origin])
    return groups


def fields_of(attribute: Attribute) -> list[str]:
    return list(attribute.origins[0].fields.values())


def _unused(name: str, *taken: Container[str]) -> str:
    while any(name in names for names in taken):
        name += "_"
    return name
