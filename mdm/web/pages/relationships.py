"""An entity's links, a steward's decisions on them, and the conflicts in hierarchies."""

from typing import Annotated

from fastapi import APIRouter, Form, Response
from pydantic import ValidationError

from mdm.services.live.commands import DecideRelationship
from mdm.services.live.errors import RejectedError
from mdm.store.entities import euids_of
from mdm.store.golden_links import read_conflicts
from mdm.store.live_queries import RECORDS_BY_LOCAL_ID, fetch
from mdm.store.models import is_empty
from mdm.web.parameters import After, Note, PageNumber, Posted, Seen, Text
from mdm.web.relatives import links_of, named_in, names_of
from mdm.web.rendering import url
from mdm.web.reviewing import hierarchies_of, tabs_of
from mdm.web.visit import ROWS_A_PAGE, Reading, Stewarding, Visit

router = APIRouter()

_LINKS_A_PAGE = 50
_DONE = {"add": "Linked.", "end": "The link has ended.", "lock": "Locked.", "release": "The sources decide again."}


@router.get("/entities/{entity_type}/{euid}/relationships")
def list_relationships(visit: Reading, euid: str, relation: str = "", after: After = 0) -> Response:
    entity = visit.index.entity(euid)
    with links_of(visit, entity.euid) as links:
        stated = links.relationships(relation or None, after, _LINKS_A_PAGE)
    visit.viewer.audit("view", visit.entity_type, [entity.euid])
    outgoing = [each for each in links.relations.values() if visit.entity_type in dict(each.ends)]
    return visit.page(
        "relationships.html", entity=entity, stated=stated, relations=links.relations, relation=relation,
        outgoing=outgoing, names=names_of(visit, named_in(stated), entity.euid), after=after,
    )  # fmt: skip


@router.post("/entities/{entity_type}/{euid}/relationships")
def decide_relationship(
    visit: Stewarding, euid: str, relation: Text, other: Text, posted: Posted, note: Note, seen: Seen,
    listing: Annotated[bool, Form()] = False,
) -> Response:  # fmt: skip
    with links_of(visit, euid) as links:
        attributes = links.relation(relation).attributes
    given = {
        "decision": posted.get("decision"),
        "attributes": {name: text for name in attributes if (text := posted.get(f"f.{name}"))},
        **{name: posted.get(name) or None for name in ("starts", "ends")},
    }
    try:
        command = DecideRelationship.model_validate(
            visit.command(note, seen) | given | {"euid": euid, "relation": relation, "other": _euid(visit, other)}
        )
    except ValidationError:
        raise RejectedError("Give dates as 2026-03-31, and attributes of up to 1,000 characters.") from None
    here = url("review", "conflicts", type=visit.entity_type)
    here = here if listing else url("entities", visit.entity_type, euid, "relationships")
    return visit.done(here, visit.decisions.make(command), _DONE[command.decision], here)


def _euid(visit: Visit, text: str) -> str:
    """Of an EUID, or of SYSTEM/LOCAL_ID in any entity type."""
    if isinstance(item := visit.item(text), str):
        return item
    with visit.site.database.reading() as connection:
        records = (row for row in fetch(connection, RECORDS_BY_LOCAL_ID, [item.local_id]) if row.system == item.system)
        found = euids_of(connection, [row.entity_id for row in records if row.status == "active"])
    if len(found) != 1:
        raise RejectedError("That names no single record. Give the other entity's EUID.")
    return next(iter(found.values()))


@router.get("/review/conflicts")
def list_conflicts(visit: Stewarding, number: PageNumber = 1) -> Response:
    behind, conflicts = not visit.site.keeper.conflicts_listed(), []
    with visit.site.database.reading() as connection:
        if not is_empty(connection):
            page = (number - 1) * ROWS_A_PAGE, ROWS_A_PAGE + 1
            conflicts = [*read_conflicts(connection, visit.entity_type, hierarchies_of(visit, connection), *page)]
        tabs = tabs_of(visit, connection, "conflicts")
    listed = conflicts[:ROWS_A_PAGE]
    names = names_of(
        visit, filter(None, (end for row in listed for end in (row.from_euid, row.to_euid, row.other_euid)))
    )
    more = len(conflicts) > ROWS_A_PAGE
    return visit.page("conflicts.html", listed=listed, names=names, tabs=tabs, number=number, more=more, behind=behind)
