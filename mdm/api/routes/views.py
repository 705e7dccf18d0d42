"""Named views. These are the only routes that a partner's token opens."""

from collections.abc import Iterator
from typing import IO, Annotated

from fastapi import Query, Request, Response
from fastapi.responses import JSONResponse, StreamingResponse
from pydantic import BaseModel, Field

from mdm.api.bodies import Body, Configured, Euid, Limit
from mdm.api.guard import guarded_router
from mdm.api.routes.finding import Offset, PageSize, Strictness, Text
from mdm.api.rules import Master, Rule
from mdm.api.tables import TABLE, Wanted, file_headers, heavy_work
from mdm.connectors.streams import MEDIA_TYPES, as_bytes
from mdm.interfaces.views.serving import ViewHits, ViewPage, ViewSummary
from mdm.model.access import Permission
from mdm.stewardship.search.ranking import Mode

router = guarded_router("Views", "/api/v1/views")

Viewing = Annotated[Master, Rule(Permission.READ, for_partners=True)]
Words = Annotated[Text, Field(description="Details in any order, or an EUID.")]


class ViewList(BaseModel):
    views: list[ViewSummary]


class ViewSearch(Body):
    q: Words = ""
    fields: dict[str, Text] = Field({}, description="By the view's field names. A last * matches any ending.")
    mode: Strictness = Mode.WEIGHTED
    offset: Offset = 0
    limit: PageSize = 20


@router.get("")
def list_views(request: Request, master: Viewing) -> ViewList:
    """The views that this token may read, with their fields."""
    return ViewList(views=master.views.summaries(request.state.caller))


@router.get("/{view}", responses=TABLE, response_class=Response)
def download_view(request: Request, master: Viewing, view: Configured, kind: Wanted) -> Response:
    """Every entity of the view, as it stood at one moment. 404 while the index is empty."""
    with heavy_work():
        file = master.views.download(request.state.caller, view, kind)
    headers = file_headers(view, kind) | {"Content-Length": str(file.seek(0, 2))}
    return StreamingResponse(_pieces(file), headers=headers, media_type=MEDIA_TYPES[kind])


@router.get("/{view}/entities")
def page_view(
    request: Request,
    master: Viewing,
    view: Configured,
    after: Annotated[str, Query(max_length=100, description="The `next` of the page before.")] = "",
    limit: Limit = 100,
) -> ViewPage:
    """A page of the view's entities, in order of EUID. It takes as long as passing those that the filter leaves out."""
    return master.views.page(request.state.caller, view, after, limit)


@router.get("/{view}/entities/{euid}", responses=TABLE, response_class=Response)
def get_view_entity(request: Request, master: Viewing, view: Configured, euid: Euid, kind: Wanted) -> Response:
    """One entity. A retired EUID answers with its survivor."""
    views, caller = master.views, request.state.caller
    row = views.entity(caller, view, euid)
    if kind == "json":
        return JSONResponse(row)
    return Response(as_bytes(views.as_table(caller, view, [row]), kind), media_type=MEDIA_TYPES[kind])


@router.post("/{view}/search")
def search_view(request: Request, master: Viewing, view: Configured, body: ViewSearch) -> ViewHits:
    """The view's entities that fit some partial details. Only values that the view shows in clear are searched."""
    return master.views.search(request.state.caller, view, body.q, body.fields, body.mode, body.offset, body.limit)


@router.get("/{view}/search")
def search_view_text(
    request: Request,
    master: Viewing,
    view: Configured,
    q: Words,
    mode: Strictness = Mode.WEIGHTED,
    offset: Offset = 0,
    limit: PageSize = 20,
) -> ViewHits:
    """A search of the view for the text of one search box."""
    return master.views.search(request.state.caller, view, q, {}, mode, offset, limit)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        file.seek(0)
        yield from iter(lambda: file.read(1 << 20), b"")
