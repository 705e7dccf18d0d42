"""Signing in and out, one-time links, and a user's own account."""

import secrets
from typing import Annotated, Any
from urllib.parse import quote, unquote

from fastapi import APIRouter, Form, Query, Request, Response

from mdm.model.access import Permission
from mdm.services.access.accounts import SHORTEST_PASSWORD, AccountError
from mdm.services.access.openid import SignOn, SignOnError
from mdm.services.access.signing_in import admit, check_password, open_session
from mdm.services.access.throttle import ThrottledError
from mdm.services.live.errors import NotFoundError
from mdm.web import guard
from mdm.web.guard import PUBLIC, SignedIn, access_of, address_of, local_address, needs
from mdm.web.rendering import page, redirect
from mdm.web.viewer import Viewer

router = APIRouter()

Text = Annotated[str, Form()]
Next = Annotated[str, Query(alias="next")]
NextField = Annotated[str, Form(alias="next")]
_SIGN_ON = "mdm_sign_on"


@router.get("/sign-in", dependencies=[PUBLIC])
def sign_in_form(request: Request, back: Next = "/") -> Response:
    return _sign_in_page(request, back=back)


@router.post("/sign-in", dependencies=[PUBLIC])
def sign_in(request: Request, name: Text = "", password: Text = "", back: NextField = "/") -> Response:
    try:
        account = check_password(access_of(request), name, password, address_of(request))
    except ThrottledError as error:
        response = _sign_in_page(request, 429, str(error), back, name)
        response.headers["retry-after"] = str(error.seconds)
        return response
    except AccountError as error:
        return _sign_in_page(request, 401, str(error), back, name)
    return _enter(request, account, "password", back)


@router.get("/sign-in/oidc", dependencies=[PUBLIC])
def start_sign_on(request: Request, back: Next = "/") -> Response:
    secret = secrets.token_urlsafe(32)
    try:
        response = redirect(_sign_on(request, secret).start())
    except SignOnError as error:
        return _sign_in_page(request, 502, str(error), back)
    guard.set_cookie(request, response, _SIGN_ON, f"{secret}.{quote(back[:1000], safe='')}")
    return response


@router.get("/sign-in/callback", dependencies=[PUBLIC])
def finish_sign_on(request: Request, code: str = "", state: str = "") -> Response:
    secret, _, back = guard.cookie(request, _SIGN_ON).partition(".")
    sign_on = _sign_on(request, secret or secrets.token_urlsafe())
    try:
        if not code:
            raise SignOnError("The provider did not sign you in. Try again, or ask whoever runs it.")
        account = admit(access_of(request), sign_on.finish(code, state), address_of(request))
        response = _enter(request, account, "single sign-on", unquote(back))
    except SignOnError as error:
        response = _sign_in_page(request, 401, str(error), unquote(back))
    guard.set_cookie(request, response, _SIGN_ON, "")
    return response


@router.post("/sign-out")
def sign_out(request: Request, viewer: SignedIn) -> Response:
    viewer.access.sessions.end(guard.cookie(request, guard.SESSION))
    viewer.access.audit(viewer.caller, "sign_out")
    response = redirect("/sign-in", "You have signed out.")
    guard.set_cookie(request, response, guard.SESSION, "")
    return response


@router.get("/welcome", dependencies=[PUBLIC])
def welcome_form(request: Request, code: str = "") -> Response:
    return _welcome_page(request, code)


@router.post("/welcome", dependencies=[PUBLIC])
def welcome(
    request: Request, code: Text = "", name: Text = "", label: Text = "", password: Text = "", again: Text = ""
) -> Response:
    try:
        user = access_of(request).accounts.use_link(code, _typed_twice(password, again), name, label)
    except AccountError as error:
        return _welcome_page(request, code, 422, str(error), name, label)
    return _enter(request, user.name, "one-time link", "/")


@router.get("/account")
def account(request: Request, viewer: SignedIn) -> Response:
    return _account_page(request, viewer)


@router.post("/account/password")
def change_password(
    request: Request, viewer: SignedIn, present: Text = "", password: Text = "", again: Text = ""
) -> Response:
    try:
        check_password(viewer.access, viewer.name, present, address_of(request))
        viewer.access.accounts.set_password(viewer.name, _typed_twice(password, again))
    except (AccountError, ThrottledError) as error:
        return _account_page(request, viewer, 422, str(error))
    return _enter(request, viewer.name, "new password", "/account", "Changed. Your other sessions have ended.")


@router.post("/reveal")
def reveal(request: Request, viewer: Annotated[Viewer, needs(Permission.READ)], back: NextField = "/") -> Response:
    viewer.access.sessions.reveal_next(guard.cookie(request, guard.SESSION), local_address(back))
    return redirect(local_address(back))


def _enter(request: Request, name: str, means: str, back: str, notice: str = "") -> Response:
    access = access_of(request)
    access.sessions.end(guard.cookie(request, guard.SESSION))
    response = redirect(local_address(back), notice)
    guard.set_cookie(request, response, guard.SESSION, open_session(access, name, address_of(request), means))
    return response


def _sign_on(request: Request, secret: str) -> SignOn:
    access = access_of(request)
    if not access.settings.oidc:
        raise NotFoundError("This hub has no single sign-on.")
    return_to = f"{(access.settings.url or str(request.base_url)).rstrip('/')}/sign-in/callback"
    return SignOn(access.settings.oidc, access.key, secret, return_to)


def _typed_twice(password: str, again: str) -> str:
    if password != again:
        raise AccountError("The two passwords differ. Type them again.")
    return password


def _sign_in_page(request: Request, status: int = 200, problem: str = "", back: str = "/", name: str = "") -> Response:
    oidc = access_of(request).settings.oidc
    values = {"problem": problem, "back": local_address(back), "name": name, "provider": oidc and oidc.label}
    return _visitor_page(request, "access/sign_in.html", status, **values)


def _welcome_page(
    request: Request, code: str, status: int = 200, problem: str = "", name: str = "", label: str = ""
) -> Response:
    try:
        holder = access_of(request).accounts.link_holder(code)
    except AccountError as error:
        return _sign_in_page(request, 410, str(error))
    values = {"code": code, "holder": holder, "name": name, "label": label, "shortest": SHORTEST_PASSWORD}
    return _visitor_page(request, "access/welcome.html", status, problem=problem, **values)


def _visitor_page(request: Request, template: str, status: int, **values: Any) -> Response:
    visitor = guard.visitor_of(request)
    response = page(request, template, status, csrf=guard.csrf_token(visitor), **values)
    guard.set_cookie(request, response, guard.VISITOR, visitor)
    return response


def _account_page(request: Request, viewer: Viewer, status: int = 200, problem: str = "") -> Response:
    user, permissions = (
        viewer.access.accounts.user(viewer.name),
        [permission for permission in Permission if viewer.may(permission)],
    )
    values = {"user": user, "permissions": permissions, "shortest": SHORTEST_PASSWORD}
    return page(request, "access/account.html", status, problem=problem, **values)
