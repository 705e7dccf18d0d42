"""Runs flows in this process, against the shared Prefect server. A process for each would cost seconds."""

import logging
import os
from contextlib import suppress

import pytest
from sites import Site

from mdm.services.hub import Hub
from mdm.services.live.index import LiveIndex


class Operator:
    """Does what the UI's buttons do, and then what a worker does. Each gives the run as it has ended."""

    def __init__(self, client, deployments):
        self.client, self.deployments = client, deployments

    def run(self, flow, hub, **parameters):
        deployment = self.deployments[f"{flow}/tests-{flow}"]
        return self.work(
            self.client.create_flow_run_from_deployment(deployment, parameters=parameters | {"hub": str(hub)})
        )

    def answer(self, run, decision):
        self.client.resume_flow_run(run.id, run_input={"decision": decision})
        return self.work(run)

    def retry(self, run):
        from prefect.states import AwaitingRetry

        self.client.set_flow_run_state(run.id, AwaitingRetry())
        return self.work(run)

    def work(self, run):
        from prefect.exceptions import Pause
        from prefect.flow_engine import run_flow
        from prefect.flows import load_flow_from_entrypoint
        from prefect.states import Pending

        flow = load_flow_from_entrypoint(self.client.read_deployment(run.deployment_id).entrypoint)
        self.client.set_flow_run_state(run.id, Pending())
        with suppress(Pause):
            run_flow(flow, self.now(run), self.now(run).parameters, return_type="state")
        return self.now(run)

    def now(self, run):
        return self.client.read_flow_run(run.id)

    def read(self, what, run):
        """Its `logs`, `artifacts` or `task_runs`."""
        for handler in logging.getLogger("prefect.flow_runs").handlers:
            handler.flush()
        ids = {"any_": [str(run.id)]}
        wanted = {"logs": {"flow_run_id": ids}} if what == "logs" else {"flow_runs": {"id": ids}}
        return self.client.request("POST", f"/{what}/filter", json=wanted).json()

    def form(self, run):
        return self.client.read_flow_run_input(run.id, run.state.state_details.run_input_keyset["description"])


@pytest.fixture(scope="session")
def _deployments():
    return {}


@pytest.fixture
def operator(prefect_env, signed_off, _deployments):
    from mdm.flows.catalogue import register
    from prefect import get_client
    from prefect.settings import temporary_settings

    settings = {"api.url": prefect_env["PREFECT_API_URL"], "home": prefect_env["PREFECT_HOME"]}
    os.umask(umask := os.umask(0))
    with temporary_settings(settings), get_client(sync_client=True) as client:
        if not _deployments:
            _deployments.update(register(Hub.open(signed_off[0]), "tests", shared=True))
        yield Operator(client, _deployments)
        for handler in logging.getLogger("prefect.flow_runs").handlers:
            handler.flush()
    os.umask(umask)


@pytest.fixture
def notices(monkeypatch):
    sent = []
    monkeypatch.setattr("mdm.flows.announcing.notify", lambda _, notice: sent.append(notice) or [])
    return sent


@pytest.fixture
def site(hub_folder, editing, monkeypatch):
    """The sample hub, loaded into SQLite."""
    from mdm.model.stages import Stage
    from mdm.pipelines.load.image_stages import load_image
    from mdm.pipelines.load.plan import plan_load
    from mdm.services.queue import replay_after_load

    monkeypatch.setattr("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0)
    plan = plan_load(hub := Hub.open(hub_folder), Stage.LOAD)
    load_image(plan, plan.image, lambda _: None)
    replay_after_load(hub)
    with LiveIndex(hub) as index:
        yield Site(hub, editing, index)
