"""The URIs that say whose an identifier is, and the EUID as a resource's id."""

import re
from urllib.parse import quote

from mdm.connectors.patients.issuers import NATIONAL, Issuers
from mdm.connectors.patients.resources import Json
from mdm.model.config import HubConfig
from mdm.services.live.commands import RecordId

_FOREIGN = re.compile(r"([A-Za-z][A-Za-z0-9+.-]*:[^\s|]+)\|(.+)")


def resource_id(euid: str) -> str:
    """An id takes only letters, digits, `-` and `.`."""
    return re.sub(r"[^A-Za-z0-9-]", lambda found: f".{ord(found[0]):02X}", euid)


def euid_of(resource_id: str) -> str:
    return re.sub(r"\.(2E|3A|5F)", lambda found: chr(int(found[1], 16)), resource_id)


class Domains:
    def __init__(self, config: HubConfig, issuers: Issuers) -> None:
        settings = config.fhir
        self.euid = settings.euid
        self.own_system = settings.system if settings.system in config.systems else None
        self.of_system = {name: settings.systems.get(name, f"urn:mdm:system:{quote(name)}") for name in config.systems}
        self.of_issuer, self.issuer = issuers.uris, issuers.named

    def system(self, uri: str | None) -> str | None:
        return next((name for name, system_uri in self.of_system.items() if system_uri == uri), None)

    def knows(self, uri: str | None) -> bool:
        return bool(uri == self.euid or self.system(uri) or self.issuer(uri))

    def record(self, uri: str | None, value: str | None) -> RecordId | None:
        """The record that an identifier would name. One of an unknown domain is kept whole, in FHIR's own system."""
        if value and (system := self.system(uri)):
            return RecordId(system=system, local_id=value)
        if self.own_system and not (self.knows(uri) or uri in NATIONAL) and _FOREIGN.fullmatch(f"{uri}|{value or ''}"):
            return RecordId(system=self.own_system, local_id=f"{uri}|{value}")
        return None

    def identifier(self, system: str, local_id: str) -> Json:
        if system == self.own_system and (foreign := _FOREIGN.fullmatch(local_id)):
            return {"system": foreign[1], "value": foreign[2]}
        return {"system": self.of_system.get(system, f"urn:mdm:system:{quote(system)}"), "value": local_id}
