"""The hub's own functions, which may veto or amend a transaction."""

from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from mdm.model.plugins import load_plugin
from mdm.services.live.commands import Command
from mdm.services.live.errors import RefusedError, VetoedError
from mdm.services.live.layouts import is_unicode
from mdm.services.live.rules import Rules


@dataclass(frozen=True)
class Proposal:
    command: Command
    before: dict[str, Any] | None = None
    """The record's stored values, if the command is about one that exists."""
    after: dict[str, Any] | None = None
    """For a `put`, its cleansed values. The function may return others to take their place."""


def load_plugins(rules: Rules) -> dict[str, Callable[[Proposal], Any]]:
    return {name: load_plugin("transaction", name, rules.config.folder) for name in rules.stewardship.plugins}


def consult(
    rules: Rules, command: Command, before: Mapping[str, Any] | None = None, after: dict[str, Any] | None = None
) -> dict[str, Any] | None:
    """The values to store. A function that fails vetoes, since it may have been there to do so."""
    for name, function in load_plugins(rules).items():
        try:
            amended = function(Proposal(command, deepcopy(rules.values(before) if before else None), deepcopy(after)))
            if amended is not None and after is not None:
                if not is_unicode(amended):
                    raise UnicodeError
                after = rules.layouts.by_fields(amended)
        except RefusedError:
            raise
        except Exception as error:
            raise VetoedError(f"the plug-in {name} failed with {type(error).__name__}") from error
    return after
