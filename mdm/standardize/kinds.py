"""The registry of kinds of value."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property

import polars as pl

from mdm.model.attributes import Kind
from mdm.standardize import address, business_name, numbers, person_name, phone
from mdm.standardize.births import BirthOrderReader, MultipleBirthReader
from mdm.standardize.dates import DateReader
from mdm.standardize.email import EmailReader
from mdm.standardize.identifier import IdentifierReader
from mdm.standardize.merging import Merge
from mdm.standardize.plain import LabelReader, SexReader, TextReader
from mdm.standardize.reader import Context, Reader, schema_of
from mdm.standardize.website import WebsiteReader


@dataclass(frozen=True)
class Rules:
    schema: pl.Schema
    reader: Callable[[Context, str], Reader]
    """Makes the reader for a type of field."""
    merge: Merge | None = None
    """Makes values from the fields' parts. Without it, the one field's parts are the value."""
    qualifiers: tuple[str, ...] = ()
    """Parts that make no value on their own."""

    @cached_property
    def essentials(self) -> list[str]:
        return [part for part in self.schema if part not in self.qualifiers]


KINDS: Mapping[Kind, Rules] = {
    "person_name": Rules(
        schema_of(person_name.PARTS), person_name.NameGrammar, person_name.merge, person_name.QUALIFIERS
    ),
    "business_name": Rules(
        schema_of(business_name.PARTS), business_name.BusinessGrammar, business_name.merge, ("legal_form",)
    ),
    "address": Rules(
        schema_of((*address.PARTS, *address.QUALIFIERS)), address.reader, address.merge, address.QUALIFIERS
    ),
    "coordinates": Rules(numbers.CoordinateReader.schema, numbers.CoordinateReader, numbers.merge_coordinates),
    "phone": Rules(phone.PhoneReader.schema, phone.PhoneReader, qualifiers=("country", "extension")),
    "email": Rules(EmailReader.schema, EmailReader),
    "website": Rules(WebsiteReader.schema, WebsiteReader),
    "identifier": Rules(IdentifierReader.schema, IdentifierReader, qualifiers=("valid",)),
    "sex": Rules(SexReader.schema, SexReader),
    "birth_date": Rules(DateReader.schema, DateReader, qualifiers=("valid",)),
    "birth_order": Rules(BirthOrderReader.schema, BirthOrderReader),
    "multiple_birth": Rules(MultipleBirthReader.schema, MultipleBirthReader),
    "date": Rules(DateReader.schema, DateReader, qualifiers=("valid",)),
    "number": Rules(numbers.NumberReader.schema, numbers.NumberReader),
    "code": Rules(LabelReader.schema, LabelReader),
    "string": Rules(LabelReader.schema, LabelReader),
    "text": Rules(TextReader.schema, TextReader),
}
