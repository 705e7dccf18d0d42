"""Each page's rule: who is asking, whether they may, and that a form came from these pages.

A page takes `viewer: Annotated[Viewer, needs(Permission.READ)]`, and passes what it prints through `viewer.show` or
`viewer.mask`. An API route takes a type of `mdm.api.rules`, such as `index: Reading`, which masks and audits what it
returns. `tests/web/access/test_every_route.py` walks every route with every role.
"""

import secrets
from collections.abc import AsyncIterator
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import unquote_to_bytes

from fastapi import Depends, HTTPException, Request, Response
from fastapi.concurrency import run_in_threadpool

from mdm.model.access import ForbiddenError, Permission
from mdm.services.access.guard import Access
from mdm.services.hub_key import digest, same
from mdm.web.rendering import url
from mdm.web.viewer import Viewer
from mdm.web.writer_slots import writer_slot

SESSION, VISITOR = "mdm_session", "mdm_visitor"
_SAFE_METHODS = ("GET", "HEAD")


@dataclass(frozen=True)
class Rule:
    """Every route has one among its dependencies."""

    permission: Permission | None
    """None admits whoever is signed in."""
    public: bool = False

    async def __call__(self, request: Request) -> AsyncIterator[Viewer | None]:
        check_url(request)
        if self.public:
            await _check_form(request, cookie(request, VISITOR))
            yield None
            return
        viewer = getattr(request.state, "viewer", None) or await run_in_threadpool(_resume_session, request)
        await _check_form(request, cookie(request, SESSION))
        try:
            if self.permission:
                viewer.caller.require(self.permission)
            async with writer_slot(request, self.permission):
                yield viewer
        except ForbiddenError:
            what = f"{request.method} {request.scope['route'].path}"
            await run_in_threadpool(viewer.access.audit, viewer.caller, "denied", what=what)
            raise
        await run_in_threadpool(viewer.record_reads)


def check_url(request: Request) -> None:
    """The server decodes bytes that are not UTF-8 to one placeholder, which would make different ids the same."""
    sent = unquote_to_bytes(request.scope["raw_path"] + b"?" + request.scope["query_string"])
    if b"\0" in sent or sent.decode(errors="replace").encode() != sent:
        raise HTTPException(400, "A URL must be percent-encoded UTF-8, and cannot hold the character NUL.")


def needs(permission: Permission | None) -> Any:
    # With this scope, a page whose reads cannot be audited is not sent.
    return Depends(Rule(permission), scope="function")


PUBLIC = Depends(Rule(None, public=True))
SignedIn = Annotated[Viewer, needs(None)]


def access_of(request: Request) -> Access:
    access: Access = request.app.state.site.master.access
    return access


def address_of(request: Request) -> str:
    return request.client.host[:100] if request.client else ""


def cookie(request: Request, name: str) -> str:
    return request.cookies.get(_cookie_name(request, name), "")


def set_cookie(request: Request, response: Response, name: str, value: str) -> None:
    """It lasts until the browser closes. An empty value removes it."""
    response.set_cookie(_cookie_name(request, name), value, None if value else 0, httponly=True, samesite="lax")


def visitor_of(request: Request) -> str:
    """Stands in for the session in the forms that come before one."""
    return cookie(request, VISITOR) or secrets.token_urlsafe(32)


def csrf_token(secret: str) -> str:
    return digest(f"csrf {secret}")


def local_address(address: str) -> str:
    """The address if it is one of these pages', or else the dashboard's."""
    local = address.startswith("/") and not address.startswith("//") and "\\" not in address
    return address if local and address.isprintable() else "/"


def here(request: Request) -> str:
    query = request.scope["query_string"].decode("latin-1")
    return str(request.scope["raw_path"].decode("latin-1").partition("?")[0]) + (f"?{query}" if query else "")


def _cookie_name(request: Request, name: str) -> str:
    # A browser takes a cookie with this prefix from no other host, not even a sibling.
    return f"__Host-{name}" if request.url.scheme == "https" else name


def _resume_session(request: Request) -> Viewer:
    access, secret, reading = access_of(request), cookie(request, SESSION), request.method in _SAFE_METHODS
    if not (session := access.sessions.resume(secret, here(request) if reading else "") if secret else None):
        back = here(request) if reading else "/"
        raise HTTPException(303, "Sign in first.", {"location": url("sign-in", next=None if back == "/" else back)})
    caller = access.settings.caller(session.name, session.roles, via="pages", address=address_of(request))
    request.state.caller = caller
    request.state.viewer = viewer = Viewer(access, caller, session.label, csrf_token(secret), session.revealing)
    return viewer


async def _check_form(request: Request, secret: str) -> None:
    if request.method in _SAFE_METHODS:
        return
    token = request.headers.get("x-csrf-token") or str((await request.form()).get("csrf", ""))
    foreign = request.headers.get("sec-fetch-site") in ("cross-site", "same-site")
    if foreign or not secret or not same(token, csrf_token(secret)):
        raise HTTPException(400, "The form is out of date, or came from another site. Reload its page.")
