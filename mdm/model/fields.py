"""Typed fields and child lists."""

from typing import Literal

from pydantic import model_validator

from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import Settings, short_form

FieldType = Literal[
    "person_name", "title", "given_name", "middle_name", "family_name", "generation",
    "business_name",
    "address", "address_2", "house_number", "street", "unit", "city", "region", "postcode", "country",
    "coordinates", "latitude", "longitude",
    "phone", "email", "website", "identifier", "sex", "birth_date", "birth_order", "multiple_birth",
    "date", "number", "code", "string", "text",
]  # fmt: skip
"""`person_name` and `address` hold a whole value, or as much of it as the other fields leave out.
`code` is a category or reference, `string` a short label, and `text` a title or description."""

RESERVED_NAMES = ("system", "local_id", "updated_at", "euid", "record", "entity")
"""Columns that stand beside the fields in records and exports."""

PUBLIC_ISSUERS = ("gtin", "upc", "ean", "isbn", "issn", "isin", "lei", "siren", "siret", "abn", "acn")
"""Their numbers are printed on goods or listed in public registers, so they are not masked."""


class Field(Settings):
    """One field. In `mdm.yaml`, its type alone may stand for the whole."""

    type: FieldType
    """Decides how the field is standardized and compared."""
    issuer: str | None = None
    """Who issues an identifier, such as `ssn`. It is compared only within one issuer, and by that one's validity
    rule."""
    group: str | None = None
    """Tells apart two names or addresses of one record, such as `home` and `work`."""
    attribute: str | None = None
    """What the field is compared as. Set it to keep, say, a mother's name apart from the person's own."""
    match: bool = True
    """Whether the field is evidence, or only carried into the golden record."""
    sensitive: bool | None = None
    """Whether it is masked. By default identifiers are, except public ones such as GTIN."""
    standardizer: str | None = None
    """A plug-in that replaces the type's own standardizer."""

    _short = short_form("type", str)

    @model_validator(mode="after")
    def _issues_only_identifiers(self) -> "Field":
        if self.issuer and self.type != "identifier":
            raise Mistake(("issuer",), "only a field of the type identifier has an issuer.")
        return self

    @property
    def masked(self) -> bool:
        private = self.type == "identifier" and (self.issuer or "").lower() not in PUBLIC_ISSUERS
        return private if self.sensitive is None else self.sensitive


class ChildList(Settings):
    """Rows of which a record may hold any number, such as addresses."""

    fields: dict[str, Field]
    """Each field's type, or its settings."""
    subtype: str | None = None
    """The field that says what sort of row this is, such as billing or shipping."""

    @model_validator(mode="after")
    def _subtype_is_a_field(self) -> "ChildList":
        if not self.fields:
            raise Mistake(("fields",), "a child list needs at least one field.")
        if self.subtype:
            must_be_one_of(self.subtype, self.fields, "field", "subtype")
        return self
