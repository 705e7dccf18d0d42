"""Which system each assigning authority is."""

from mdm.connectors.hl7.events import Number, is_oid
from mdm.connectors.hl7.message import escaped
from mdm.model.config import HubConfig


class Authorities:
    def __init__(self, config: HubConfig) -> None:
        self._euid = config.hl7.euid
        self._names = {system: [*config.hl7.authorities.get(system, ())] for system in config.systems}
        for source in config.sources.values():
            if source.is_hl7:
                self._names[source.system] += filter(None, map(source.options.get, ("authority", "oid")))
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
        namespace = next((name for name in self._names.get(system, ()) if not is_oid(name)), system)
        oid = self._oid(system) or (namespace if is_oid(namespace) else "")
        return f"{escaped(local_id)}^^^{'' if namespace == oid else escaped(namespace)}{oid and f'&{oid}&ISO'}^MR"

    def euid(self, euid: str) -> str:
        return f"{escaped(euid)}^^^{f'&{self._euid}&ISO' if is_oid(self._euid) else escaped(self._euid)}^PE"

    def _oid(self, system: str) -> str:
        return next((name for name in self._names.get(system, ()) if is_oid(name)), "")
