"""People cannot be matched on what they share with their relatives and neighbours alone."""

from collections.abc import Collection

from mdm.model.entity_type import EntityType
from mdm.model.errors import InputError
from mdm.model.fhir import is_person

NAME_THE_COLUMN = "If a column holds one, give it a header such as name, last_name or national_id."
TYPE_THE_FIELD = "In mdm.yaml, give a matched field the type person_name, given_name, family_name or identifier."

_NAMING = ("person_name", "given_name", "family_name", "business_name", "identifier")


def refuse_anonymous_people(entity_type: str, spec: EntityType, remedy: str, empty: Collection[str] = ()) -> None:
    """`empty` are the fields and child lists that no record fills."""
    naming = [
        origin.child or field
        for attribute in spec.attributes
        for origin in attribute.origins
        for field_type, field in origin.fields.items()
        if field_type in _NAMING and not attribute.of_another
    ]
    evidence = [name for name, field in spec.all_fields.items() if field.match and name not in empty]
    if not is_person(entity_type, spec) or not evidence or any(name not in empty for name in naming):
        return
    unfilled = f" No record has a value for {', '.join(dict.fromkeys(naming))}." if naming else ""
    raise InputError(
        f"Records of the type {entity_type} have neither a name nor an identifier among the evidence "
        f"({', '.join(evidence)}), so twins, relatives and neighbours would merge.{unfilled} {remedy}"
    )
