"""How a route, of the API or of the pages, says who may use it."""

from dataclasses import dataclass

from fastapi import Depends

from mdm.model.access import Permission


@dataclass(frozen=True)
class Rule:
    """Every route has one among its dependencies. A subclass says how the caller is known."""

    permission: Permission | None
    """None asks for no permission."""


class Public(Rule):
    async def __call__(self) -> None:
        """Lets anyone in."""


PUBLIC = Depends(Public(None))
