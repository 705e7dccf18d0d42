"""A hub, open for live use. The HTTP API, the steward pages and Python programs all start here."""

import logging
import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self, TypeVar

from mdm.interfaces.entity_index import EntityIndex
from mdm.interfaces.opened_hub import HubChangedError, OpenedHub, stamp_of
from mdm.interfaces.refusals import tally_refusals
from mdm.interfaces.views.serving import Views
from mdm.model.access import Caller, Role
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.services.access.guard import Access
from mdm.services.hub import Hub
from mdm.services.live.commands import Command, RecordCommand
from mdm.services.live.errors import NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.services.queue.admission import Answer
from mdm.services.queue.dead_letters import DeadLetter, Ticket, find_letter, list_letters, trace_ticket
from mdm.services.queue.holding import hold_queue
from mdm.services.queue.replaying import Replayed, Replayer
from mdm.services.queue.storage import Backlog, QueueState
from mdm.services.refused_settings import Refusal
from mdm.services.status import Status, count_index
from mdm.services.system_user import system_user
from mdm.stewardship.search.searcher import Searcher
from mdm.store.database import DatabaseError

R = TypeVar("R")

_log = logging.getLogger(__name__)


class MasterIndex:
    """Open one for each process, and share it between threads. It follows loads, resets and edits of `mdm.yaml`.

    `actor` is who the history says made the changes; by default, the user of the operating system. With `patience`, a
    call fails once it has waited so many seconds for another process's lock.
    """

    def __init__(self, hub: Path | str = ".", actor: str | None = None, *, patience: float | None = None) -> None:
        self._actor, self._patience = actor, patience
        self._lock, self._refusal = threading.Lock(), Refusal()
        self._opened = OpenedHub(Path(hub).resolve(), patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __getitem__(self, entity_type: str) -> EntityIndex:
        caller = Caller(self._actor or system_user(), Role.ADMIN, via="python")
        return EntityIndex(self._current, self.submit, self.of(entity_type, caller).entity_type, caller)

    def of(self, entity_type: str, caller: Caller) -> EntityIndex:
        """One entity type, for one request of the caller's. It reads by the settings as they are now."""
        opened = self._current()
        if entity_type not in (known := opened.hub.config.entity_types):
            raise NotFoundError(f"There is no such entity type. {choices(entity_type, list(known))}")
        return EntityIndex(lambda: opened, self.submit, entity_type, caller)

    def close(self) -> None:
        self._opened.disconnect()
        self._refusal.end()

    @property
    def hub(self) -> Hub:
        return self._current().hub

    @property
    def settings_mistake(self) -> str | None:
        """Why the latest `mdm.yaml` is not the one in force, if it is not."""
        self._current()
        return self._refusal.mistake

    @property
    def opened(self) -> OpenedHub:
        """Another object once the settings or the database have changed."""
        return self._current()

    @property
    def live(self) -> LiveIndex:
        """For reading. Ask again for each use, and write through `submit`, which honours the queue."""
        return self._current().live

    @property
    def access(self) -> Access:
        """Accounts, masks and the audit log. Ask again for each use."""
        return self._current().access

    @property
    def searcher(self) -> Searcher:
        """Ask again for each use."""
        return self._current().searcher

    @property
    def views(self) -> Views:
        """The named views, masked and audited. Ask again for each use."""
        return self._current().views

    def submit(self, commands: Sequence[Command]) -> list[Answer]:
        """An answer for each command, in order. One that is refused does not stop the rest."""
        while True:
            with suppress(HubChangedError):
                opened = self._current()
                answers = opened.admission.submit(commands)
                writes = (
                    (command.entity_type, command.system, answer)
                    for command, answer in zip(commands, answers, strict=True)
                    if isinstance(command, RecordCommand)
                )
                tally_refusals(opened.access.database, writes)
                return answers

    def authenticate(self, token: str) -> Caller | None:
        return self._reconnecting(lambda opened: opened.holders.look_up(token))

    def recognize(self, token: str) -> Caller | None:
        """The holder of a token that was authenticated a moment ago, unless the roles may have been edited since."""
        opened = self._opened
        return opened.holders.known(token) if stamp_of(opened.hub) == opened.stamp else None

    def status(self) -> dict[str, Status]:
        opened = self._current()
        return count_index(opened.hub, opened.queue)

    def queue_state(self) -> QueueState:
        return self._reconnecting(lambda opened: opened.queue.state())

    def backlog(self) -> dict[str, Backlog]:
        opened = self._current()
        return {name: Backlog() for name in opened.hub.config.entity_types} | opened.queue.backlog()

    def hold(self) -> None:
        hold_queue(self._current().queue)

    def replay(self) -> Replayed:
        opened = self._current()
        return Replayer(opened.queue, lambda: opened.live).run()

    def ticket(self, ticket: int) -> Ticket:
        return trace_ticket(self._current().queue, ticket)

    def dead_letters(self) -> list[DeadLetter]:
        return list_letters(self._current().queue, None, 0, None)

    def dead_letter(self, ticket: int) -> DeadLetter:
        return find_letter(self._current().queue, None, ticket)

    def _reconnecting(self, read: Callable[[OpenedHub], R]) -> R:
        """A request's first query is the one to find that the database has restarted."""
        opened = self._current()
        try:
            return read(opened)
        except DatabaseError:
            return read(opened)

    def _current(self) -> OpenedHub:
        opened = self._opened
        if stamp_of(opened.hub) == opened.stamp:
            return opened
        with self._lock:
            stamp = stamp_of(opened.hub)
            if self._opened is opened and stamp != opened.stamp:
                try:
                    self._opened = OpenedHub(opened.hub.folder, self._patience)
                    self._refusal.end()
                except ConfigError as error:  # A half-made edit must not stop the service.
                    # Opened again all the same: the change may be an erasure, which no cache may outlast.
                    self._opened = OpenedHub(opened.hub.folder, self._patience, opened.hub)
                    self._refusal.note(opened.hub.work, str(error))
                    _log.warning("The earlier settings stay in use. %s", error)
                opened.disconnect()
            return self._opened
