"""Keeps requests that wait for the writers' lock from using up the threads that serve reads."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from anyio.to_thread import current_default_thread_limiter
from fastapi import Request

from mdm.model.access import Permission
from mdm.store.database import DatabaseUnavailableError

PATIENCE = 10.0
"""The seconds that a request waits for a slot, and that a server's transaction waits for a lock."""
_SLOTS = 64
_WRITING = (Permission.WRITE, Permission.STEWARD, Permission.ERASE, Permission.OPERATE)


@asynccontextmanager
async def writer_slot(request: Request, permission: Permission | None) -> AsyncIterator[None]:
    """A write adds a thread to the pool while it has a slot. Until then it waits without one."""
    if request.method in ("GET", "HEAD") or permission not in _WRITING:
        yield
        return
    if not hasattr(state := request.app.state, "writer_slots"):
        state.writer_slots = asyncio.Semaphore(_SLOTS)
    try:
        async with asyncio.timeout(PATIENCE):
            await state.writer_slots.acquire()
    except TimeoutError:
        raise DatabaseUnavailableError("Too many writes are waiting for the index.") from None
    (threads := current_default_thread_limiter()).total_tokens += 1
    try:
        yield
    finally:
        threads.total_tokens -= 1
        state.writer_slots.release()
