"""The URIs of those who issue identifiers, such as national numbers."""

from collections.abc import Iterable, Mapping
from urllib.parse import quote

from mdm.standardize.identifier import issuer_named

_WELL_KNOWN = {
    "ssn": "http://hl7.org/fhir/sid/us-ssn",
    "us.ssn": "http://hl7.org/fhir/sid/us-ssn",
    "nhs": "https://fhir.nhs.uk/Id/nhs-number",
    "gb.nhs": "https://fhir.nhs.uk/Id/nhs-number",
}
_ALIASES = {
    "urn:oid:2.16.840.1.113883.4.1": _WELL_KNOWN["ssn"],
    "urn:oid:2.16.840.1.113883.2.1.4.1": _WELL_KNOWN["nhs"],
}
NATIONAL = (*_WELL_KNOWN.values(), *_ALIASES)


class Issuers:
    def __init__(self, given: Mapping[str, str], names: Iterable[str]) -> None:
        self.uris = {
            name: given.get(name) or _WELL_KNOWN.get(issuer_named(name), f"urn:mdm:identifier:{quote(name)}")
            for name in names
        }

    def named(self, uri: str | None) -> str | None:
        return next((name for name, known in self.uris.items() if known in (uri, _ALIASES.get(uri or ""))), None)
