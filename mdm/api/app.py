"""The HTTP application."""

from functools import lru_cache

from fastapi import FastAPI
from starlette.types import ASGIApp, Receive, Scope, Send

from mdm.api.fhir import routes as fhir
from mdm.api.fhir.formats import is_fhir
from mdm.api.observer import Observer
from mdm.api.openapi import describe_api
from mdm.api.problems import answer_errors, problem
from mdm.api.routes import (
    entities,
    erasure,
    finding,
    groups,
    history,
    operations,
    queries,
    records,
    relationships,
    reviews,
    subscribers,
    views,
)
from mdm.api.single_writes import SingleWrites
from mdm.interfaces.master_index import MasterIndex
from mdm.web.app import create_pages

_MODULES = (
    views,
    queries,
    subscribers,
    records,
    finding,
    entities,
    groups,
    relationships,
    history,
    reviews,
    erasure,
    operations,
    fhir,
)
ROUTES = [route for module in _MODULES for route in module.router.routes]


def create_app(index: MasterIndex, *, behind_proxy: bool = False) -> FastAPI:
    app = FastAPI(
        openapi_url=None,  # It is served by a route that needs a token.
        redirect_slashes=False,
        # FastAPI's own telemetry records URLs and exception messages, which may hold personal data.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    app.state.index, app.state.single_writes = index, SingleWrites(index)
    described = lru_cache(1)(lambda _stamp: describe_api(app, index.hub.config))  # Until mdm.yaml changes.
    app.openapi = lambda: described(index.opened.stamp)  # type: ignore[method-assign]
    app.add_middleware(Observer, behind_proxy=behind_proxy)
    answer_errors(app)
    app.router.routes += ROUTES
    pages = app.state.pages = create_pages(index)

    async def unrouted(scope: Scope, receive: Receive, send: Send) -> None:
        """A mount at / would also take the API's wrong paths and methods, and answer them with pages."""
        answer: ASGIApp = pages
        if is_fhir(scope["path"]):
            answer = problem(404, "There is no such route. See /fhir/metadata.", "unsupported")
        elif scope["path"].startswith("/api/"):
            answer = problem(404, "There is no such route. See /openapi.json.")
        await answer(scope, receive, send)

    app.router.default = unrouted
    return app
