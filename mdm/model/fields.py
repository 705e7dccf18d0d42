"""Typed fields and child lists."""

from typing import Literal

from pydantic import model_validator

from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import Names, Settings, short_form

FieldType = Literal[
    "person_name", "title", "given_name", "middle_name", "family_name", "generation",
    "business_name",
    "address", "address_2", "house_number", "street", "unit", "city", "region", "postcode", "country",
    "coordinates", "latitude", "longitude",
    "phone", "email", "website", "identifier", "sex", "birth_date", "birth_order", "multiple_birth",
    "date", "number", "code", "string", "text", "reference",
]  # fmt: skip
"""`person_name` and `address` hold a whole value, or as much of it as the other fields leave out.
`code` is a category or other code, `string` a short label, and `text` a title or description. A `reference` names
another record."""

RESERVED_NAMES = ("system", "local_id", "updated_at", "euid", "record", "entity")
"""Columns that stand beside the fields in records and exports."""

PUBLIC_ISSUERS = ("gtin", "upc", "ean", "isbn", "issn", "isin", "lei", "siren", "siret", "abn", "acn")
"""Their numbers are printed on goods or listed in public registers, so they are not masked."""

_OF_REFERENCES = ("to", "relation", "system", "by", "of", "start", "end", "attributes")


class Field(Settings):
    """One field. In `mdm.yaml`, its type alone may stand for the whole.

    Its type decides what it is compared with:

    - `person_name`, `title`, `given_name`, `middle_name`, `family_name` and `generation` make one name. `person_name`
      holds it whole.
    - `address`, `address_2`, `house_number`, `street`, `unit`, `city`, `region`, `postcode` and `country` make one
      address. `address` holds whatever the other fields leave out.
    - `coordinates`, `latitude` and `longitude` make one place.
    - A `business_name`, `phone`, `email` or `website` meets any field of its type, so a home phone can match a mobile.
    - An `identifier` meets those of the same `issuer`.
    - Any other field meets only itself. A `code` is a category, a `string` a short label, and a `text` a title or
      description.
    """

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
    """Whether it is masked. By default identifiers are, except public ones: GTIN, UPC, EAN, ISBN, ISSN, ISIN, LEI,
    SIREN, SIRET, ABN and ACN."""
    standardizer: str | None = None
    """A plug-in that replaces the type's own standardizer."""
    to: str | None = None
    """The entity type that a reference names. By default, its own."""
    relation: str | None = None
    """What a reference's links are called, such as `parent`. By default, the field's name."""
    system: str | dict[str, str] | None = None
    """Whose local id a reference holds: one system, or one for each stating system. By default, the record's own.
    `NULL`, `N/A` and the like name nothing, and `4711.0` is `4711`."""
    by: str | None = None
    """An identifier field of the other type, such as `lei`, whose value a reference holds in place of a local id.
    Letter case, punctuation and leading zeros do not count. It is sensitive unless that identifier is public."""
    of: str | None = None
    """In a file of links, the reference beside this one that names where the link starts."""
    start: str | None = None
    """The date field with the first day of a reference's link. A year alone covers that year, and a date that is
    empty or cannot be read leaves its end open."""
    end: str | None = None
    """The date field with its last day."""
    attributes: Names = []
    """The fields that describe a reference's link, such as a role or a share."""

    _short = short_form("type", str)

    @model_validator(mode="after")
    def _issues_only_identifiers(self) -> "Field":
        if self.issuer and self.type != "identifier":
            raise Mistake(("issuer",), "only a field of the type identifier has an issuer.")
        return self

    @model_validator(mode="after")
    def _only_references_refer(self) -> "Field":
        for setting in () if self.type == "reference" else _OF_REFERENCES:
            if getattr(self, setting):
                raise Mistake((setting,), f"only a field of the type reference has '{setting}'.")
        return self

    @property
    def dates(self) -> list[str]:
        return [name for name in (self.start, self.end) if name]

    @property
    def companions(self) -> list[str]:
        """The other fields that make up a reference's link."""
        return [*([self.of] if self.of else []), *self.dates, *self.attributes]

    @property
    def masked(self) -> bool:
        is_number = self.type == "identifier" or bool(self.by)
        private = is_number and (self.issuer or self.by or "").lower() not in PUBLIC_ISSUERS
        return private if self.sensitive is None else self.sensitive


class ChildList(Settings):
    """Rows of which a record may hold any number, such as addresses."""

    fields: dict[str, Field]
    """Each field's type, or its settings."""
    subtype: str | None = None
    """The field that says what sort of row this is, such as billing or shipping."""
    former: bool = False
    """The index fills it, with the values that updates replace in other fields of the same attributes. It keeps a
    newborn's temporary name, but not a name of which only the given name changed, nor a value that was only emptied.
    Nothing is kept of a steward's edit, of a deleted record, or when a held update is judged to be another person. A
    former value is masked as the present one is."""

    @model_validator(mode="after")
    def _subtype_is_a_field(self) -> "ChildList":
        if not self.fields:
            raise Mistake(("fields",), "a child list needs at least one field.")
        if self.subtype:
            must_be_one_of(self.subtype, self.fields, "field", "subtype")
        return self
