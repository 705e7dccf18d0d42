"""What a route asks of its caller. As a page does, each states that in the type of one parameter."""

from collections.abc import Callable
from dataclasses import dataclass
from inspect import signature
from typing import Annotated, Any

from fastapi import Depends, Path, Request

from mdm.interfaces.entity_index import EntityIndex
from mdm.interfaces.master_index import MasterIndex
from mdm.model.access import Permission

LARGEST_BODY = 1 << 20
"""Bytes in a body. A batch may take 32 MiB."""


@dataclass(frozen=True)
class Rule:
    permission: Permission | None
    """None needs no token."""
    audited_as: str | None = "view"
    """The action under which an answer from an `Index` is masked and audited. None is for one that holds no values."""
    for_partners: bool = False
    """A partner's token has no permission. It opens these routes, for its own view."""
    largest_body: int = LARGEST_BODY


def rule_of(endpoint: Callable[..., Any]) -> Rule:
    types = [parameter.annotation for parameter in signature(endpoint).parameters.values()]
    rules = [
        mark for entity_type in types for mark in getattr(entity_type, "__metadata__", ()) if isinstance(mark, Rule)
    ]
    if len(rules) != 1:
        raise TypeError(f"The route {endpoint.__name__} must have one Rule among its parameters' types.")
    return rules[0]


async def _master(request: Request) -> MasterIndex:
    master: MasterIndex = request.app.state.index
    return master


async def _of_type(request: Request, entity_type: Annotated[str, Path(description="As in mdm.yaml.")]) -> EntityIndex:
    master = await _master(request)
    return master.of(entity_type, request.state.caller)


Master = Annotated[MasterIndex, Depends(_master)]
Index = Annotated[EntityIndex, Depends(_of_type)]

Reading = Annotated[Index, Rule(Permission.READ)]
Searching = Annotated[Index, Rule(Permission.READ, "search")]
Writing = Annotated[Index, Rule(Permission.WRITE)]
Stewarding = Annotated[Index, Rule(Permission.STEWARD)]
Erasing = Annotated[Index, Rule(Permission.ERASE, audited_as=None)]

Public = Annotated[Master, Rule(None)]
Monitoring = Annotated[Master, Rule(Permission.MONITOR)]
Operating = Annotated[Master, Rule(Permission.OPERATE)]
