"""The parts of FHIR's resources that the hub reads, and helpers for those that it writes."""

from collections.abc import Iterable
from datetime import date
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, ValidationError
from pydantic.alias_generators import to_camel

from mdm.connectors.patients.errors import FhirError

Json = dict[str, Any]
T = TypeVar("T")

MOTHERS_MAIDEN_NAME = "http://hl7.org/fhir/StructureDefinition/patient-mothersMaidenName"
GENDERS = {"m": "male", "f": "female", "x": "other"}
MOST_ENTRIES = 1000
SUBSETTED = "SUBSETTED"
"""The tag of a resource that is shown only in part."""

_DATE = r"^\d{4}(-\d\d(-\d\d)?)?$"


def _on_calendar(text: str) -> str:
    try:
        date.fromisoformat(f"{text}-01-01"[:10])
    except ValueError:
        raise ValueError("that day is not on the calendar") from None
    return text


# XML does not say whether a lone element is one of a list.
_ONE_OR_MANY = BeforeValidator(lambda value: value if isinstance(value, list) else [value])
Many = Annotated[list[T], _ONE_OR_MANY, Field(max_length=200)]
Date = Annotated[str, Field(pattern=_DATE), AfterValidator(_on_calendar)]


class Element(BaseModel, extra="allow", alias_generator=to_camel, str_strip_whitespace=True):
    pass


class Resource(Element):
    @classmethod
    def parse(cls, body: object) -> Self:
        if not isinstance(body, dict) or body.get("resourceType") != cls.__name__:
            raise FhirError(400, "structure", f"The body must be a {cls.__name__} resource.")
        if body.keys() & {"modifierExtension", "implicitRules"}:
            raise FhirError(422, "extension", "The hub may not ignore modifierExtension or implicitRules.")
        try:
            return cls.model_validate(body)
        except ValidationError as error:
            faults = (
                f"{cls.__name__}.{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:20]
            )
            raise FhirError(400, "invalid", "; ".join(faults)) from None


class Period(Element):
    end: str | None = None


class Dated(Element):
    use: str | None = None
    period: Period | None = None

    @property
    def is_past(self) -> bool:
        end = self.period.end if self.period else None
        return self.use in ("old", "maiden") or (end is not None and end < date.today().isoformat()[: len(end)])


class Coding(Element):
    code: str | None = None


class Concept(Element):
    coding: Many[Coding] = Field(default_factory=list)


class Identifier(Dated):
    system: str | None = None
    value: str | None = None
    type: Concept | None = None

    @property
    def types(self) -> list[str]:
        return [coding.code for coding in self.type.coding if coding.code] if self.type else []

    @property
    def is_record_number(self) -> bool:
        return any(code in ("MR", "PI") for code in self.types)


class HumanName(Dated):
    text: str | None = None
    family: str | None = None
    given: Many[str | None] = Field(default_factory=list)
    prefix: Many[str | None] = Field(default_factory=list)
    suffix: Many[str | None] = Field(default_factory=list)


class ContactPoint(Dated):
    system: str | None = None
    value: str | None = None


class Address(Dated):
    text: str | None = None
    line: Many[str | None] = Field(default_factory=list)
    city: str | None = None
    state: str | None = None
    postal_code: str | None = None
    country: str | None = None


class Reference(Element):
    reference: str | None = None
    identifier: Identifier | None = None


class Link(Element):
    other: Reference
    type: Literal["replaced-by", "replaces", "refer", "seealso"]


class Extension(Element):
    url: str | None = None
    value_string: str | None = None


class Meta(Element):
    last_updated: str | None = None
    tag: Many[Coding] = Field(default_factory=list)


class Patient(Resource):
    id: str | None = None
    meta: Meta = Field(default_factory=Meta)
    extension: Many[Extension] = Field(default_factory=list)
    identifier: Many[Identifier] = Field(default_factory=list)
    active: bool | None = None
    name: Many[HumanName] = Field(default_factory=list)
    telecom: Many[ContactPoint] = Field(default_factory=list)
    gender: Literal["male", "female", "other", "unknown"] | None = None
    birth_date: Date | None = None
    deceased_boolean: bool | None = None
    deceased_date_time: Annotated[str, Field(pattern=r"^\d{4}(-\d\d(-\d\d([T ].+)?)?)?$")] | None = None
    address: Many[Address] = Field(default_factory=list)
    multiple_birth_boolean: bool | None = None
    multiple_birth_integer: Annotated[int, Field(ge=1)] | None = None
    link: Many[Link] = Field(default_factory=list)


class OperationParameter(Element):
    name: str
    resource: Json | None = None
    value_boolean: bool | None = None
    value_integer: int | None = None
    value_string: str | None = None
    value_uri: str | None = None
    value_code: str | None = None
    value_instant: str | None = None
    value_identifier: Identifier | None = None

    @property
    def text(self) -> str:
        return self.value_string or self.value_uri or self.value_code or self.value_instant or ""


class Parameters(Resource):
    parameter: Many[OperationParameter] = Field(default_factory=list)

    def named(self, *known: str) -> dict[str, list[OperationParameter]]:
        if any(parameter.name not in known for parameter in self.parameter):
            raise FhirError(400, "not-supported", f"This operation takes only the parameters {', '.join(known)}.")
        return {name: [parameter for parameter in self.parameter if parameter.name == name] for name in known}


class EntryRequest(Element):
    method: Literal["GET", "POST", "PUT", "DELETE"]
    url: str
    if_match: str = "*"
    if_none_exist: str = ""


class Entry(Element):
    resource: Json | None = None
    request: EntryRequest


class Bundle(Resource):
    type: Literal["batch", "transaction"]
    entry: Annotated[list[Entry], _ONE_OR_MANY, Field(max_length=MOST_ENTRIES)] = Field(default_factory=list)


def element(**members: Any) -> Json:
    """FHIR allows nothing empty. Give the members in the specification's order, which XML must keep."""
    kept = {
        name: [item for item in member if item] if isinstance(member, list) else member
        for name, member in members.items()
    }
    return {name: value for name, value in kept.items() if value not in (None, "", [], {})}


def outcome(severity: str, issue: str, diagnostics: Iterable[str]) -> Json:
    issues = [{"severity": severity, "code": issue, "diagnostics": diagnostic} for diagnostic in diagnostics]
    return {"resourceType": "OperationOutcome", "issue": issues}
