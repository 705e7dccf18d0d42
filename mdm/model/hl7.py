"""The `hl7` section of `mdm.yaml`."""

from collections.abc import Collection
from datetime import timedelta
from typing import Annotated

from pydantic import Field

from mdm.model.access import Role
from mdm.model.durations import Duration
from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import Names, Settings


class Sender(Settings):
    systems: Names = []
    """The only systems whose records it may write and merge. With none, it can only query."""
    role: str = Role.WRITER
    """Decides whether it may query and write, and what is masked for it."""


class Hl7(Settings):
    authorities: dict[str, Names] = {}
    """Each system's assigning authority, by namespace id, OID or both. By default, the system's name.

    While this is empty, a port that needs no certificate makes a system of a new authority, and adds it to `systems`.
    """
    euid: str = "EUID"
    """The assigning authority of the EUID."""
    senders: dict[str, Sender] = {}
    """By the common name of the client's certificate. With `--mllp-ca`, nobody else is answered."""
    max_connections: int = Field(100, ge=1)
    """Any more are closed at once."""
    idle: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(minutes=10)
    """A connection is closed when no whole message has come for so long."""

    def check(self, systems: Collection[str], roles: Collection[str]) -> None:
        for name in self.authorities:
            must_be_one_of(name, systems, "system", "authorities", name)
        names = [name.casefold() for name in (self.euid, *(n for names in self.authorities.values() for n in names))]
        if len(set(names)) < len(names):
            raise Mistake(("authorities",), "an authority is given twice. Each system needs its own.")
        for name, sender in self.senders.items():
            must_be_one_of(sender.role, roles, "role", "senders", name, "role")
            for system in sender.systems:
                must_be_one_of(system, systems, "system", "senders", name, "systems")
