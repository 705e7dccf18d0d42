"""The `fhir` section of `mdm.yaml`."""

from collections.abc import Collection, Mapping
from typing import Annotated

from pydantic import Field

from mdm.model.entity_type import EntityType
from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import Settings

OWN_SYSTEM = "fhir"

Uri = Annotated[str, Field(pattern=r"^[A-Za-z][A-Za-z0-9+.-]*:[^\s|]+$")]


class Fhir(Settings):
    entity_type: str | None = None
    """Served as `Patient`. By default, the first named `person` or `patient`, or with that template or a birth date."""
    system: str = OWN_SYSTEM
    """Takes the new Patients that name no record. If it is not among the hub's `systems`, each must name one."""
    euid: Uri = "urn:mdm:euid"
    """The URI of the EUID."""
    systems: dict[str, Uri] = {}
    """The URI of each system's local ids."""
    identifiers: dict[str, Uri] = {}
    """The URI of each issuer, or of an identifier field that has none."""

    def patient_type(self, entity_types: Mapping[str, EntityType]) -> str | None:
        people = (name for name, entity_type in entity_types.items() if is_person(name, entity_type))
        return self.entity_type or next(people, None)

    def check(self, entity_types: Mapping[str, EntityType], systems: Collection[str]) -> None:
        if self.entity_type:
            must_be_one_of(self.entity_type, entity_types, "entity type", "entity_type")
        if self.system != OWN_SYSTEM:
            must_be_one_of(self.system, systems, "system", "system")
        for name in self.systems:
            must_be_one_of(name, systems, "system", "systems", name)
        served = self.patient_type(entity_types)
        fields = entity_types[served].all_fields if served else {}
        issuers = [
            field.attribute or field.issuer or name for name, field in fields.items() if field.type == "identifier"
        ]
        for name in self.identifiers:
            must_be_one_of(name, issuers, "issuer or identifier field", "identifiers", name)
        uris = [self.euid, *self.systems.values(), *self.identifiers.values()]
        if len(set(uris)) < len(uris):
            raise Mistake((), "a URI is given twice. Each system and issuer needs its own.")


def is_person(name: str, spec: EntityType) -> bool:
    has_birth_date = any(field.type == "birth_date" for field in spec.fields.values())
    return name in ("person", "patient") or spec.template == "person" or has_birth_date
