"""The pages as one application, which the server mounts at its root."""

from fastapi import APIRouter, FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from mdm.services.master_index import MasterIndex
from mdm.services.reporting.keeper import Keeper
from mdm.web import errors, headers
from mdm.web.pages import (
    admin,
    approvals,
    audit,
    case,
    dashboard,
    entity,
    erasure,
    identity,
    letters,
    queue,
    records,
    rejects,
    reports,
    search,
    sign_in,
    subscribers,
)
from mdm.web.rendering import STATIC
from mdm.web.site import Site

LARGEST_FORM = 2 << 20
PAGES: list[APIRouter] = [
    search.router,
    entity.router,
    erasure.router,
    identity.router,
    records.router,
    queue.router,
    case.router,
    approvals.router,
    rejects.router,
    letters.router,
    sign_in.router,
    dashboard.router,
    subscribers.router,
    reports.router,
    audit.router,
    admin.router,
]


def create_pages(master: MasterIndex) -> FastAPI:
    # FastAPI's own telemetry records addresses, which hold search terms.
    app = FastAPI(
        openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    )
    app.state.site = Site(master)
    app.state.keeper = Keeper(master)
    errors.install(app)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_FORM)
    app.add_middleware(headers.SafeHeaders)
    app.mount("/static", StaticFiles(directory=STATIC))
    for router in PAGES:
        app.include_router(router)
    return app
