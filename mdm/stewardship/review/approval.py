"""The second-approver rule: which commands wait for another person, and who cannot give one."""

from mdm.model.access import Caller, ForbiddenError
from mdm.model.stewardship import Stewardship
from mdm.services.live.commands import DECISIONS

_JOINING_OR_PARTING = set(DECISIONS) - {"lock", "unlock"}


def needs_approval(settings: Stewardship, kind: str = "merge") -> bool:
    return settings.second_approver and kind in _JOINING_OR_PARTING


def refuse_unapproved(settings: Stewardship, caller: Caller, kind: str) -> None:
    """The pages send only what has been approved, and Python and the command line have the database's credentials."""
    if needs_approval(settings, kind) and caller.via not in ("pages", "python", "command"):
        raise ForbiddenError("This decision needs a second approver. Make it on the steward pages.")
