"""Retries, the tuning flows, and starting runs on a busy server."""

import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from mdm.flows.operated import hub_flow
from mdm.tasks.stage import stage_task
from prefect.settings import temporary_settings

from mdm.model.errors import ConfigError, PassingError


@pytest.mark.parametrize(
    ("error", "failures", "ending"),
    [(PassingError, 2, ("Completed", 3)), (PassingError, 3, ("Failed", 3)), (ConfigError, 1, ("Failed", 1))],
)
def test_only_passing_faults_are_retried_and_none_is_a_traceback(operator, tmp_path, error, failures, ending):
    tries = []

    def attempt():
        tries.append(error)
        if len(tries) <= failures:
            raise error("No.")

    with temporary_settings({"tasks.default_retry_delay_seconds": [0.01, 0.01]}):
        task = stage_task("try")(attempt)

    @hub_flow("trial", "trial")
    def trial(hub: Path):
        task()

    state = trial(tmp_path, return_state=True)
    assert (state.name, len(tries)) == ending
    assert state.message == ("No." if state.is_failed() else None)
    run = operator.client.read_flow_run(state.state_details.flow_run_id)
    assert not any("Traceback" in line["message"] for line in operator.read("logs", run))


def test_the_tuning_flows_publish_counts(hub_folder, operator):
    shutil.rmtree(hub_folder / "reports")
    for name, heading in (("profile", "Distinct"), ("cleanse", "Reason"), ("analyze", "Pairs compared")):
        run = operator.run(name, hub_folder, **({"sample": 500} if name == "analyze" else {}))
        assert [heading in artifact["data"] for artifact in operator.read("artifacts", run)] == [True]
        assert (hub_folder / "reports" / f"{name}.html").exists()


def test_runs_that_start_together_are_all_accepted(operator, prefect_env):
    """As the UI starts them: with no second try."""
    url = f"{prefect_env['PREFECT_API_URL']}/deployments/{operator.deployments['replay/tests-replay']}/create_flow_run"
    with httpx.Client(trust_env=False, timeout=120) as client, ThreadPoolExecutor(5) as pool:
        answers = list(pool.map(lambda _: client.post(url, json={}), range(25)))
    assert [answer.status_code for answer in answers] == [201] * 25
