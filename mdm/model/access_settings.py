"""The `access` section of `mdm.yaml`: a hub's own roles, single sign-on and sessions."""

from collections.abc import Iterable, Mapping
from typing import Annotated
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, SecretStr, model_validator

from mdm.model.access import ALL_FIELDS, GRANTS, Caller, Grant, Permission, Role
from mdm.model.entity_type import EntityType
from mdm.model.mistakes import Mistake, must_be_a_name, must_be_one_of
from mdm.model.settings import ONE_OR_MORE, Names, Settings
from mdm.model.transport import is_this_machine


def protected_url(url: str) -> str:
    parts = urlsplit(url)
    local = parts.scheme == "http" and is_this_machine(parts.hostname or "")
    if not parts.hostname or not (local or parts.scheme == "https"):
        raise ValueError("give an address that starts with https://. Only loopback may use http://.")
    return url


ProtectedUrl = Annotated[str, AfterValidator(protected_url)]


class RoleSettings(Settings):
    """Where it has the name of a built-in role, what is left out stays as it was."""

    permissions: Annotated[list[Permission], ONE_OR_MORE] | None = None
    """What the role may do. A new role needs at least one."""
    sees: Names | None = None
    """The sensitive fields that it may see, or `all`. A field is `FIELD` or `CHILD.FIELD`, after any `TYPE:`."""
    hides: Names = []
    """Further fields that are masked for it."""
    reads_notes: bool = False
    """Shows it notes and reasons although some field is masked for it. A note may quote that field. While any field is
    masked, so is each run of nine or more digits in a note, except an EUID."""


class OpenId(Settings):
    """Single sign-on, by the authorization code flow with PKCE.

    The ID token's signature (RSA or ECDSA), issuer, audience, nonce and expiry are checked. A user is known by the
    provider's subject and never by name or e-mail, so no local account can be taken over. A name that is taken gets a
    suffix. Signing out here does not sign out there.

    Entra ID lists no groups for someone who is in over 200, and their sign-in is refused. Have it send only the groups
    that are assigned to the application, or assign app roles and set `groups_claim: roles`.
    """

    issuer: ProtectedUrl
    """The provider's address."""
    client_id: str
    """The client that is registered there."""
    client_secret: SecretStr | None = None
    """Leave it out for a public client."""
    label: str = "single sign-on"
    """The button reads "Sign in with" this."""
    scopes: Names = ["profile", "email"]
    """Asked for besides `openid`. Some providers send groups only for a `groups` scope."""
    groups_claim: str = "groups"
    """Read from the ID token, or else from UserInfo. It may be dotted, as in `realm_access.roles`."""
    groups: dict[str, Names] = Field(min_length=1)
    """The roles of each group's members. Nobody else gets in."""


class AccessSettings(Settings):
    url: ProtectedUrl | None = None
    """The pages' address as browsers know it, for redirects, links and alerts. By default, that of the request."""
    roles: dict[str, RoleSettings] = {}
    """Roles of the hub's own, and changes to the built-in ones."""
    oidc: OpenId | None = None
    """Single sign-on with OpenID Connect."""
    idle_minutes: int = Field(default=30, ge=2, le=10_080)
    """A session ends after so long unused."""
    session_hours: int = Field(default=12, ge=1, le=720)
    """A session ends after so long in all."""

    @property
    def grants(self) -> dict[str, Grant]:
        grants = {str(name): grant for name, grant in GRANTS.items()}
        for name, role in self.roles.items():
            base = grants.get(name, Grant(frozenset()))
            permissions = base.permissions if role.permissions is None else frozenset(role.permissions)
            permissions |= {Permission.MONITOR}  # Or its users would have no first page.
            sees = base.sees if role.sees is None else frozenset(role.sees)
            grants[name] = Grant(permissions, sees, frozenset(role.hides), role.reads_notes)
        return grants

    def caller(
        self, name: str, roles: Iterable[str], systems: Iterable[str] = (), via: str = "api", address: str | None = None
    ) -> Caller:
        return Caller(name, ", ".join(roles), tuple(systems), via, address, self.grants)

    def check(self, entity_types: Mapping[str, EntityType]) -> None:
        fields = dict.fromkeys(
            prefix + field
            for name, spec in entity_types.items()
            for prefix in ("", f"{name}:")
            for field in spec.all_fields
        )
        for name, role in self.roles.items():
            for field in role.sees or ():
                must_be_one_of(field, [ALL_FIELDS, *fields], "field", "roles", name, "sees")
            for field in role.hides:
                must_be_one_of(field, fields, "field", "roles", name, "hides")

    @model_validator(mode="after")
    def _roles_are_usable(self) -> "AccessSettings":
        for name, role in self.roles.items():
            must_be_a_name(name, "roles")
            if name not in GRANTS and not role.permissions:
                raise Mistake(("roles", name), f"a new role needs permissions, from: {', '.join(Permission)}.")
        grants = self.grants
        if Permission.ADMINISTER not in grants[Role.ADMIN].permissions:
            raise Mistake(("roles", "admin", "permissions"), "the role admin must keep 'administer'.")
        for name, grant in grants.items():
            needing = grant.permissions & {Permission.STEWARD, Permission.APPROVE, Permission.WRITE}
            if needing and Permission.READ not in grant.permissions:
                raise Mistake(
                    ("roles", name, "permissions"), f"'{min(needing)}' shows records, so it needs 'read' too."
                )
        for group, roles in self.oidc.groups.items() if self.oidc else ():
            for given in roles:
                must_be_one_of(given, grants, "role", "oidc", "groups", group)
        return self
