"""Starts a source's sync when its files have changed and settled."""

import threading
from collections.abc import Callable
from uuid import UUID

from prefect.client.orchestration import get_client
from prefect.exceptions import ObjectNotFound

from mdm.model.errors import MdmError
from mdm.pipelines.intake.extract import list_files
from mdm.services.failures import without_row_values
from mdm.services.hub import Hub
from mdm.services.queue import queue_state

_SETTLE_SECONDS = 5


class Lookout:
    """Its first look also counts as an arrival, for whatever came while nobody was looking."""

    def __init__(self, hub: Hub, source: str, deployment: UUID, say: Callable[[str], None]) -> None:
        self._hub, self._source, self._deployment, self._say = hub, source, deployment, say
        self._seen: set[tuple[object, ...]] = set()
        self._run: UUID | None = None

    def watch(self, stop: threading.Event) -> None:
        seconds, reported = self._hub.config.operations.sync[self._source].look_every.total_seconds(), None
        while not stop.is_set():
            try:
                self.look()
                reported = None
            except MdmError as error:
                if reported != (reported := str(error)):
                    self._say(f"Cannot look for new files of {self._source}: {error}")
            stop.wait(seconds)

    @without_row_values
    def look(self) -> None:
        listed = list_files(self._hub, self._source, _SETTLE_SECONDS)
        files: set[tuple[object, ...]] = {(file.name, file.size, file.modified) for file in listed if file.settled}
        if files <= self._seen:
            self._seen = files
        # A sync that has yet to start may be enough, and none does anything while the queue is held.
        elif not self._is_waiting() and not queue_state(self._hub).held:
            with get_client(sync_client=True) as client:
                self._run = client.create_flow_run_from_deployment(self._deployment, tags=["on-arrival"]).id
            self._seen = files

    def _is_waiting(self) -> bool:
        with get_client(sync_client=True) as client:
            try:
                state = self._run and client.read_flow_run(self._run).state
            except ObjectNotFound:
                return False
        return bool(state and (state.is_scheduled() or state.is_pending()))
