"""Who may do what, and see what."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from mdm.model.errors import MdmError


class Permission(StrEnum):
    MONITOR = "monitor"
    """Read the dashboard, counts and metrics, which hold no personal data."""
    READ = "read"
    """Look up, search, match, and follow history and events."""
    WRITE = "write"
    """Add, update, deactivate, reactivate and delete records."""
    STEWARD = "steward"
    """Merge, split, lock values, and settle reviews and dead letters."""
    APPROVE = "approve"
    """Be the second approver of another steward's decision."""
    REPORT = "report"
    """Read and download the reports."""
    AUDIT = "audit"
    """Search and verify the audit log."""
    OPERATE = "operate"
    """Hold and replay the queue, and rewind subscribers."""
    ERASE = "erase"
    """Erase an entity, place and release legal holds, and export all that is held on one."""
    ADMINISTER = "administer"
    """Manage users and tokens, and read the rules."""


class Role(StrEnum):
    """Those that every hub has."""

    ADMIN = "admin"
    STEWARD = "steward"
    WRITER = "writer"
    READER = "reader"
    AUDITOR = "auditor"
    MONITOR = "monitor"


@dataclass(frozen=True)
class Grant:
    """What one role gives. A field is named as `FIELD` or `CHILD.FIELD`, with `TYPE:` before it for one entity type."""

    permissions: frozenset[Permission]
    sees: frozenset[str] = frozenset()
    """The sensitive fields that it may see. `all` stands for every one."""
    hides: frozenset[str] = frozenset()
    """Other fields that are masked for it."""
    reads_notes: bool = False
    """Whether it is shown free text even though some field is masked for it."""


ALL_FIELDS = "all"
PARTNER = "view:"
"""Before a view's name, the role of a token that reads that view and has no permission."""
_READING = frozenset({Permission.MONITOR, Permission.READ})
_STEWARDING = _READING | {Permission.WRITE, Permission.STEWARD, Permission.APPROVE, Permission.REPORT}

GRANTS: Mapping[str, Grant] = {
    Role.ADMIN: Grant(frozenset(Permission), sees=frozenset({ALL_FIELDS})),
    Role.STEWARD: Grant(_STEWARDING, sees=frozenset({ALL_FIELDS})),
    Role.WRITER: Grant(_READING | {Permission.WRITE}),
    Role.READER: Grant(_READING),
    Role.AUDITOR: Grant(_READING | {Permission.REPORT, Permission.AUDIT}),
    Role.MONITOR: Grant(frozenset({Permission.MONITOR})),
}


class ForbiddenError(MdmError):
    """The caller is known, and may not do this."""


@dataclass(frozen=True)
class Caller:
    name: str
    """The actor in the history."""
    role: str
    """Several are joined by commas."""
    systems: tuple[str, ...] = ()
    """The only systems whose records it may change. Empty for all."""
    via: str = "api"
    address: str | None = None
    known_roles: Mapping[str, Grant] = field(default_factory=lambda: GRANTS, compare=False, repr=False)

    @property
    def grants(self) -> list[Grant]:
        """A role that has left `mdm.yaml` gives nothing."""
        return [self.known_roles[role] for role in self.role.split(", ") if role in self.known_roles]

    @property
    def view(self) -> str | None:
        """The only view that it may read, if it is a partner."""
        return self.role.removeprefix(PARTNER) if self.role.startswith(PARTNER) else None

    def may(self, permission: Permission | str) -> bool:
        return any(Permission(permission) in grant.permissions for grant in self.grants)

    def require(self, permission: Permission) -> None:
        if self.view:
            raise ForbiddenError(f"This token reads only /api/v1/views/{self.view}.")
        if not self.may(permission):
            roles = " or ".join(role for role, grant in self.known_roles.items() if permission in grant.permissions)
            raise ForbiddenError(f"This needs the role {roles}, and '{self.name}' has the role {self.role}.")

    def merges_as_source(self, system: str) -> bool:
        """False for a steward. Anyone else may merge only the records of a system that their token is limited to."""
        if system in self.systems and self.may(Permission.WRITE) and not self.may(Permission.STEWARD):
            return True
        self.require(Permission.STEWARD)
        return False

    def require_system(self, system: str) -> None:
        if self.systems and system not in self.systems:
            raise ForbiddenError(f"'{self.name}' may change only the records of {', '.join(self.systems)}.")
