"""Search, from one box or by fields."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from mdm.services.live.errors import RejectedError
from mdm.stewardship.search.clauses import searchable_fields
from mdm.stewardship.search.ranking import Mode
from mdm.web.parameters import (
    PageNumber,
)
from mdm.web.rendering import redirect, url
from mdm.web.visit import ROWS_A_PAGE, Reading

router = APIRouter()


@router.get("/search")
def search(
    visit: Reading, text: Annotated[str, Query(alias="q")] = "", mode: Mode = Mode.WEIGHTED, number: PageNumber = 1
) -> Response:
    hidden = visit.viewer.access.mask(visit.viewer.caller, visit.entity_type).hidden
    searchable = searchable_fields(visit.spec.attributes)
    names = [name for name in visit.spec.all_fields if name in searchable and name not in hidden]
    fields = {name: visit.request.query_params.get(f"f.{name}", "").strip() for name in names}
    hits, problem, given = None, "", {name: value for name, value in fields.items() if value}
    if text.strip() or given:
        try:
            hits = visit.index.search(text, given, mode=mode, offset=(number - 1) * ROWS_A_PAGE, limit=ROWS_A_PAGE)
        except RejectedError as error:
            problem = str(error)
    if hits:
        if hits.hits and hits.hits[0].euid == text.strip():
            return redirect(url("entities", visit.entity_type, hits.hits[0].euid))
        visit.viewer.audit("search", visit.entity_type, [hit.euid for hit in hits.hits])
    return visit.page(
        "search.html", 422 if problem else 200,
        text=text, mode=mode, fields=fields, hits=hits, problem=problem, number=number,
    )  # fmt: skip
