"""The menu."""

from typing import NamedTuple

from mdm.model.access import Permission


class MenuEntry(NamedTuple):
    label: str
    path: str
    icon: str
    """A symbol of `static/icons.svg`."""
    permission: Permission
    key: str = ""
    """Pressed after `g`, it goes there."""


MENU: dict[str, list[MenuEntry]] = {
    "Work": [
        MenuEntry("Dashboard", "/", "dashboard", Permission.MONITOR, "h"),
        MenuEntry("Review", "/review", "review", Permission.STEWARD, "r"),
        MenuEntry("My decisions", "/decisions", "clock", Permission.STEWARD, "d"),
        MenuEntry("Search", "/search", "search", Permission.READ, "f"),
        MenuEntry("Compare", "/compare", "compare", Permission.READ, "c"),
        MenuEntry("Add a record", "/add", "add", Permission.WRITE, "a"),
    ],
    "Repair": [
        MenuEntry("Rejected rows", "/rejects", "reject", Permission.STEWARD),
        MenuEntry("Corrections", "/corrections", "undo", Permission.STEWARD),
        MenuEntry("Dead letters", "/dead-letters", "letter", Permission.STEWARD),
    ],
    "Oversee": [
        MenuEntry("Reports", "/reports", "report", Permission.REPORT, "p"),
        MenuEntry("Subscribers", "/subscribers", "send", Permission.MONITOR),
        MenuEntry("Audit log", "/audit", "audit", Permission.AUDIT),
        MenuEntry("Erasures", "/erasures", "lock", Permission.ERASE),
        MenuEntry("Administration", "/admin", "admin", Permission.ADMINISTER),
    ],
}
