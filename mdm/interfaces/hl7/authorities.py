"""Which system each assigning authority is."""

import re

from mdm.connectors.hl7.events import Number
from mdm.connectors.hl7.message import escaped
from mdm.model.config import HubConfig

_OID = re.compile(r"\d+(\.\d+)+")


class Authorities:
    def __init__(self, config: HubConfig) -> None:
        self._euid = config.hl7.euid
        self._names = {system: [*config.hl7.authorities.get(system, ())] for system in config.systems}
        for source in config.sources.values():
            if source.is_hl7 and "authority" in source.options:
                self._names[source.system].append(source.options["authority"])
        for system, uri in config.fhir.systems.items():
            if uri.startswith("urn:oid:"):
                self._names[system].append(uri.removeprefix("urn:oid:"))
        self._systems = {system.casefold(): system for system in config.systems}
        self._systems |= {name.casefold(): system for system, names in self._names.items() for name in names}

    def system(self, number: Number) -> str | None:
        """A known namespace with another OID than its own is somebody else's."""
        if number.oid and (system := self._systems.get(number.oid.casefold())):
            return system
        system = self._systems.get(number.authority.casefold())
        return None if system and number.oid and self._oid(system) else system

    def is_euid(self, number: Number) -> bool:
        return self._euid.casefold() in (number.namespace.casefold(), number.oid.casefold())

    def record_number(self, system: str, local_id: str) -> str:
        """As a CX."""
        namespace = next((name for name in self._names.get(system, ()) if not _OID.fullmatch(name)), system)
        oid = self._oid(system) or (namespace if _OID.fullmatch(namespace) else "")
        return f"{escaped(local_id)}^^^{'' if namespace == oid else escaped(namespace)}{oid and f'&{oid}&ISO'}^MR"

    def euid(self, euid: str) -> str:
        return f"{escaped(euid)}^^^{f'&{self._euid}&ISO' if _OID.fullmatch(self._euid) else escaped(self._euid)}^PE"

    def _oid(self, system: str) -> str:
        return next((name for name in self._names.get(system, ()) if _OID.fullmatch(name)), "")
