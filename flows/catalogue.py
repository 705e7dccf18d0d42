"""A hub's deployments and their schedules, as `mdm up` and `mdm deploy` register them.

A deployment is named after the work pool, the flow, and any source or view. Besides Prefect's usual states, a run can
end in these, and its Details tab has the reason:

- `Postponed` (completed): a source was not synced, as the queue is held or the index is not ready.
- `Skipped` (completed): the same schedule's last run was still going.
- `Declined` (completed): an operator said no. After that for an image, loads are refused until a new one is made.
- `AlreadyDone` (completed): a rollback was repeated.
- `StillStopped` (failed): a source stopped for approval once more. No notice is sent.
- `Superseded` (cancelled): it awaited approval, and another run has settled the question.
"""

import re
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from itertools import chain
from typing import Any
from uuid import UUID

from mdm.flows import changes, tuning
from mdm.flows.hosting import QUIET
from mdm.flows.housekeeping import housekeeping
from mdm.flows.listing import every
from mdm.flows.load import initial_load
from mdm.flows.replay import replay_queue
from mdm.flows.sync import sync_sources
from mdm.flows.views import export_views
from prefect import Flow
from prefect.client.orchestration import SyncPrefectClient, get_client
from prefect.client.schemas.actions import DeploymentScheduleCreate, WorkPoolCreate
from prefect.client.schemas.filters import DeploymentFilter, FlowRunFilter
from prefect.client.schemas.schedules import CronSchedule, IntervalSchedule
from prefect.client.schemas.sorting import DeploymentSort, FlowRunSort
from prefect.exceptions import ObjectAlreadyExists, ObjectNotFound
from prefect.workers.process import ProcessWorker

from mdm.model.errors import ConfigError
from mdm.model.operations import Schedule
from mdm.services.hub import Hub

FLOWS: list[Flow[..., Any]] = [
    initial_load,
    tuning.profile,
    tuning.cleanse,
    tuning.analyze,
    sync_sources,
    changes.plan,
    changes.apply,
    changes.rollback,
    changes.backout,
    replay_queue,
    export_views,
    housekeeping,
]
# Without a command, each run first starts a process that fetches its code. The hub's own worker has it installed.
_ENGINE = shlex.join([sys.executable, "-P", "-m", "prefect.engine"])
_ANCHOR = datetime(2024, 1, 1, tzinfo=UTC)  # So that a restart does not move an interval's times.


def deployment_name(*parts: str) -> str:
    """From the pool, the flow, and any source or view. Prefect forbids some marks in a name."""
    return re.sub("[/%&<>]", "-", "-".join(parts))


def _wanted(hub: Hub) -> Iterator[tuple[Flow[..., Any], dict[str, list[str]], Schedule | None]]:
    """Each deployment's flow, its parameters besides the hub, and its schedule."""
    operations = hub.config.operations
    for flow in FLOWS:
        yield flow, {}, operations.housekeeping if flow is housekeeping else None
    for source, trigger in operations.sync.items():
        yield sync_sources, {"sources": [source]}, trigger
    for name, view in hub.config.views.items():
        if view.export:
            yield export_views, {"views": [name]}, view.export


def register(hub: Hub, pool: str, *, shared: bool) -> dict[str, UUID]:
    """Makes the server agree with `mdm.yaml`, and gives the deployments by name. Others use a `shared` server too."""
    tag = f"mdm:{pool}"
    with get_client(sync_client=True) as client:
        ours = DeploymentFilter.model_validate({"tags": {"all_": [tag]}} if shared else {"name": {"like_": ""}})
        known = every(client.read_deployments, deployment_filter=ours, sort=DeploymentSort.CREATED_DESC)
        known = [deployment for deployment in known if any(mark.startswith("mdm:") for mark in deployment.tags)]
        for other in {deployment.parameters.get("hub") for deployment in known} - {str(hub.folder)} if shared else ():
            raise ConfigError(f"The pool '{pool}' has the deployments of the hub {other}. Choose another with --pool.")
        with suppress(ObjectAlreadyExists):
            template = ProcessWorker.get_default_base_job_template()
            client.create_work_pool(WorkPoolCreate(name=pool, type="process", base_job_template=template))
        registered = {}
        for flow, parameters, schedule in _wanted(hub):
            name = deployment_name(pool, flow.name, *chain(*parameters.values()))
            registered[f"{flow.name}/{name}"] = client.create_deployment(
                client.create_flow(flow),
                name,
                description=flow.description,
                tags=[tag],
                entrypoint=f"{flow.fn.__module__}.{flow.fn.__name__}",
                pull_steps=[{"prefect.deployments.steps.set_working_directory": {"directory": "."}}],
                parameters={"hub": str(hub.folder)} | parameters,
                parameter_openapi_schema=flow.parameters.model_dump_for_openapi(),
                enforce_parameter_schema=True,
                schedules=_schedules(schedule),
                paused=False,
                work_pool_name=pool,
                job_variables={"env": QUIET} | ({} if shared else {"command": _ENGINE}),
            )
        for deployment in known:
            if deployment.id in registered.values():
                _drop_missed_runs(client, deployment.id)
            else:
                with suppress(ObjectNotFound):
                    client.delete_deployment(deployment.id)
    return registered


def _schedules(schedule: Schedule | None) -> list[DeploymentScheduleCreate]:
    """Unless `active` is sent, the server keeps a schedule switched off."""
    if schedule and schedule.every:
        timing: IntervalSchedule | CronSchedule = IntervalSchedule(interval=schedule.every, anchor_date=_ANCHOR)
    elif schedule and schedule.cron:
        timing = CronSchedule(cron=schedule.cron, timezone=schedule.timezone)
    else:
        return []
    return [DeploymentScheduleCreate(schedule=timing, active=True)]


def _drop_missed_runs(client: SyncPrefectClient, deployment: UUID) -> None:
    """Of the runs that a schedule missed while no worker ran, the last does the work of all."""
    missed = {
        "deployment_id": {"any_": [deployment]},
        "state": {"type": {"any_": ["SCHEDULED"]}},
        "expected_start_time": {"before_": datetime.now(UTC)},
    }
    runs = every(
        client.read_flow_runs,
        flow_run_filter=FlowRunFilter.model_validate(missed),
        sort=FlowRunSort.EXPECTED_START_TIME_DESC,
    )
    for run in [run for run in runs if run.auto_scheduled][1:]:
        with suppress(ObjectNotFound):
            client.delete_flow_run(run.id)
