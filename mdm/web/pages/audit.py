"""Searching and verifying the audit log."""

import threading
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from mdm.admin.reporting.tallying import midnight
from mdm.model.access import Permission
from mdm.services.access import audit_search
from mdm.services.access.audit_people import find_not_in_use, person_with
from mdm.services.access.audit_search import Line
from mdm.services.access.audit_writes import copy_writes
from mdm.services.live.commands import DECISIONS
from mdm.stewardship.search.ranking import Mode
from mdm.store.audit_queries import Mention, Person, Question
from mdm.store.models import is_empty
from mdm.web.downloads import csv_file
from mdm.web.guard import needs
from mdm.web.parameters import (
    Day,
)
from mdm.web.rendering import page, redirect
from mdm.web.site import CurrentSite, Site
from mdm.web.viewer import Viewer
from mdm.web.wording import details_of, title_of

router = APIRouter()

Auditor = Annotated[Viewer, needs(Permission.AUDIT)]

ACTIONS = {
    "Reads": (
        "view", "reveal", "search", "listed", "match", "compare", "history", "review", "events", "report", "export",
        "query",
    ),
    "Writes": ("put", "delete", "deactivate", "reactivate", *DECISIONS, "discard"),
    "Loads and rules": ("load", "model", "apply", "rollback", "backout", "backup", "restore"),
    "Privacy": ("erase", "lift_erasure", "subject_export", "legal_hold", "release_hold"),
    "Access": ("sign_in", "sign_in_failed", "sign_out", "denied", "read_audit", "verify"),
    "Administration": ("add_user", "change_user", "password_link", "add_token", "revoke_token", "subscriber"),
}  # fmt: skip
_PAGE, _VERIFIED_AT_ONCE = 50, 3000
_MOST_PEOPLE, _NEAR_MISSES = 25, 8
_verifying = threading.Lock()


class Filter(BaseModel):
    person: str = Field("", max_length=300)
    user: str = Field("", max_length=300)
    action: str = Field("", max_length=100)
    start: Day = Field(None, alias="from")
    end: Day = Field(None, alias="to")
    page: int = Field(1, ge=1, le=1000)
    format: Literal["page", "csv"] = "page"


@router.get("/audit")
def search_audit(request: Request, site: CurrentSite, viewer: Auditor, asked: Annotated[Filter, Query()]) -> Response:
    log, person = viewer.access.log, asked.person.strip()
    caught_up = copy_writes(site.database, log, steps=None if asked.format == "csv" else 1)
    meant = _identify(site, viewer, person) if person else Meant()
    start = midnight(asked.start) if asked.start else None
    end = midnight(asked.end + timedelta(1)) if asked.end else None
    question = Question(meant.people, asked.user.strip(), asked.action, start, end)
    if asked.format == "csv" and not meant.problem:
        viewer.access.audit(viewer.caller, "export", what="audit log")
        rows = (
            (line.model_dump() | {"euids": " ".join(line.euids)}).values()
            for line in audit_search.whole_log(log, question)
        )
        return csv_file("audit", list(Line.model_fields), rows)
    lines = [] if meant.problem else audit_search.search_log(log, question, (asked.page - 1) * _PAGE, _PAGE + 1)
    verified = audit_search.search_log(log, Question(action="verify"), 0, 1)
    viewer.access.audit(viewer.caller, "read_audit", None, [each.euids[0] for each in meant.people if lines])
    return page(
        request,
        "oversight/audit.html",
        422 if asked.format == "csv" else 200,
        asked=asked,
        lines=lines[:_PAGE],
        more=len(lines) > _PAGE,
        meant=meant,
        euids=[euid for each in meant.people for euid in each.euids],
        actions=ACTIONS,
        users=audit_search.actors_in(log),
        verified=verified[0] if verified else None,
        verifying=_verifying.locked(),
        caught_up=caught_up,
    )


@router.post("/audit/verify")
def verify_audit(viewer: Auditor) -> Response:
    def verify() -> None:
        try:
            audit_search.verify_and_record(viewer.access, viewer.caller)
        finally:
            _verifying.release()

    small = audit_search.log_size(viewer.access.log) <= _VERIFIED_AT_ONCE
    if _verifying.acquire(blocking=False):
        (worker := threading.Thread(target=verify, daemon=True)).start()
        worker.join(None if small else 0)
    return redirect("/audit")


@dataclass
class Meant:
    """Whom the text of a search means."""

    people: list[Person] = field(default_factory=list)
    candidates: list[tuple[str, str, str]] = field(default_factory=list)
    """The EUID, title and details of each that a name or a local id found."""
    problem: str = ""
    """Why no entries can be given."""


def _identify(site: Site, viewer: Viewer, text: str) -> Meant:
    with site.database.reading() as connection:
        person, is_filled = person_with(connection, text), not is_empty(connection)
    # The log outlives a reset, so it may know an EUID that the index does not.
    as_typed = person or Person([Mention(text)])
    if person or not (is_filled and viewer.may(Permission.READ)):
        return Meant([as_typed])
    if not (candidates := _candidates(site, viewer, text, Mode.EXACT)):
        if audit_search.search_log(viewer.access.log, Question([as_typed]), 0, 1):
            return Meant([as_typed])
        near = _candidates(site, viewer, text, Mode.WEIGHTED)
        return Meant([], near, "Nobody has that EUID, local id or name." + " These come nearest." * bool(near))
    if len(candidates) > _MOST_PEOPLE:
        return Meant([], candidates, f"More than {_MOST_PEOPLE} fit. Add a detail, such as the birth date.")
    with site.database.reading() as connection:
        return Meant([found for euid, *_ in candidates if (found := person_with(connection, euid))], candidates)


def _candidates(site: Site, viewer: Viewer, text: str, mode: Mode) -> list[tuple[str, str, str]]:
    candidates, limit = [], _MOST_PEOPLE + 1 if mode is Mode.EXACT else _NEAR_MISSES
    for entity_type in site.hub.config.entity_types:
        spec, mask = site.live.rules(entity_type).model.spec, viewer.listing_mask(entity_type)
        hits = site.master.of(entity_type, viewer.caller).search(text, mode=mode, limit=limit).hits
        found: dict[str, Mapping[str, Any]] = {hit.euid: hit.golden for hit in hits if hit.golden}
        if mode is Mode.EXACT:
            with site.database.reading() as connection:
                found = find_not_in_use(connection, entity_type, text, mask) | found
        shown = list(found.items())[:limit]
        viewer.audit("search", entity_type, [euid for euid, _ in shown])
        candidates += [(euid, title_of(spec, values, mask), details_of(spec, values, mask)) for euid, values in shown]
    return candidates
