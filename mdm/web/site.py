"""What the pages of one hub share."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request

from mdm.admin.reporting.keeper import Keeper
from mdm.interfaces.master_index import MasterIndex
from mdm.services.hub import Hub
from mdm.services.live.errors import NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.store.database import Database


@dataclass(frozen=True)
class Site:
    master: MasterIndex
    """Every write goes through it, as it honours the queue."""
    keeper: Keeper

    @property
    def live(self) -> LiveIndex:
        return self.master.live

    @property
    def hub(self) -> Hub:
        return self.master.hub

    @property
    def database(self) -> Database:
        return self.live.database

    def entity_type(self, name: str | None) -> str:
        """The type that was asked for, or else the hub's first."""
        types = self.hub.config.entity_types
        if name and name not in types:
            raise NotFoundError(f"This hub has no entity type '{name}'. It has {', '.join(types)}.")
        return name or next(iter(self.mastered_types or types))

    @property
    def mastered_types(self) -> list[str]:
        return [name for name, spec in self.hub.config.entity_types.items() if not spec.holds_links]


async def _site(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


CurrentSite = Annotated[Site, Depends(_site)]


async def _entity_type(site: CurrentSite, name: Annotated[str | None, Query(alias="type")] = None) -> str:
    return site.entity_type(name)


ChosenType = Annotated[str, Depends(_entity_type)]
