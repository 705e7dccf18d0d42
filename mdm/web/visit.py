"""One user's work on one entity type, for the length of a request."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from mdm.interfaces.entity_index import EntityIndex
from mdm.match.explanation import Explanation
from mdm.model.access import Permission
from mdm.model.entity_type import EntityType
from mdm.services.access.masks import Mask
from mdm.services.live.commands import RecordId
from mdm.services.live.errors import RejectedError
from mdm.services.live.rules import Rules
from mdm.stewardship.review.deciding import Decided, Decisions
from mdm.stewardship.review.differences import Differ, texts_of
from mdm.stewardship.review.pairings import Pairing, Pairings
from mdm.stewardship.review.recent import RecentDecisions
from mdm.store.cases import Cases
from mdm.store.database import Connection
from mdm.web import wording
from mdm.web.guard import needs
from mdm.web.rendering import page, redirect
from mdm.web.site import CurrentSite, Site
from mdm.web.viewer import Viewer
from mdm.web.waterfall import Waterfall

ROWS_A_PAGE = 25


@dataclass
class Visit:
    request: Request
    site: Site
    viewer: Viewer
    entity_type: str

    @cached_property
    def index(self) -> EntityIndex:
        return self.site.master.of(self.entity_type, self.viewer.caller)

    @cached_property
    def rules(self) -> Rules:
        return self.site.live.rules(self.entity_type)

    @cached_property
    def decisions(self) -> Decisions:
        return Decisions(self.site.master.live, self.index, self.viewer.access.former_stewards())

    @property
    def recent(self) -> RecentDecisions:
        return RecentDecisions(self.site.database, self.entity_type, self.viewer.name)

    @cached_property
    def differ(self) -> Differ:
        return Differ(self.spec, self.rules.standardizer, self.mask.values)

    @property
    def pairings(self) -> Pairings:
        return Pairings(self.site.live, self.entity_type)

    @property
    def spec(self) -> EntityType:
        """The fields as the index holds them, which an edit of `mdm.yaml` does not change."""
        return self.rules.model.spec

    @property
    def mask(self) -> Mask:
        return self.viewer.mask(self.entity_type)

    def cases(self, connection: Connection) -> Cases:
        return self.decisions.assignments.cases(connection)

    def waterfall(self, explanation: Explanation | None) -> Waterfall | None:
        return Waterfall(explanation, self.rules.settings.match_threshold.bits) if explanation else None

    def title(self, values: dict[str, Any]) -> str:
        return wording.title_of(self.spec, values, self.viewer.listing_mask(self.entity_type))

    def details(self, values: dict[str, Any]) -> str:
        return wording.details_of(self.spec, values, self.viewer.listing_mask(self.entity_type))

    def text(self, values: dict[str, Any], names: Sequence[str]) -> str:
        shown = self.mask.values({name: values.get(name) for name in names})
        return ", ".join(text for value in shown.values() for text in texts_of(value))

    def command(self, note: str | None, seen: dict[str, int]) -> dict[str, Any]:
        """What every command starts from."""
        return {"entity_type": self.entity_type, "actor": self.viewer.name, "reason": note, "seen": seen}

    def page(self, template: str, status: int = 200, **values: Any) -> Response:
        """Templates mask whatever they print of the values, through `visit`."""
        shared = {"visit": self, "entity_type": self.entity_type, "noun": self.entity_type.replace("_", " ")}
        return page(self.request, f"steward/{template}", status, **shared, **values)

    def pairing_page(self, template: str, action: str, pairing: Pairing, **values: Any) -> Response:
        self.viewer.audit(action, self.entity_type, [*pairing.seen, *(side.euid for side in pairing.sides)])
        columns = [
            [(None, side.golden), *((record.system, record.values) for record in side.records)]
            for side in pairing.sides
        ]
        together = self.differ.rows([[(None, pairing.together)]]) if pairing.together else []
        rows = self.differ.rows(columns)
        waterfall = self.waterfall(pairing.explanation)
        merged = {row.name: row.cells[0] for row in together}
        return self.page(template, pairing=pairing, rows=rows, merged=merged, waterfall=waterfall, **values)

    def done(self, location: str, receipt: Decided, words: str, back: str | None = None) -> Response:
        """Goes on to a page that says what came of a decision, and offers to undo it and return to `back`."""
        self.recent.add(receipt, outcome := wording.outcome_of(receipt, words))
        tone, left = wording.tone_of_decisions(receipt), "1" if receipt.left else None
        return redirect(location, outcome, undo=receipt.token, back=back, tone=tone, left=left)

    def item(self, text: str) -> str | RecordId:
        """An EUID, or a record as SYSTEM/LOCAL_ID."""
        system, slash, local_id = text.strip().partition("/")
        return (
            RecordId(system=system, local_id=local_id)
            if slash and system in self.rules.config.systems
            else text.strip()
        )

    def record_id(self, text: str) -> RecordId:
        if isinstance(item := self.item(text), str):
            raise RejectedError("Name a record as SYSTEM/LOCAL_ID.")
        return item


def visit_for(permission: Permission) -> Any:
    async def open_desk(request: Request, site: CurrentSite, viewer: Annotated[Viewer, needs(permission)]) -> Visit:
        name = request.path_params.get("entity_type") or request.query_params.get("type")
        return Visit(request, site, viewer, site.entity_type(name))

    return Depends(open_desk)


Reading = Annotated[Visit, visit_for(Permission.READ)]
Writing = Annotated[Visit, visit_for(Permission.WRITE)]
Stewarding = Annotated[Visit, visit_for(Permission.STEWARD)]
