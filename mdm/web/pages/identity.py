"""Comparing, merging and parting. Each change is shown before it is made."""

from itertools import combinations
from typing import Annotated

from fastapi import APIRouter, Form, Response

from mdm.services.live import commands
from mdm.services.live.errors import ConflictError, NotFoundError
from mdm.stewardship.review.pairings import Pairing
from mdm.web.parameters import (
    Items,
    Note,
    Seen,
    Text,
)
from mdm.web.rendering import url
from mdm.web.visit import Reading, Stewarding, Visit

router = APIRouter()

MOST_COMPARED = 6


@router.get("/compare")
def compare(visit: Reading, items: Items) -> Response:
    items = list(dict.fromkeys(filter(None, map(str.strip, items))))
    pairing, problem, status = Pairing([]), "", 200
    if len(items) > MOST_COMPARED:
        items, problem = items[:MOST_COMPARED], f"At most {MOST_COMPARED} fit side by side, so these are the first."
    try:
        pairing = visit.pairings.of_items([visit.item(item) for item in items])
    except NotFoundError as error:
        problem, status = f"{error} Give EUIDs, or records as SYSTEM/LOCAL_ID.", 404
    score = pairing.explanation
    unlikely = score is not None and score.weight < visit.rules.settings.duplicate_threshold.bits
    return visit.pairing_page(
        "compare.html", "compare", pairing, unlikely=unlikely, most=MOST_COMPARED,
        status=status, items=items, problem=problem, pairs=list(combinations(items, 2)),
    )  # fmt: skip


@router.post("/entities/{entity_type}/{euid}/merge")
def merge(visit: Stewarding, euid: str, other: Text, note: Note, seen: Seen) -> Response:
    command = commands.Merge(**visit.command(note, seen), euid=euid, other=other)
    return _make(visit, command, euid, "Merged.", url("compare", type=visit.entity_type, item=[euid, other]))


@router.get("/entities/{entity_type}/{euid}/split")
def split_form(visit: Stewarding, euid: str, items: Items) -> Response:
    pairing = visit.pairings.of_parting(visit.index.entity(euid), [visit.record_id(item) for item in items])
    return visit.pairing_page("parting.html", "compare", pairing, euid=euid, items=items, change="split")


@router.post("/entities/{entity_type}/{euid}/split")
def split(visit: Stewarding, euid: str, item: Annotated[list[str], Form()], note: Note, seen: Seen) -> Response:
    command = commands.Split(**visit.command(note, seen), euid=euid, records=[visit.record_id(row) for row in item])
    return _make(visit, command, euid, "Split. This is the entity of the records that left.")


@router.get("/entities/{entity_type}/{euid}/unmerge")
def unmerge_form(visit: Stewarding, euid: str) -> Response:
    return visit.pairing_page("parting.html", "compare", visit.pairings.of_unmerge(euid), euid=euid, change="unmerge")


@router.post("/entities/{entity_type}/{euid}/unmerge")
def unmerge(visit: Stewarding, euid: str, note: Note, seen: Seen) -> Response:
    return _make(
        visit, commands.Unmerge(**visit.command(note, seen), euid=euid), euid, "Unmerged. The old EUID is back."
    )


@router.post("/records/{entity_type}/merge")
def merge_records(
    visit: Stewarding, item: Annotated[list[str], Form()], keep: Text, note: Note, seen: Seen
) -> Response:
    survivor, others = visit.record_id(keep), [visit.record_id(row) for row in item if row != keep]
    if len(others) != 1 or others[0].system != survivor.system:
        raise ConflictError("Only two records of one system can be merged.")
    command = commands.MergeRecords(**visit.command(note, seen), **dict(others[0]), survivor=survivor.local_id)
    return _make(visit, command, visit.index.record(**dict(survivor)).euid or "", "The records are merged.")


@router.get("/records/{entity_type}/unmerge")
def unmerge_record_form(visit: Stewarding, item: str) -> Response:
    pairing = visit.pairings.of_command(
        commands.UnmergeRecord(**visit.command(None, {}), **dict(visit.record_id(item)))
    )
    euid = next(iter(pairing.seen))
    return visit.pairing_page("parting.html", "compare", pairing, euid=euid, items=[item], change="unmerge_record")


@router.post("/records/{entity_type}/unmerge")
def unmerge_record(visit: Stewarding, item: Text, note: Note, seen: Seen) -> Response:
    name = dict(visit.record_id(item))
    command = commands.UnmergeRecord(**visit.command(note, seen), **name)
    return _make(visit, command, visit.index.record(**name).euid or "", "The record is active again.")


def _make(visit: Visit, command: commands.Command, euid: str, words: str, back: str | None = None) -> Response:
    receipt, here = visit.decisions.make(command), url("entities", visit.entity_type, euid)
    result = receipt.done[0].euid if receipt.done else None
    return visit.done(url("entities", visit.entity_type, result) if result else here, receipt, words, back or here)
