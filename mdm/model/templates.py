"""The fields that an entity type gets from its `template`."""

from typing import Literal

Template = Literal["person", "organization", "product"]

_CONTACT = {name: name for name in ("address", "address_2", "city", "region", "postcode", "country", "phone", "email")}

TEMPLATES: dict[str, dict[str, str | dict[str, str]]] = {
    "person": {
        "full_name": "person_name",
        **{name: name for name in ("title", "given_name", "middle_name", "family_name", "generation")},
        "sex": "sex",
        "birth_date": "birth_date",
        "national_id": "identifier",
        **_CONTACT,
    },
    "organization": {
        "name": "business_name",
        "trading_name": "business_name",
        "registration_number": "identifier",
        "tax_number": "identifier",
        **_CONTACT,
        "website": "website",
    },
    "product": {
        "name": "text",
        "description": "text",
        "brand": "string",
        "model": "code",
        "gtin": {"type": "identifier", "issuer": "gtin"},
        "category": "string",
        "price": "number",
    },
}
