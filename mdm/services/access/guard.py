"""What stands between a caller and the index's data: accounts, masks and the audit log."""

from collections.abc import Iterable, Set
from functools import lru_cache
from typing import Self

from mdm.model.access import ALL_FIELDS, Caller, Grant, Permission, Role
from mdm.model.mistakes import choices
from mdm.services.access.accounts import Accounts
from mdm.services.access.audit_log import AuditEntry, AuditLog
from mdm.services.access.masks import Mask, View, hidden_fields, sensitive_fields
from mdm.services.access.sessions import Sessions
from mdm.services.access.throttle import Throttle
from mdm.services.hub import Hub
from mdm.services.hub_key import HubKey, access_folder
from mdm.services.live.errors import NotFoundError
from mdm.services.system_user import system_user
from mdm.store.database import Database
from mdm.store.queue import queue_url


class Access:
    """Safe to share between threads."""

    def __init__(self, hub: Hub) -> None:
        self.hub, self.settings = hub, hub.config.access
        # With connections of its own, so that a request which holds one of the index's can always be audited.
        self.database = Database(queue_url(hub.database_url))
        self.key = HubKey(hub)
        self.sessions = Sessions(self.database, self.settings)
        self.throttle = Throttle(self.database, self.key)
        self.accounts = Accounts(self.database, self.settings, self.throttle)
        self.log = AuditLog(self.database, self.key, access_folder(hub))
        self._masks = lru_cache(256)(self._make_mask)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.engine.dispose()

    def stewards(self) -> list[str]:
        return [user.name for user in self.accounts.holding(Permission.STEWARD)]

    def former_stewards(self) -> set[str]:
        """The users who are disabled, or whose roles no longer let them decide."""
        return {user.name for user in self.accounts.users()} - set(self.stewards())

    def mask(self, caller: Caller, entity_type: str, *, reveal: bool = True) -> Mask:
        """Without `reveal`, even the sensitive fields that the caller may see are masked."""
        return self._masks(tuple(caller.grants), entity_type, reveal).unused()

    def _make_mask(self, grants: tuple[Grant, ...], entity_type: str, reveal: bool) -> Mask:
        config = self.hub.config
        if entity_type not in config.entity_types:
            raise NotFoundError(f"There is no such entity type. {choices(entity_type, config.entity_types)}")
        hidden = hidden_fields(config, entity_type, grants)
        reads_notes = not hidden or any(grant.reads_notes for grant in grants)
        if not reveal:
            hidden |= sensitive_fields(config.entity_types[entity_type])
        sees_all = reveal and any(ALL_FIELDS in grant.sees for grant in grants)
        return Mask(config, entity_type, hidden, sees_all, reads_notes)

    def show(self, caller: Caller, action: str, entity_type: str, view: View, euids: Iterable[str] = ()) -> View:
        """The view as the caller may see it. The read is in the audit log before this returns."""
        mask = self.mask(caller, entity_type)
        shown = mask.view(view)
        asked = set(euids)
        exposed = mask.exposed_among(mask.euids) | asked if mask.revealed else set()
        self.audit_read(caller, action, entity_type, mask.euids | asked, mask.revealed, exposed)
        return shown

    def audit_read(
        self, caller: Caller, action: str, entity_type: str, euids: Set[str], revealed: Iterable[str],
        exposed: Set[str], listed: Set[str] = frozenset(),
    ) -> None:  # fmt: skip
        """A reveal names only the `exposed`, whose values it showed. The `listed` were only named beside the rest."""
        fields, entries = ", ".join(sorted(revealed)), []
        if fields:
            entries.append(_entry(caller, "reveal", entity_type, exposed, f"{action}: {fields}"))
        if not fields or euids - exposed:
            entries.append(_entry(caller, action, entity_type, euids - exposed if fields else euids))
        if listed - euids:
            entries.append(_entry(caller, "listed", entity_type, listed - euids))
        self.log.record(*entries)

    def audit(
        self,
        caller: Caller,
        action: str,
        entity_type: str | None = None,
        euids: Iterable[str] = (),
        what: str | None = None,
    ) -> None:
        self.log.record(_entry(caller, action, entity_type, euids, what))


def _entry(
    caller: Caller, action: str, entity_type: str | None, euids: Iterable[str], what: str | None = None
) -> AuditEntry:
    detail = {"address": caller.address} if caller.address else {}
    return AuditEntry(caller.name, caller.via, action, entity_type, list(euids), what, detail)


def operator() -> Caller:
    """Whoever runs a command. They can read the hub's files, so no role limits them."""
    return Caller(system_user(), Role.ADMIN, via="command")
