"""Errors as RFC 9457 problem documents or, under /fhir, as OperationOutcomes. None repeats a value from the request."""

from collections.abc import Mapping, Sequence
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import Receive, Scope, Send

from mdm.api.fhir.formats import is_fhir, respond
from mdm.api.logs import log
from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import outcome
from mdm.model.access import ForbiddenError
from mdm.model.errors import MdmError, PassingError
from mdm.services.failures import describe, is_disk_fault
from mdm.services.live.errors import RefusedError
from mdm.store.database import DatabaseError

MEDIA_TYPE = "application/problem+json"

_REFUSALS = {
    "not_found": 404,  # No such entity type, system, record, entity or review.
    "stale": 409,  # What the caller looked at has changed, or the review has closed.
    "conflict": 409,  # The request makes no sense in the present state.
    "rejected": 422,  # A cleansing rule failed.
    "vetoed": 422,  # A plug-in refused it.
}
_CODES = {
    400: "malformed",  # The body is not JSON in UTF-8 or is nested too deep, or the URL is not UTF-8.
    401: "unauthorized",  # There is no valid token.
    403: "forbidden",  # The token's role or systems do not allow this.
    404: "not_found",  # No such route.
    405: "not_allowed",  # The route does not take this method.
    413: "too_large",  # The request is over a limit.
    422: "invalid",  # A parameter is wrong.
    500: "failed",  # A fault in the server or its settings.
    503: "unavailable",  # The database is busy or not answering. Send it again after `Retry-After` seconds.
}
_ISSUES = {
    "not_found": "not-found", "stale": "conflict", "conflict": "conflict", "rejected": "business-rule",
    "vetoed": "business-rule", "malformed": "structure", "unauthorized": "login", "forbidden": "forbidden",
    "not_allowed": "not-supported", "unsupported": "not-supported", "too_large": "too-long", "invalid": "invalid",
    "unavailable": "transient",
}  # fmt: skip


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="What is wrong, and what to do.")
    code: str = Field(description=f"For programs: {', '.join(dict.fromkeys([*_REFUSALS, *_CODES.values()]))}.")
    reasons: list[str] = Field([], description="Each rule or field at fault.")


class _ProblemResponse(Response):
    def __init__(self, body: Problem, headers: Mapping[str, str] | None) -> None:
        super().__init__(body.model_dump_json(), body.status, headers, MEDIA_TYPE)
        self._problem, self._extra_headers = body, headers

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if not is_fhir(scope["path"]):
            return await super().__call__(scope, receive, send)
        body = self._problem
        resource = outcome("error", _ISSUES.get(body.code, "exception"), body.reasons or [body.detail])
        status = 412 if body.code == "stale" else body.status
        return await respond(Request(scope), resource, status, self._extra_headers)(scope, receive, send)


def problem(
    status: int,
    detail: str,
    code: str | None = None,
    reasons: Sequence[str] = (),
    headers: Mapping[str, str] | None = None,
) -> Response:
    code = code or _CODES.get(status, "failed")
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, code=code, reasons=list(reasons))
    return _ProblemResponse(body, headers)


def answer_errors(app: FastAPI) -> None:
    for kind in (MdmError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _answer)


async def _answer(request: Request, error: Exception) -> Response:
    match error:
        case FhirError():
            return respond(request, outcome("error", error.issue, [str(error)]), error.status)
        case RefusedError():
            return problem(_REFUSALS[error.code], str(error), error.code, error.reasons)
        case ForbiddenError():
            return problem(403, str(error))
        case HTTPException(status_code=405):
            routes = (route for route in request.app.routes if route.matches(request.scope)[0] != Match.NONE)
            allowed = ", ".join(sorted({method for route in routes for method in route.methods}))
            return problem(405, f"This route takes {allowed}.", headers={"Allow": allowed})
        case HTTPException():
            return problem(error.status_code, error.detail, headers=error.headers)
        case RequestValidationError():
            reasons = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()[:20]]
            too_many = any(fault["type"] == "too_long" and fault["loc"][-1] == "changes" for fault in error.errors())
            return problem(413 if too_many else 422, "; ".join(reasons), reasons=reasons)
        case DatabaseError() | PassingError():
            log.error("%s", error)
            detail = "The database is busy or not answering. Send the request again; a repeated write changes nothing."
            return problem(503, detail, headers={"Retry-After": "1"})
        case OSError():
            if not is_disk_fault(error):
                raise error
            log.error("%s", describe(error))
            return problem(
                503, "The disk is full, failing or read-only. Try again later.", headers={"Retry-After": "5"}
            )
    log.error("%s", error)
    return problem(500, "The hub's settings keep this from working. The server's log says why.")
