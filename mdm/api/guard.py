"""What a request must pass before its route runs: the token, the permission, and only then the body and its limits."""

from collections.abc import Callable, Coroutine
from dataclasses import replace
from functools import wraps
from typing import Annotated, Any

from fastapi import APIRouter, Depends, HTTPException, Path, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.routing import APIRoute
from pydantic import BaseModel
from pydantic_core import from_json

from mdm.api.bodies import as_json
from mdm.api.disclosure import disclosing
from mdm.api.permissions import FOR_PARTNERS, NEEDED, TWO_PERSON
from mdm.model.access import Caller, ForbiddenError, Permission
from mdm.model.nesting import is_deeper
from mdm.services.entity_index import EntityIndex
from mdm.services.master_index import MasterIndex

LARGEST_BODY = 1 << 20
LARGEST_BATCH_BODY = 32 << 20
DEEPEST = 16


class _JsonRequest(Request):
    """Read as JSON whatever its Content-Type, which is safe since no browser sends a bearer token unasked."""

    async def read(self, limit: int) -> None:
        body = self._body = await read_body(self, limit)
        if body:
            self._json = await run_in_threadpool(parse_json, body) if len(body) > 50_000 else parse_json(body)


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


async def _admit(request: Request, permission: Permission) -> Caller:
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
    if caller.view and request.scope["route"].name in FOR_PARTNERS:
        return caller
    if not caller.may(permission):
        await run_in_threadpool(index.access.audit, caller, "denied", what=request.scope["route"].name)
    caller.require(permission)
    return caller


def _rendering(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    """FastAPI would validate the model once more, in another thread."""

    @wraps(endpoint)
    def rendered(**arguments: Any) -> Any:
        answer = endpoint(**arguments)
        return as_json(answer) if isinstance(answer, BaseModel) else answer

    return rendered


class GuardedRoute(APIRoute):
    def __init__(self, path: str, endpoint: Callable[..., Any], **options: Any) -> None:
        self.permission = NEEDED[endpoint.__name__]
        options["operation_id"] = endpoint.__name__
        super().__init__(path, _rendering(disclosing(endpoint)), **options)

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()
        limit = LARGEST_BATCH_BODY if self.name == "write_batch" else LARGEST_BODY

        async def guarded(original: Request) -> Response:
            if self.permission:
                await _admit(original, self.permission)
            if "\0" in original.scope["path"] or b"%00" in original.scope["query_string"]:
                raise HTTPException(400, "A URL cannot hold the character NUL.")
            if not self.body_field:
                return await handle(original)
            headers = [own for own in original.scope["headers"] if own[0] != b"content-type"]
            original.scope["headers"] = [*headers, (b"content-type", b"application/json")]
            request = _JsonRequest(original.scope, original.receive)
            await request.read(limit)
            return await handle(request)

        return guarded


def guarded_router(tag: str, prefix: str = "/api/v1/{entity_type}") -> APIRouter:
    return APIRouter(prefix=prefix, tags=[tag], route_class=GuardedRoute)


async def _master(request: Request) -> MasterIndex:
    index: MasterIndex = request.app.state.index
    return index


async def _of_type(request: Request, entity_type: Annotated[str, Path(description="As in mdm.yaml.")]) -> EntityIndex:
    index: MasterIndex = request.app.state.index
    own = index.of(entity_type, request.state.caller)
    is_decision = request.scope["route"].name in TWO_PERSON
    if is_decision and index.hub.config.entity_types[entity_type].stewardship.second_approver:
        raise ForbiddenError("This decision needs a second approver. Make it on the steward pages.")
    return own


Master = Annotated[MasterIndex, Depends(_master)]
Index = Annotated[EntityIndex, Depends(_of_type)]
