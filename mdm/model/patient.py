"""The fields that patients from HL7 and FHIR files get. The readers' columns have the same names."""

from typing import Any

_USE = {"use": {"type": "code", "match": False}}
_NAME = {name: name for name in ("title", "given_name", "middle_name", "family_name", "generation")}
_ADDRESS = {name: name for name in ("address", "address_2", "city", "region", "postcode", "country")}
_LABEL = {"type": "code", "match": False}

PATIENT: dict[str, Any] = {
    "fields": {
        **_NAME,
        "sex": "sex",
        "birth_date": "birth_date",
        "multiple_birth": "multiple_birth",
        "birth_order": "birth_order",
        "mothers_maiden_name": {"type": "family_name", "attribute": "mother"},
        "deceased": _LABEL,
        "death_date": "date",
        "ssn": {"type": "identifier", "issuer": "ssn"},
        "nhs_number": {"type": "identifier", "issuer": "nhs"},
        **dict.fromkeys(("national_id", "health_card", "drivers_license", "passport"), "identifier"),
    },
    "children": {
        "names": {"subtype": "use", "fields": _USE | _NAME},
        "addresses": {"subtype": "use", "fields": _USE | _ADDRESS},
        "phones": {"subtype": "use", "fields": _USE | {"phone": "phone"}},
        # HL7 sends these in a field of their own, so one list may change while the other is left unsaid.
        "work_phones": {"fields": {"phone": {"type": "phone", "group": "work"}}},
        "emails": {"subtype": "use", "fields": _USE | {"email": "email"}},
        # Numbers of different issuers cannot be compared with each other.
        "identifiers": {"fields": {"type": _LABEL, "issuer": _LABEL, "value": _LABEL | {"sensitive": True}}},
        "former": {
            "former": True,
            "fields": {name: name for name in (*_NAME, *_ADDRESS, "phone", "email") if name != "title"},
        },
    },
}
