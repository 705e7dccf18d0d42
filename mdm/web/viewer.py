"""The signed-in user of one request."""

from collections import defaultdict
from collections.abc import Iterable

from mdm.model.access import Caller, Permission
from mdm.services.access.guard import Access
from mdm.services.access.masks import Mask, View, hidden_fields, sensitive_fields


class Viewer:
    """Sensitive fields are masked even for those who may see them, except on the one page after they ask.

    What a page shows is noted as it goes, and is in the audit log before the page is sent.
    """

    def __init__(self, access: Access, caller: Caller, label: str, csrf: str, revealing: bool) -> None:
        self.access, self.caller, self.name, self.label = access, caller, caller.name, label
        self.csrf, self.revealing = csrf, revealing
        self._masks: dict[str, Mask] = {}
        self._actions: dict[str, str] = {}
        self._euids: dict[str, set[str]] = defaultdict(set)
        self._listed: dict[str, set[str]] = defaultdict(set)
        self._listing_masks: dict[str, Mask] = {}

    def may(self, permission: Permission | str) -> bool:
        return self.caller.may(permission)

    def may_reveal(self, entity_type: str) -> bool:
        config = self.access.hub.config
        hidden = hidden_fields(config, entity_type, self.caller.grants)
        return bool(sensitive_fields(config.entity_types[entity_type]) - hidden)

    def mask(self, entity_type: str) -> Mask:
        if entity_type not in self._masks:
            self._masks[entity_type] = self.access.mask(self.caller, entity_type, reveal=self.revealing)
        return self._masks[entity_type]

    def listing_mask(self, entity_type: str) -> Mask:
        """For the names by which a page lists entities. Reveal does not lift it, as most are not the page's subject."""
        if entity_type not in self._listing_masks:
            self._listing_masks[entity_type] = self.access.mask(self.caller, entity_type, reveal=False)
        return self._listing_masks[entity_type]

    def show(self, action: str, entity_type: str, view: View) -> View:
        """A masked copy. Each entity in it counts as read."""
        self.audit(action, entity_type)
        return self.mask(entity_type).view(view)

    def audit(self, action: str, entity_type: str, euids: Iterable[str | None] = ()) -> None:
        """A page makes one entry, named by its first action."""
        self._actions.setdefault(entity_type, action)
        self._euids[entity_type].update(filter(None, euids))

    def audit_listed(self, entity_type: str, euids: Iterable[str | None]) -> None:
        """For those that a page only names beside its subject, such as housemates."""
        self._listed[entity_type].update(filter(None, euids))

    def record_reads(self) -> None:
        for entity_type in self._actions.keys() | self._masks.keys() | self._listed.keys():
            mask = self.mask(entity_type)
            euids = self._euids[entity_type] | mask.euids
            action, listed = self._actions.get(entity_type, "view"), self._listed[entity_type]
            if entity_type in self._actions or euids or mask.revealed:
                self.access.audit_read(self.caller, action, entity_type, euids, mask.revealed, euids, listed)
            elif listed:
                self.access.audit(self.caller, "listed", entity_type, listed)
