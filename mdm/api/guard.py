"""Around every route: the token, the permission, only then the body, and last the masks and the audit."""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import wraps
from inspect import iscoroutinefunction, signature
from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import from_json

from mdm.api.bodies import as_json
from mdm.api.rules import Rule, rule_of
from mdm.interfaces.entity_index import EntityIndex
from mdm.interfaces.master_index import MasterIndex
from mdm.model.access import ForbiddenError
from mdm.model.nesting import is_deeper
from mdm.services.access.guard import Access
from mdm.web.guard import check_url
from mdm.web.writer_slots import writer_slot

DEEPEST = 16
"""Levels of nesting in a body."""


async def _with_json(original: Request, limit: int) -> Request:
    """Read as JSON whatever its Content-Type, which is safe since no browser sends a bearer token unasked."""
    headers = [header for header in original.scope["headers"] if header[0] != b"content-type"]
    original.scope["headers"] = [*headers, (b"content-type", b"application/json")]
    request = Request(original.scope, original.receive)
    if body := await read_body(request, limit):
        request._json = await run_in_threadpool(parse_json, body) if len(body) > 50_000 else parse_json(body)
    request._body = body
    return request


async def read_body(request: Request, limit: int) -> bytes:
    too_large = HTTPException(413, f"The body is larger than the limit of {limit >> 20} MiB.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


def parse_json(body: bytes) -> Any:
    too_deep = HTTPException(400, f"The body is nested deeper than the limit of {DEEPEST} levels.")
    try:
        parsed = from_json(body.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False)
    except ValueError as error:
        raise too_deep if "recursion" in str(error) else HTTPException(400, f"The body is not JSON: {error}.") from None
    if is_deeper(parsed, DEEPEST):
        raise too_deep
    return parsed


async def _admit(request: Request, rule: Rule) -> None:
    if not rule.permission:
        return
    scheme, _, token = request.headers.get("authorization", "").partition(" ")
    challenge = {"WWW-Authenticate": "Bearer"}
    if scheme.lower() != "bearer":
        raise HTTPException(
            401, "Send the header Authorization: Bearer TOKEN. `mdm token create` makes one.", challenge
        )
    index: MasterIndex = request.app.state.index
    token = token.strip()
    if not (caller := index.recognize(token) or await run_in_threadpool(index.authenticate, token)):
        raise HTTPException(401, "The token is unknown, or has been revoked.", challenge)
    request.state.caller = caller = replace(caller, address=request.client.host if request.client else None)
    if not (caller.view and rule.for_partners):
        caller.require(rule.permission)


def _disclosing(endpoint: Callable[..., Any], rule: Rule) -> Callable[..., Any]:
    """Every answer about an entity type is masked for its caller and audited here, so that no route can forget to."""
    if iscoroutinefunction(endpoint):
        if signature(endpoint).return_annotation is not Response:
            raise TypeError(f"The route {endpoint.__name__} must not be async: auditing its answer would block.")
        return endpoint

    @wraps(endpoint)
    def disclosed(**arguments: Any) -> Any:
        answer = endpoint(**arguments)
        if answer is None or isinstance(answer, Response):
            return answer  # A write's outcome holds no values, and the log copies the write from the history.
        index = next((argument for argument in arguments.values() if isinstance(argument, EntityIndex)), None)
        if index and rule.audited_as:
            named = [arguments[name] for name in ("euid", "other") if name in arguments]
            answer = index.access.show(index.caller, rule.audited_as, index.entity_type, answer, named)
        # FastAPI would validate a model once more, in another thread.
        return as_json(answer) if isinstance(answer, BaseModel) else answer

    return disclosed


class GuardedRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.rule = rule_of(endpoint)
        options["operation_id"] = endpoint.__name__
        super().__init__(path, _disclosing(endpoint, self.rule), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                await _admit(request, self.rule)
                check_url(request)
                parsed = await _with_json(request, self.rule.largest_body) if self.body_field else request
                async with writer_slot(request, self.rule.permission):
                    return await handle(parsed)
            except ForbiddenError:
                await run_in_threadpool(self._audit_refusal, request)
                raise

        return guarded

    def _audit_refusal(self, request: Request) -> None:
        access: Access = request.app.state.index.access
        named = request.path_params.get("entity_type")
        entity_type = named if named in access.hub.config.entity_types else None
        access.audit(request.state.caller, "denied", entity_type, what=self.name)


def guarded_router(tag: str, prefix: str = "/api/v1/{entity_type}") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)
