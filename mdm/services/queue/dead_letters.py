"""Dead letters: queued writes that could not be applied, kept with the reason until they are resent or discarded."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel
from sqlalchemy import select

from mdm.services.live.commands import Command
from mdm.services.live.errors import NotFoundError
from mdm.services.queue.storage import Queue, last_applied
from mdm.store.queue import dead_letters


class DeadLetter(BaseModel):
    ticket: int
    command: Command
    problem: str
    failed_at: datetime


class Ticket(BaseModel):
    ticket: int
    status: Literal["queued", "dead", "done"]
    """`done` is applied or, after being a dead letter, resent or discarded."""
    problem: str | None = None


def list_letters(queue: Queue, entity_type: str | None, after: int, limit: int | None) -> list[DeadLetter]:
    query = select(dead_letters).where(dead_letters.c.ticket > after).order_by(dead_letters.c.ticket).limit(limit)
    with queue.index.reading() as connection:
        rows = connection.execute(query.where(dead_letters.c.entity_type == entity_type) if entity_type else query)
        return [DeadLetter.model_validate(row) for row in rows.mappings()]


def find_letter(queue: Queue, entity_type: str | None, ticket: int) -> DeadLetter:
    found = list_letters(queue, entity_type, ticket - 1, 1)
    if not found or found[0].ticket != ticket:
        raise NotFoundError(f"There is no dead letter with the ticket {ticket}.")
    return found[0]


def remove_letter(queue: Queue, ticket: int) -> None:
    with queue.index.writing() as connection:
        connection.execute(dead_letters.delete().where(dead_letters.c.ticket == ticket))


def trace_ticket(queue: Queue, ticket: int) -> Ticket:
    state = queue.state()
    if not 0 < ticket <= state.last_ticket:
        raise NotFoundError(f"The ticket {ticket} has not been issued.")
    with queue.index.reading() as connection:
        if problem := connection.scalar(select(dead_letters.c.problem).where(dead_letters.c.ticket == ticket)):
            return Ticket(ticket=ticket, status="dead", problem=problem)
        return Ticket(ticket=ticket, status="queued" if ticket > last_applied(connection, state) else "done")
