"""Dead letters: queued writes that could not be applied, kept with the reason until they are resent or discarded."""

from collections.abc import Iterator
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from mdm.services.live.commands import Command, Put
from mdm.services.live.errors import NotFoundError
from mdm.services.queue.storage import Queue, last_applied
from mdm.store.queue import dead_letters, skipped_tickets
from mdm.store.rows import delete_rows, read_value, rows_after

WHOLE_MESSAGE = "message"
"""The only value of a letter that keeps an HL7 message which could not be read."""


class DeadLetter(BaseModel):
    ticket: int
    command: Command
    problem: str
    failed_at: datetime

    @property
    def is_unreadable(self) -> bool:
        put = self.command
        return isinstance(put, Put) and put.actor.startswith("hl7:") and list(put.values) == [WHOLE_MESSAGE]


class Ticket(BaseModel):
    ticket: int
    status: Literal["queued", "dead", "done"]
    """`done` is applied or, after being a dead letter, resent or discarded."""
    problem: str | None = None


def list_letters(queue: Queue, entity_type: str | None, after: int, limit: int | None) -> list[DeadLetter]:
    wanted = {"entity_type": entity_type} if entity_type else {}
    with queue.index.reading() as connection:
        return [DeadLetter(**row._asdict()) for row in rows_after(connection, dead_letters, after, limit, **wanted)]


def every_letter(queue: Queue) -> Iterator[DeadLetter]:
    """A page at a time, as a wrong rule can make one of every queued write."""
    after = 0
    while page := list_letters(queue, None, after, 1000):
        yield from page
        after = page[-1].ticket


def find_letter(queue: Queue, entity_type: str | None, ticket: int) -> DeadLetter:
    found = list_letters(queue, entity_type, ticket - 1, 1)
    if not found or found[0].ticket != ticket:
        raise NotFoundError(f"There is no dead letter with the ticket {ticket}.")
    return found[0]


def remove_letter(queue: Queue, ticket: int) -> None:
    with queue.index.writing() as connection:
        delete_rows(connection, dead_letters, ticket=ticket)


def trace_ticket(queue: Queue, ticket: int) -> Ticket:
    state = queue.state()
    if not 0 < ticket <= state.last_ticket:
        raise NotFoundError(f"The ticket {ticket} has not been issued.")
    with queue.database.reading() as connection:
        if any(first <= ticket <= last for first, last in skipped_tickets(connection)):
            raise NotFoundError(f"The ticket {ticket} was lost when the database went back. Send its write again.")
    with queue.index.reading() as connection:
        if problem := read_value(connection, dead_letters.c.problem, ticket=ticket):
            return Ticket(ticket=ticket, status="dead", problem=problem)
        return Ticket(ticket=ticket, status="queued" if ticket > last_applied(connection, state) else "done")
