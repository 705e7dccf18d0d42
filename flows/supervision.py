"""While `mdm up` runs: keeps the deployments in step with `mdm.yaml`, and watches for arriving files."""

import threading
from collections.abc import Callable
from uuid import UUID

from mdm.flows.arrivals import Lookout
from mdm.flows.catalogue import FLOWS, deployment_name, register
from mdm.flows.history import History
from mdm.flows.operated import after_crash
from prefect.client.orchestration import get_client
from prefect.states import Crashed

from mdm.services.hub import CONFIG_NAME, Hub


class Supervisor:
    def __init__(self, hub: Hub, pool: str, history: History, say: Callable[[str], None]) -> None:
        self._hub, self._pool, self._history, self._say = hub, pool, history, say
        self._stop = threading.Event()
        self._saved = self._stamp()

    def start(self) -> None:
        self._register(self._hub)
        flows = {flow.name: flow for flow in FLOWS}
        with get_client(sync_client=True) as client:
            for run in self._history.close_abandoned_runs(*flows):
                if run.deployment_id:
                    after_crash(flows[client.read_flow(run.flow_id).name], run, Crashed(message="Its process ended."))
        self._watch()

    @property
    def first_load(self) -> UUID:
        return self._deployments[f"initial-load/{deployment_name(self._pool, 'initial-load')}"]

    def stop(self) -> None:
        self._stop.set()

    def follow_settings(self) -> None:
        if self._saved == (stamp := self._stamp()):
            return
        self._saved, hub = stamp, Hub.open(self._hub.folder)
        self._register(hub)
        self._say(f"The schedules now follow the new {CONFIG_NAME}.")
        self._hub = hub
        self._watch()

    def _register(self, hub: Hub) -> None:
        self._deployments = register(hub, self._pool, shared=not self._history.is_hosted)

    def _watch(self) -> None:
        self.stop()
        self._stop = threading.Event()
        for source, trigger in self._hub.config.operations.sync.items():
            if trigger.on_arrival:
                deployment = self._deployments[f"sync/{deployment_name(self._pool, 'sync', source)}"]
                lookout = Lookout(self._hub, source, deployment, self._say)
                threading.Thread(target=lookout.watch, args=[self._stop], daemon=True).start()

    def _stamp(self) -> int | None:
        path = self._hub.folder / CONFIG_NAME
        return path.stat().st_mtime_ns if path.exists() else None
