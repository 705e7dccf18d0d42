"""Starts and stops couriers as `mdm.yaml` gains and loses subscribers and inbound queues."""

import logging
import threading
import time
from collections.abc import Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.courier import Courier, Route, routes_of
from mdm.interfaces.subscribers.positions import enrol
from mdm.model.errors import MdmError

_TICK, _GRACE = 0.5, 5

_log = logging.getLogger(__name__)


class Dispatcher:
    """With `names`, for those alone."""

    def __init__(self, master: MasterIndex, names: Collection[str] = ()) -> None:
        self._master, self._names = master, names
        self._couriers: dict[Route, Courier] = {}
        self._enrolled: object = None
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)

    def start(self) -> None:
        """New subscribers have their place in the feed by the time that this returns."""
        with suppress(MdmError):  # The thread tries again.
            self._follow()
        self._thread.start()

    def stop(self) -> None:
        """A batch that is still on its way after a few seconds is sent again by whoever comes next."""
        self._stopping.set()
        self._thread.join(_GRACE)
        for courier in self._couriers.values():
            courier.stopping.set()
        deadline = time.monotonic() + _GRACE
        for courier in self._couriers.values():
            courier.thread.join(max(deadline - time.monotonic(), 0))

    def catch_up(self) -> dict[Route, str | None]:
        """One pass, with no threads left behind. Gives each route's problem, if it had one."""
        self._enrol()
        problems: dict[Route, str | None] = {}
        for section in ("inbound", "subscribers"):
            routes = [route for route in self._routes() if route.section == section]
            with ThreadPoolExecutor(len(routes) or 1) as threads:
                found = threads.map(lambda route: Courier(self._master, route).catch_up(), routes)
                problems |= dict(zip(routes, found, strict=True))
        return problems

    def _routes(self) -> list[Route]:
        return [route for route in routes_of(self._master.hub.config) if not self._names or route.name in self._names]

    def _enrol(self) -> None:
        """Paused ones too, so that they miss nothing."""
        if (opened := self._master.opened) is not self._enrolled:
            for name in opened.hub.config.subscribers:
                enrol(opened.live.database, opened.access.database, Audience(opened.hub.config, name), rescope=False)
            self._enrolled = opened

    def _follow(self) -> None:
        self._enrol()
        routes = self._routes()
        for route in self._couriers.keys() - routes:
            self._couriers.pop(route).stopping.set()
        for route in routes:
            if route not in self._couriers:
                self._couriers[route] = Courier(self._master, route)
                self._couriers[route].thread.start()

    def _run(self) -> None:
        failing = False
        while not self._stopping.wait(_TICK):
            try:
                self._follow()
                failing = False
            except Exception:
                if not failing:
                    _log.exception("New subscribers cannot be started for now.")
                failing = True
