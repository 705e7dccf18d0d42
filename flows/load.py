"""The initial load. The order of its stages is written here and nowhere else."""

import os
from pathlib import Path
from typing import Any, TypeVar

from mdm.tasks import load as tasks
from prefect import flow, unmapped
from prefect.futures import PrefectFutureList
from prefect.task_runners import ThreadPoolTaskRunner

from mdm.model.stages import Stage
from mdm.services.hub import Hub
from mdm.services.load_image import Staged
from mdm.services.load_lock import load_lock
from mdm.services.load_plan import Plan
from mdm.services.load_report import LoadReport
from mdm.services.load_stages import Blocks, types_to_match
from mdm.services.manifest import Manifest

R = TypeVar("R")

_THREADS: Any = ThreadPoolTaskRunner(max_workers=os.cpu_count())


@flow(name="initial-load", flow_run_name="load {hub.name} until {until}", task_runner=_THREADS, persist_result=False)
def initial_load(hub: Path, until: Stage = Stage.REPORT) -> LoadReport | None:
    """Extracts, profiles, cleanses and matches a hub's sources, then loads its empty master index.

    Args:
        hub: The folder that holds mdm.yaml.
        until: The last stage to run. After `image`, the next run loads exactly that image.
    """
    with load_lock(Hub.open(hub)):
        plan = tasks.plan_load(hub, until)
        image = plan.image or _make_image(plan, until)
        if image is None:
            return None
        loading = until != Stage.IMAGE
        seconds = tasks.load(plan, image) if loading else None
        return None if until == Stage.LOAD else tasks.report(plan, image, loading, seconds)


def _make_image(plan: Plan, until: Stage) -> Manifest | None:
    extracts = dict(zip(plan.sources, _gather(tasks.extract.map(unmapped(plan), list(plan.sources))), strict=True))
    if until == Stage.EXTRACT:
        return None
    profiled = tasks.profile(plan, extracts)
    if until == Stage.PROFILE:
        return None
    cleansed = tasks.cleanse(plan, extracts)
    if until == Stage.CLEANSE:
        return None
    matches = {name: _match(plan, cleansed, name) for name in types_to_match(plan, cleansed)}
    if until == Stage.MATCH:
        return None
    staged = Staged(extracts=extracts, profiled=profiled, cleansed=cleansed, matches=matches)
    return tasks.image(plan, staged, until == Stage.IMAGE)


def _match(plan: Plan, cleansed: Manifest, entity_type: str) -> Manifest:
    blocks = tasks.distribute(plan, cleansed, entity_type)
    if not isinstance(blocks, Blocks):
        return blocks
    if blocks.partitions:
        _gather(tasks.score.map(unmapped(blocks), range(blocks.partitions)))
    return tasks.resolve(blocks, entity_type)


def _gather(futures: PrefectFutureList[R]) -> list[R]:
    futures.wait()  # Even if one fails: none may be writing once the lock is freed.
    return [future.result() for future in futures]
