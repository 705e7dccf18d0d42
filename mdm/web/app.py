"""The pages as one application, which the server mounts at its root."""

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles

from mdm.services.master_index import MasterIndex
from mdm.web import errors, headers
from mdm.web.pages import approvals, case, entity, identity, letters, queue, records, search
from mdm.web.rendering import STATIC
from mdm.web.site import Site

PAGES: list[APIRouter] = [
    search.router,
    entity.router,
    identity.router,
    records.router,
    queue.router,
    case.router,
    approvals.router,
    letters.router,
]


def create_pages(master: MasterIndex) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.state.site = Site(master)
    errors.install(app)
    app.add_middleware(headers.SafeHeaders)
    app.mount("/static", StaticFiles(directory=STATIC))
    for router in PAGES:
        app.include_router(router)
    return app
