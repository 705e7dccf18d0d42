"""Answers that are whole tables: their format, and how many are worked on at once."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import quote

from fastapi import Depends, HTTPException, Query, Request

from mdm.connectors.streams import MEDIA_TYPES
from mdm.model.views import Format

MOST_AT_ONCE = 4
"""Downloads and queries at once in one process. Another waits five seconds for its turn, and then gets 503."""
_LONGEST_WAIT = 5
_turns = threading.BoundedSemaphore(MOST_AT_ONCE)

TABLE: dict[int | str, dict[str, Any]] = {200: {"content": {media_type: {} for media_type in MEDIA_TYPES.values()}}}


async def _format(
    request: Request,
    kind: Annotated[Format | None, Query(alias="format", description="Default: by Accept, or else json.")] = None,
) -> Format:
    first = request.headers.get("accept", "").partition(",")[0].partition(";")[0].strip().lower()
    return kind or next(
        (table_format for table_format, media_type in MEDIA_TYPES.items() if media_type == first), "json"
    )


Wanted = Annotated[Format, Depends(_format)]


def file_headers(name: str, kind: Format) -> dict[str, str]:
    return {} if kind == "json" else {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name)}.{kind}"}


@contextmanager
def heavy_work() -> Iterator[None]:
    """So that downloads and queries cannot take all of the memory, or the connections that writes need."""
    if not _turns.acquire(timeout=_LONGEST_WAIT):
        raise HTTPException(
            503, "The server is busy with other downloads and queries. Try again.", {"Retry-After": "5"}
        )
    try:
        yield
    finally:
        _turns.release()
