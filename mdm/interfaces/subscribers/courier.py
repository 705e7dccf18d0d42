"""Keeps one subscriber or inbound queue going, in a thread of its own, so that it can delay no other."""

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import Literal, NamedTuple

from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.opened_hub import HubChangedError, OpenedHub
from mdm.interfaces.subscribers.channel import DeliveryError
from mdm.interfaces.subscribers.delivering import Delivery
from mdm.interfaces.subscribers.health import CourierHealth
from mdm.interfaces.subscribers.job import CourierJob
from mdm.model.config import HubConfig
from mdm.model.errors import MdmError
from mdm.services.failures import describe
from mdm.services.hub import COPY_MARK
from mdm.store.database import DatabaseError
from mdm.store.leases import Lease, try_lease

_POLL, _STANDBY, _HEARTBEAT = 0.1, 1, 10

_log = logging.getLogger(__name__)


class Route(NamedTuple):
    section: Literal["subscribers", "inbound"]
    name: str

    def __str__(self) -> str:
        return f"{self.section}.{self.name}"


def routes_of(config: HubConfig, *, paused: bool = False) -> list[Route]:
    """Inbound first, so that one pass also delivers what it took in."""
    if not paused and (config.folder / COPY_MARK).exists():
        return []
    inbound = [Route("inbound", name) for name, inbound in config.inbound.items() if paused or not inbound.paused]
    return inbound + [
        Route("subscribers", name) for name, subscriber in config.subscribers.items() if paused or not subscriber.paused
    ]


class Courier:
    """Every process has one for each route. The one with the lease works, and the others stand by."""

    def __init__(self, master: MasterIndex, route: Route) -> None:
        self._master, self.route = master, route
        self.stopping = threading.Event()
        self.thread = threading.Thread(target=self._run, name=str(route), daemon=True)

    def catch_up(self) -> str | None:
        """Works until nothing is left, in the caller's thread. Gives the problem that stopped it, if any."""
        with self._leased(self._master.opened) as held:
            if not held:
                return "Another process is working on it."
            job, health, _ = held
            try:
                while job.step(hurry=True):
                    pass
            except Exception as error:
                _note_failure(health, error)
                return _problem(error)
        return None

    def _run(self) -> None:
        failing = False
        while not self.stopping.is_set():
            try:
                opened = self._master.opened
                with self._leased(opened) as held:
                    failing = False
                    if held:
                        self._work(opened, *held)
                        continue
            except HubChangedError:
                pass
            except Exception as error:
                if not failing:
                    _log.warning("%s waits for the hub. %s", self.route, _problem(error))
                failing = True
            self.stopping.wait(_STANDBY)

    @contextmanager
    def _leased(self, opened: OpenedHub) -> Iterator[tuple[CourierJob, CourierHealth, Lease] | None]:
        if self.route not in routes_of(opened.hub.config):
            yield None
            return
        store = opened.access.database
        with try_lease(store, opened.hub.work, str(self.route)) as lease:
            if not lease:
                yield None
                return
            (health := CourierHealth(store, str(self.route))).began()
            try:
                with closing(self._job(opened, health, lease)) as job:
                    yield job, health, lease
            finally:
                with suppress(DatabaseError):
                    health.seen(running=False)

    def _job(self, opened: OpenedHub, health: CourierHealth, lease: Lease) -> CourierJob:
        if self.route.section == "subscribers":
            return Delivery(opened, self.route.name, health, lease)
        from mdm.interfaces.subscribers.inbound import Intake

        return Intake(opened, self.route.name, health, lease)

    def _work(self, opened: OpenedHub, job: CourierJob, health: CourierHealth, lease: Lease) -> None:
        """Until the settings change, or the hub's own database fails."""
        beat, waiting = time.monotonic(), False
        while not self.stopping.is_set() and self._master.opened is opened:
            if time.monotonic() > beat + _HEARTBEAT:
                lease()
                health.seen()
                beat = time.monotonic()
            if waiting := waiting and health.is_waiting():
                self.stopping.wait(2 * _POLL)
                continue
            try:
                if not job.step():
                    self.stopping.wait(_POLL)
            except (DatabaseError, HubChangedError):
                raise
            except Exception as error:
                job.close()
                wait = _note_failure(health, error)
                _log.warning("%s: %s The next try is in %.0f s.", self.route, _problem(error), wait)
                waiting = True


def _note_failure(health: CourierHealth, error: Exception) -> float:
    return health.failed(_problem(error), error.wait if isinstance(error, DeliveryError) else 0)


def _problem(error: Exception) -> str:
    return str(error) if isinstance(error, MdmError) else describe(error)
