"""The pages as one application, which the server mounts at its root."""

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.body_limit import RequestBodyLimitMiddleware

from mdm.admin.reporting.keeper import Keeper
from mdm.interfaces.master_index import MasterIndex
from mdm.web import errors, headers
from mdm.web.pages import (
    admin,
    approvals,
    audit,
    case,
    corrections,
    dashboard,
    dead_letters,
    entity,
    erasure,
    identity,
    locks,
    queue,
    records,
    rejects,
    relationships,
    reports,
    search,
    sign_in,
    subscribers,
)
from mdm.web.rendering import STATIC
from mdm.web.site import Site

LARGEST_FORM = 2 << 20
"""Bytes in a page's form."""
_PAGES = (
    search, entity, erasure, identity, records, locks, relationships, queue, case, approvals, rejects, corrections,
    dead_letters, sign_in, dashboard, subscribers, reports, audit, admin,
)  # fmt: skip


def create_pages(master: MasterIndex) -> FastAPI:
    # FastAPI's own telemetry records addresses, which hold search terms.
    app = FastAPI(
        openapi_url=None, telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False}
    )
    app.state.keeper = Keeper(master)
    app.state.site = Site(master, app.state.keeper)
    errors.install(app)
    app.add_middleware(RequestBodyLimitMiddleware, max_body_size=LARGEST_FORM)
    app.add_middleware(headers.SafeHeaders)
    app.mount("/static", StaticFiles(directory=STATIC))
    for module in _PAGES:
        app.include_router(module.router)
    return app
