"""The menu."""

from typing import NamedTuple

from mdm.model.access import Permission


class Entry(NamedTuple):
    label: str
    path: str
    icon: str
    """A symbol of `static/icons.svg`."""
    permission: Permission
    key: str = ""
    """Pressed after `g`, it goes there."""


MENU: dict[str, list[Entry]] = {
    "Work": [
        Entry("Dashboard", "/", "dashboard", Permission.MONITOR, "h"),
        Entry("Review", "/review", "review", Permission.STEWARD, "r"),
        Entry("Search", "/search", "search", Permission.READ, "f"),
        Entry("Compare", "/compare", "compare", Permission.READ, "c"),
        Entry("Add a record", "/add", "add", Permission.WRITE, "a"),
    ],
    "Repair": [
        Entry("Rejected rows", "/rejects", "reject", Permission.STEWARD),
        Entry("Dead letters", "/dead-letters", "letter", Permission.STEWARD),
    ],
    "Oversee": [
        Entry("Reports", "/reports", "report", Permission.REPORT, "p"),
        Entry("Subscribers", "/subscribers", "send", Permission.MONITOR),
        Entry("Audit log", "/audit", "audit", Permission.AUDIT),
        Entry("Erasures", "/erasures", "lock", Permission.ERASE),
        Entry("Administration", "/admin", "admin", Permission.ADMINISTER),
    ],
}
