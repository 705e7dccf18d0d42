"""Who may do what."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum

from mdm.model.errors import MdmError


class Permission(StrEnum):
    READ = "read"
    """Look up, search, match, and follow history and events."""
    WRITE = "write"
    """Add, update, deactivate, reactivate and delete records."""
    STEWARD = "steward"
    """Merge, split, lock values, and settle reviews and dead letters."""
    MONITOR = "monitor"
    """Read counts and metrics, which hold no personal data."""
    OPERATE = "operate"
    """Hold and replay the queue."""


class Role(StrEnum):
    ADMIN = "admin"
    STEWARD = "steward"
    WRITER = "writer"
    READER = "reader"
    MONITOR = "monitor"


GRANTS: Mapping[Role, frozenset[Permission]] = {
    Role.ADMIN: frozenset(Permission),
    Role.STEWARD: frozenset({Permission.MONITOR, Permission.READ, Permission.WRITE, Permission.STEWARD}),
    Role.WRITER: frozenset({Permission.MONITOR, Permission.READ, Permission.WRITE}),
    Role.READER: frozenset({Permission.MONITOR, Permission.READ}),
    Role.MONITOR: frozenset({Permission.MONITOR}),
}


class ForbiddenError(MdmError):
    """The caller is known, and may not do this."""


@dataclass(frozen=True)
class Caller:
    name: str
    """The actor in the history."""
    role: Role
    systems: tuple[str, ...] = ()
    """The only systems whose records it may change. Empty for all."""

    def require(self, permission: Permission) -> None:
        if permission not in GRANTS[self.role]:
            roles = " or ".join(role for role, granted in GRANTS.items() if permission in granted)
            raise ForbiddenError(f"This needs the role {roles}, and '{self.name}' has the role {self.role}.")

    def require_system(self, system: str) -> None:
        if self.systems and system not in self.systems:
            raise ForbiddenError(f"'{self.name}' may change only the records of {', '.join(self.systems)}.")
