"""Templates to responses."""

import hashlib
import re
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlencode

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import ChoiceLoader, Environment, PackageLoader, PrefixLoader

from mdm.model.counts import count_of
from mdm.reports.page import environment as report_environment
from mdm.services.refused_settings import HEADLINE
from mdm.web import wording
from mdm.web.navigation import MENU

STATIC = Path(__file__).with_name("static")
_NOTICE = "mdm_notice"
_INITIALS = re.compile(r"\b(ssn|mrn|nhs|npi|dob|ein|vat|iban|lei|duns|gtin|ean|upc|isbn|sku|mpn|url|euid)\b")


def page(request: Request, template: str, status: int = 200, **values: Any) -> HTMLResponse:
    """Fills a file of `templates/`, which also gets `request`, `viewer` (None before sign-in) and `site`."""
    offer = dict(parse_qsl(unquote(request.cookies.get(_NOTICE, ""))))
    notice = offer.pop("notice", "")
    viewer = getattr(request.state, "viewer", None)
    site = request.app.state.site
    shared = {"request": request, "viewer": viewer, "site": site, "notice": notice, "offer": offer}
    # In a hub of several entity types, the menu and the search box stay with the page's.
    shared["chosen_type"] = values.get("entity_type") if len(site.hub.config.entity_types) > 1 else None
    response = HTMLResponse(_environment().get_template(template).render(shared | values), status)
    if notice:
        response.delete_cookie(_NOTICE, httponly=True, samesite="strict")
    return response


def redirect(location: str, notice: str = "", **offer: str | None) -> RedirectResponse:
    """The answer to a form. The next page gets the notice and the offer once, in a cookie, so they name nobody."""
    response = RedirectResponse(location, 303)
    if notice:
        parts = urlencode({"notice": notice[:400]} | {name: value for name, value in offer.items() if value})
        response.set_cookie(_NOTICE, quote(parts), max_age=60, httponly=True, samesite="strict")
    return response


def url(*segments: object, **query: Any) -> str:
    """A path from its segments, with those parameters that have a value."""
    given = {name: value for name, value in query.items() if value not in (None, "", [])}
    path = "/" + "/".join(quote(str(segment), safe="") for segment in segments)
    return f"{path}?{urlencode(given, doseq=True)}" if given else path


def url_with(request: Request, **changes: Any) -> str:
    """This page's address with some parameters changed, or with None removed."""
    kept = {name: request.query_params.getlist(name) for name in request.query_params}
    return url(*request.url.path.strip("/").split("/"), **kept | changes)


@cache
def _asset(name: str) -> str:
    return f"/static/{name}?v={hashlib.sha256((STATIC / name).read_bytes()).hexdigest()[:10]}"


def _when(instant: datetime | None) -> str:
    return f"{instant.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if instant else ""


def _label(name: str) -> str:
    words = _words(name)
    return words[:1].upper() + words[1:]


def _words(name: str) -> str:
    return _INITIALS.sub(lambda found: found[0].upper(), name.replace("_", " ").replace(".", ": "))


@cache
def _environment() -> Environment:
    reports = PrefixLoader({"reports": PackageLoader("mdm.reports")})
    environment = report_environment().overlay(loader=ChoiceLoader([PackageLoader("mdm.web"), reports]))
    environment.filters = environment.filters | {"when": _when, "label": _label, "words": _words}
    names = {"url": url, "url_with": url_with, "asset": _asset, "menu": MENU, "wording": wording, "count_of": count_of}
    environment.globals = {**environment.globals, **names, "settings_refused": HEADLINE}
    return environment
