"""Attributes: an entity type's fields, gathered into the values that are standardized and compared."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, cast

from mdm.model.fields import ChildList, Field, FieldType

Kind = Literal[
    "person_name", "business_name", "address", "coordinates",
    "phone", "email", "website", "identifier", "sex", "birth_date", "birth_order", "multiple_birth",
    "date", "number", "code", "string", "text", "reference",
]  # fmt: skip

COMPOSITE_KINDS: Mapping[Kind, tuple[FieldType, ...]] = {
    "person_name": ("person_name", "title", "given_name", "middle_name", "family_name", "generation"),
    "address": ("address", "address_2", "house_number", "street", "unit", "city", "region", "postcode", "country"),
    "coordinates": ("coordinates", "latitude", "longitude"),
}

# All fields of these kinds are one attribute, so that a home phone can match a mobile.
POOLED_KINDS = (*COMPOSITE_KINDS, "business_name", "phone", "email", "website")
_NATIONAL_ISSUERS = ("vat", "national_id")  # Their rule is that of the record's country.
_ONE_TO_AN_ENTITY = ("person_name", "business_name", "sex", "birth_date", "birth_order", "multiple_birth")


@dataclass(frozen=True)
class Origin:
    """The fields that together give one value of an attribute."""

    fields: dict[FieldType, str] = field(default_factory=dict)
    child: str | None = None
    """The child list that holds the fields, which then give one value per child row."""
    subtype: str | None = None
    """The child list's subtype field."""
    group: str | None = None
    record_country: str | None = None
    """The country field that says how to read a phone or a national number."""
    record_line: str | None = None
    """The address line, for the same."""
    inherits: bool = False
    """Those two are the record's, since the child list has neither."""

    @property
    def country(self) -> str | None:
        """The field that picks the locale. A date has none: it is spelt as its system spells dates."""
        return self.fields.get("country") or self.record_country

    @property
    def line(self) -> str | None:
        """The field that may tell the country where that field does not."""
        return self.fields.get("address") or self.record_line


@dataclass(frozen=True)
class Naming:
    """A field whose values name records: by the identifier `by`, or else by a system's local ids."""

    field: str
    child: str | None = None
    by: str | None = None
    system: str | None = None
    systems: tuple[tuple[str, str], ...] = ()
    """Each stating system, with the one that it names."""
    names_holder: bool = False
    """It names the record that holds it."""


AGE = "age_in_years"
"""The attribute of a number that is a person's age."""
RELATIVES = "stated relatives"
"""The attribute of the references within an entity type. It has no weight, but keeps their two ends apart."""


@dataclass(frozen=True)
class Attribute:
    """One sort of evidence. A record has any number of values of it."""

    name: str
    kind: Kind
    origins: list[Origin]
    issuer: str | None = None
    standardizer: str | None = None
    of_another: bool = False
    """It describes somebody else, as a mother's name, a contact's sex or an employer's name does."""
    namings: tuple[Naming, ...] = ()
    """In place of the origins, for the kind `reference`."""

    @cached_property
    def signature(self) -> str:
        """Equal for equal attributes, and quick to look up."""
        return repr(self)


def kind_of(field_type: FieldType) -> Kind:
    if field_type == "reference":
        return "code"
    return next((kind for kind, types in COMPOSITE_KINDS.items() if field_type in types), cast(Kind, field_type))


def gather_attributes(fields: Mapping[str, Field], children: Mapping[str, ChildList]) -> list[Attribute]:
    """The attributes that the matched fields make, in order of name."""
    attributes: dict[str, Attribute] = {}
    places = [(None, None, fields), *((name, child.subtype, child.fields) for name, child in children.items())]
    for child, subtype, members in places:
        for name, spec in members.items():
            if not spec.match or name == subtype:
                continue
            kind = kind_of(spec.type)
            label = spec.attribute or _default_name(kind, spec, f"{child}.{name}" if child else name)
            attribute = attributes.setdefault(label, Attribute(label, kind, [], spec.issuer, spec.standardizer))
            if attribute.kind != kind:
                raise ValueError(f"field '{name}' is a {kind}, but the attribute '{label}' is a {attribute.kind}")
            fresh = Origin({}, child, subtype, spec.group, *country_fields(spec, members, fields))
            _origin_with_room(attribute, fresh, spec.type).fields[spec.type] = name
    described = _describing_the_entity(list(attributes.values()))
    return [
        replace(attribute, of_another=attribute.kind in _ONE_TO_AN_ENTITY and name not in described)
        for name, attribute in sorted(attributes.items())
    ]


def reference_attributes(fields: Mapping[str, Field], children: Mapping[str, ChildList]) -> list[Attribute]:
    """One for each relation to another entity type, named after its first field, and `RELATIVES`."""
    names: dict[tuple[str, str], str] = {}
    namings: dict[str, list[Naming]] = {}
    for child, members in [(None, fields), *((name, rows.fields) for name, rows in children.items())]:
        ends_of_links = {end for name, spec in members.items() if spec.of for end in (name, spec.of)}
        for name, spec in members.items():
            if spec.type == "reference" and spec.match and name not in ends_of_links:
                path = f"{child}.{name}" if child else name
                label = names.setdefault((spec.to, spec.relation or name), path) if spec.to else RELATIVES
                several = (*spec.system.items(),) if isinstance(spec.system, dict) else ()
                system = spec.system if isinstance(spec.system, str) else None
                namings.setdefault(label, []).append(Naming(name, child, spec.by, system, several))
    for by in dict.fromkeys(naming.by for naming in namings.get(RELATIVES, ())):
        namings[RELATIVES].append(Naming(by or "local_id", by=by, names_holder=True))
    return [Attribute(label, "reference", [], namings=(*found,)) for label, found in namings.items()]


def _describing_the_entity(attributes: list[Attribute]) -> set[str]:
    """Of each kind that an entity has one of, the attribute that is named after the kind, or else the first."""
    first = {attribute.kind: attribute.name for attribute in reversed(attributes)}
    first |= {attribute.kind: attribute.name for attribute in attributes if attribute.name == attribute.kind}
    if "person_name" in first and "business_name" in first:
        # A person and an employer, or a company and a contact. A name that was set apart is the other's.
        apart = [kind for kind in ("person_name", "business_name") if first[kind] != kind]
        is_person = not first.keys().isdisjoint(("birth_date", "sex"))
        if apart and (is_person or "person_name" not in apart):
            first.pop("business_name")
        elif apart:
            first.pop("person_name")
    return set(first.values())


def country_fields(
    spec: Field, siblings: Mapping[str, Field], of_record: Mapping[str, Field]
) -> tuple[str | None, str | None, bool]:
    """The country field and the address line that say how to read a field, and whether its child list inherits them."""
    if spec.type != "phone" and (spec.issuer or "").lower().removesuffix("_unchecked") not in _NATIONAL_ISSUERS:
        return None, None, False
    if any(beside := _telling_fields(spec, siblings)):
        return *beside, False
    inherited = _telling_fields(spec, of_record)
    return *inherited, any(inherited)


def _telling_fields(spec: Field, fields: Mapping[str, Field]) -> tuple[str | None, str | None]:
    """Those of the field's own group come first."""
    names = sorted(fields, key=lambda name: fields[name].group != spec.group)
    lines = (name for name in names if fields[name].type == "address" and fields[name].match == spec.match)
    return next((name for name in names if fields[name].type == "country"), None), next(lines, None)


def _default_name(kind: Kind, spec: Field, path: str) -> str:
    if kind in POOLED_KINDS:
        return kind
    return spec.issuer or path


def _origin_with_room(attribute: Attribute, fresh: Origin, field_type: FieldType) -> Origin:
    for origin in attribute.origins:
        if (origin.child, origin.group) == (fresh.child, fresh.group) and field_type not in origin.fields:
            return origin
    attribute.origins.append(fresh)
    return fresh
