"""Searching and verifying the audit log."""

import threading
from datetime import timedelta
from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, Field

from mdm.admin.reporting.tallying import midnight
from mdm.model.access import Permission
from mdm.services.access import audit_search
from mdm.services.access.audit_search import Line
from mdm.services.access.audit_writes import copy_writes
from mdm.services.live.commands import DECISIONS
from mdm.store.audit_queries import Question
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
        "view", "reveal", "search", "match", "compare", "history", "review", "events", "report", "export", "query",
    ),
    "Writes": ("put", "delete", "deactivate", "reactivate", *DECISIONS, "discard"),
    "Loads and rules": ("load", "model", "apply", "rollback", "backout", "backup", "restore"),
    "Privacy": ("erase", "lift_erasure", "subject_export", "legal_hold", "release_hold"),
    "Access": ("sign_in", "sign_in_failed", "sign_out", "denied", "read_audit", "verify"),
    "Administration": ("add_user", "change_user", "password_link", "add_token", "revoke_token", "subscriber"),
}  # fmt: skip
_PAGE, _VERIFIED_AT_ONCE = 50, 3000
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
    euids, candidates = _identify(site, viewer, person) if person else (None, [])
    start = midnight(asked.start) if asked.start else None
    end = midnight(asked.end + timedelta(1)) if asked.end else None
    question = Question(euids, asked.user.strip(), asked.action, start, end)
    if asked.format == "csv":
        viewer.access.audit(viewer.caller, "export", what="audit log")
        rows = (
            (line.model_dump() | {"euids": " ".join(line.euids)}).values()
            for line in audit_search.whole_log(log, question)
        )
        return csv_file("audit", list(Line.model_fields), rows)
    lines = audit_search.search_log(log, question, (asked.page - 1) * _PAGE, _PAGE + 1)
    verified = audit_search.search_log(log, Question(action="verify"), 0, 1)
    viewer.access.audit(viewer.caller, "read_audit", None, euids[:1] if euids and lines else ())
    return page(
        request,
        "oversight/audit.html",
        asked=asked,
        lines=lines[:_PAGE],
        more=len(lines) > _PAGE,
        euids=euids,
        candidates=candidates,
        actions=ACTIONS,
        users=[user.name for user in viewer.access.accounts.users()],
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


def _identify(site: Site, viewer: Viewer, person: str) -> tuple[list[str], list[tuple[str, str, str]]]:
    """An EUID with all that were merged with it, or else the EUID, title and details of each that the text may mean."""
    with site.database.glancing() as connection:
        if is_empty(connection):
            return [person], []
    if euids := audit_search.merged_euids(site.database, person):
        return euids, []
    candidates = []
    for entity_type in site.hub.config.entity_types if viewer.may(Permission.READ) else ():
        hits = site.master.of(entity_type, viewer.caller).search(person, limit=8).hits
        viewer.audit("search", entity_type, [hit.euid for hit in hits])
        spec, mask = site.live.rules(entity_type).model.spec, viewer.mask(entity_type)
        candidates += [(hit.euid, title_of(spec, hit.golden, mask), details_of(spec, hit.golden, mask)) for hit in hits]
    return [person], candidates  # The log outlives a reset, so it may know an EUID that the index does not.
