"""The parameters and answers that several routes share."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

from fastapi import Path, Query, Response
from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from mdm.api import metrics
from mdm.interfaces.entity_index import EntityIndex
from mdm.services.live.outcomes import Outcome
from mdm.services.live.views import EntityView
from mdm.services.queue.admission import Answer, Queued

LARGEST_NUMBER = 2**53


def _in_utc(time: datetime) -> datetime:
    if not 1 < time.year < 9999:
        raise ValueError("the year is out of range")
    return time.astimezone(UTC) if time.tzinfo else time.replace(tzinfo=UTC)


def _with_plus(text: Any) -> Any:
    """A URL turns the + of a time zone into a space."""
    return re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", text) if isinstance(text, str) else text


Time = Annotated[datetime, BeforeValidator(_with_plus), AfterValidator(_in_utc)]
Name = Annotated[str, Field(min_length=1, max_length=1000, pattern=r"^[^\x00]*$", coerce_numbers_to_str=True)]
Reason = Annotated[str | None, Field(max_length=2000, description="Why, for the history.")]
Values = dict[str, Any]

Euid = Annotated[str, Path(max_length=100)]
Configured = Annotated[str, Path(max_length=100, description="As in mdm.yaml.")]
Number = Annotated[int, Path(ge=1, le=LARGEST_NUMBER)]
After = Annotated[int, Query(ge=0, le=LARGEST_NUMBER, description="The `next` of the page before.")]
Limit = Annotated[int, Query(ge=1, le=1000, description="The most on a page.")]

MAY_QUEUE: dict[int | str, dict[str, Any]] = {202: {"model": Queued, "description": "Stored; the queue is held"}}


class Body(BaseModel, extra="forbid"):
    """Refuses unknown members, so that a misspelt one is never ignored."""


class Decision(Body):
    reason: Reason = None
    seen: dict[Name, int] = Field(
        {}, max_length=100, description="The `version` of each EUID that was looked at. 409 if one has changed since."
    )


def counted(index: EntityIndex, answer: Answer) -> Answer:
    metrics.WRITES.labels(index.entity_type, answer.outcome).inc()
    return answer


def answered(index: EntityIndex, answer: Answer) -> Response:
    return as_json(counted(index, answer), 202 if isinstance(answer, Queued) else 200)


def answered_with_entity(index: EntityIndex, answer: Answer) -> EntityView | Response:
    if isinstance(answer, Outcome) and answer.euid:
        counted(index, answer)
        return index.entity(answer.euid)
    return answered(index, answer)


def as_json(body: BaseModel, status: int = 200) -> Response:
    return Response(body.model_dump_json(), status, media_type="application/json")
