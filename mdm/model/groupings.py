"""The `groupings` section of `mdm.yaml`: which entities belong together, such as the people of one household."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Annotated, cast, get_args

from pydantic import Field

from mdm.model.attributes import Attribute, Kind, kind_of
from mdm.model.entity_type import EntityType
from mdm.model.fields import FieldType
from mdm.model.mistakes import Mistake, choices, inside, must_be_a_name, must_name_a_type
from mdm.model.settings import Names, Settings

# Strangers come to share these: in a care home or an office block, or as a clerk's stand-in.
_OFTEN_GENERIC: tuple[Kind, ...] = ("address", "phone", "email")
_FEW, _MANY = 10, 1000
AT_WORK = {"work", "workplace", "office", "employer", "employeur"}
"""Groups of fields that say where a person works, which is not where they live."""
_ADDRESS_LINES: tuple[FieldType, ...] = ("address", "address_2", "street", "house_number", "unit")


@dataclass(frozen=True)
class Detail:
    """One thing that a group's entities have in common."""

    attribute: Attribute
    """With only the origin that is read."""
    type: FieldType

    @property
    def is_address(self) -> bool:
        return self.type in _ADDRESS_LINES

    @property
    def is_at_work(self) -> bool:
        return not AT_WORK.isdisjoint((self.attribute.origins[0].group or "").split("_"))

    @property
    def fields(self) -> list[str]:
        """Those of a child list as `CHILD.FIELD`."""
        origin = self.attribute.origins[0]
        return [f"{origin.child}.{name}" if origin.child else name for name in origin.fields.values()]


def detail_of(spec: EntityType, name: str) -> Detail | None:
    """`name` is a matched field or, for the first of its kind, a type of field."""
    each = [
        replace(attribute, origins=[origin])
        for attribute in spec.attributes
        for origin in attribute.origins
        if not (origin.child and origin.child == spec.former)
    ]
    if field := spec.all_fields.get(name):
        return next((found for detail in each if name in (found := Detail(detail, field.type)).fields), None)
    if name not in get_args(FieldType):
        return None
    kind, declared = kind_of(cast(FieldType, name)), list(spec.all_fields)
    fitting = [Detail(detail, cast(FieldType, name)) for detail in each if detail.kind == kind]
    # An attribute that is named for its kind is the entity's own, and not, say, a mother's name.
    return min(
        fitting,
        key=lambda detail: (detail.attribute.name != kind, detail.is_at_work, declared.index(detail.fields[0])),
        default=None,
    )


class Grouping(Settings):
    entity_type: str | None = None
    """Needed if the hub has several."""
    same: Annotated[Names, Field(min_length=1, max_length=8)] = ["address"]
    """What a group's golden records have in common: fields, or types of field such as `family_name`. A line of an
    address stands for the whole address. Of several addresses, the first in `mdm.yaml` counts, or the newest record's
    of a child list; one whose `group` is `work`, `office` or `employer` comes last. An entity that lacks a value, or
    holds a placeholder, stands alone."""
    subtype: str | None = None
    """Of a child list, only the rows of this subtype count, such as `home`."""
    most: int | None = Field(None, ge=2, le=10_000)
    """More entities than this make no group. By default 10 for an address, phone or e-mail address, or else 1,000."""

    def type_in(self, entity_types: Mapping[str, EntityType]) -> str:
        return self.entity_type or next(iter(entity_types))

    def details(self, spec: EntityType) -> list[Detail]:
        details: list[Detail] = []
        for number, name in enumerate(self.same):
            if not (found := detail_of(spec, name)) or found.attribute.kind == "coordinates":
                usable = [path for path, field in spec.all_fields.items() if field.match and path != name]
                problem = f"'{name}' is no matched field, or type of one, that can be grouped by."
                raise Mistake(("same", number), f"{problem} {choices(name, usable)}")
            if found.is_address and any(detail.is_address for detail in details):
                raise Mistake(("same", number), "one line stands for the whole address, and a grouping takes one.")
            details.append(found)
        if self.subtype and not any(detail.attribute.origins[0].subtype for detail in details):
            raise Mistake(("subtype",), "needs a field of a child list that has a subtype.")
        return details

    def fields(self, spec: EntityType) -> set[str]:
        """A group tells that these agree, so it is not for those from whom one is hidden."""
        return {field for detail in self.details(spec) for field in detail.fields}

    def largest(self, spec: EntityType) -> int:
        return self.most or (
            _FEW if any(detail.attribute.kind in _OFTEN_GENERIC for detail in self.details(spec)) else _MANY
        )


def usual_groupings(spec: EntityType) -> dict[str, Grouping]:
    """What an entity type with an address has without being told."""
    if not (address := detail_of(spec, "address")):
        return {}
    kinds = {attribute.kind for attribute in spec.attributes}
    is_home = "person_name" in kinds and "business_name" not in kinds and not address.is_at_work
    return {"household" if is_home else "site": Grouping()}


def check_groupings(groupings: Mapping[str, Grouping], entity_types: Mapping[str, EntityType]) -> None:
    for name, grouping in groupings.items():
        must_be_a_name(name)
        with inside(name):
            must_name_a_type(grouping.entity_type, entity_types)
            grouping.details(entity_types[grouping.type_in(entity_types)])
