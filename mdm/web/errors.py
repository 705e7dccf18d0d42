"""Failures as pages that say what to do next."""

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException

from mdm.model.access import ForbiddenError
from mdm.model.errors import MdmError, PassingError
from mdm.services.failures import is_disk_fault
from mdm.services.live.errors import ConflictError, NotFoundError, StaleError
from mdm.store.database import DatabaseError
from mdm.web.rendering import page

_STATUSES = {ForbiddenError: 403, NotFoundError: 404, StaleError: 409, ConflictError: 409}
_STATUSES |= {DatabaseError: 503, PassingError: 503}
_ADVICE = {
    403: ("You may not do that", "An administrator can change your role."),
    404: ("Not found", "Check the address, or search for what you need."),
    409: ("Nothing was changed", "Go back, reload the page to see how things stand now, and decide again."),
    500: ("Something went wrong", "Try again. If it keeps happening, the server's log has the cause."),
    503: ("The index is busy or cannot be reached", "Try again in a moment. If it lasts, tell whoever runs the hub."),
}
_OTHERWISE = ("That did not work", "Go back, correct it and try again.")


def install(app: FastAPI) -> None:
    for kind in (MdmError, HTTPException, RequestValidationError, Exception):
        app.add_exception_handler(kind, _explain)


def error_page(request: Request, status: int, cause: str = "") -> Response:
    heading, advice = _ADVICE.get(status, _OTHERWISE)
    response = page(request, "error.html", status, heading=heading, cause=cause, advice=advice)
    response.headers.update({"Retry-After": "1"} if status == 503 else {})
    return response


def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        response = error_page(request, error.status_code, "" if error.status_code == 404 else error.detail)
        response.headers.update(error.headers or {})
        return response
    if isinstance(error, RequestValidationError):
        return error_page(request, 422, " ".join(f"{fault['loc'][-1]}: {fault['msg']}." for fault in error.errors()))
    if isinstance(error, MdmError):
        status = next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 422)
        return error_page(request, status, str(error))
    if is_disk_fault(error):
        return error_page(request, 503, "The disk is full, failing or read-only.")
    return error_page(request, 500)
