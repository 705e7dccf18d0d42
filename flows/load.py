"""The initial load. The order of its stages is written here and nowhere else."""

from pathlib import Path

from mdm.flows import approvals
from mdm.flows.operated import fix_parameters, hub_flow
from mdm.tasks import load as tasks
from mdm.tasks.artifacts import ProgressBar
from mdm.tasks.markdown import text
from mdm.tasks.replay import replay_loaded
from mdm.tasks.stage import Progress
from mdm.tasks.workers import Workers, workers
from prefect import unmapped
from prefect.client.schemas import State
from prefect.states import Completed

from mdm.model.stages import Stage
from mdm.pipelines.load.image_stages import Staged, decline_image
from mdm.pipelines.load.plan import LoadPlan, image_id
from mdm.pipelines.load.report import LoadReport
from mdm.pipelines.load.resuming import types_to_match
from mdm.pipelines.manifest import Manifest
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.load_state import read_state


@hub_flow("initial-load", "load {hub.name} until {until}")
def initial_load(hub: Path, until: Stage = Stage.REPORT, image: str = "") -> State[LoadReport | None]:
    """Extracts, profiles, cleanses and matches a hub's sources, then loads its empty master index.

    Args:
        hub: The folder that holds mdm.yaml.
        until: The last stage to run. After `image`, the run waits for your sign-off, and then loads exactly that image.
        image: Load nothing but the image with this id. Leave it empty for any that awaits sign-off, or else a new one.
    """
    opened = Hub.open(hub)
    with load_lock(opened, on_wait=Progress("plan")) as since:
        if answers := approvals.answers("image"):
            image, approved = answers.popitem()
            if not approved:
                decline_image(opened, image)
                return Completed(name="Declined", message=f"The image {image} is deleted. Nothing was loaded.")
            fix_parameters(until=(until := Stage.REPORT), image=image)
        bar = ProgressBar("Planning")
        plan = tasks.plan_load(hub, until, since, image)
        if plan.image:
            fix_parameters(until=until, image=image_id(plan.image.content))
        with workers(opened) as crew:
            made = plan.image or _make_image(plan, until, crew, bar)
        report = _load(plan, made, until, bar) if made else None
        bar(100, f"Done, up to {until}")
        approvals.withdraw_questions("image", but=[image_id(read_state(opened).signed_off or "")])
    if made and report and not report.loaded and approvals.can_ask():
        figures = f"{tasks.image_figures(made)}\n\nReport: {text(report.page)}\n\nApprove loads it. Decline deletes it."
        notice = f"An image of {tasks.image_headline(made)} awaits sign-off."
        approvals.ask("image", image_id(made.content), figures, notice)
    return Completed(message=f"{tasks.image_headline(made)}." if made else f"Stopped after {until}.", data=report)


def _make_image(plan: LoadPlan, until: Stage, crew: Workers, bar: ProgressBar) -> Manifest | None:
    bar(0, "Extracting")
    futures = tasks.extract.map(unmapped(plan), list(plan.sources))
    futures.wait()  # Even if one fails: none may be writing once the lock is freed.
    extracts = {source: future.result() for source, future in zip(plan.sources, futures, strict=True)}
    if until == Stage.EXTRACT:
        return None
    bar(5, "Profiling")
    profiled = tasks.profile(plan, extracts)
    if until == Stage.PROFILE:
        return None
    bar(10, "Cleansing")
    cleansed = tasks.cleanse(plan, extracts)
    if until == Stage.CLEANSE:
        return None
    bar(20, "Matching")
    matches = {name: _match(plan, cleansed, name, crew) for name in types_to_match(plan, cleansed)}
    if until == Stage.MATCH:
        return None
    bar(45, "Making the image")
    staged = Staged(extracts=extracts, profiled=profiled, cleansed=cleansed, matches=matches)
    draft = tasks.number(plan, staged)
    for job in () if isinstance(draft, Manifest) else draft.writer.jobs:
        crew.run(job, Stage.IMAGE)
    return tasks.image(plan, staged, draft, until == Stage.IMAGE)


def _match(plan: LoadPlan, cleansed: Manifest, entity_type: str, crew: Workers) -> Manifest:
    matching = tasks.split(plan, cleansed, entity_type)
    if isinstance(matching, Manifest):
        return matching
    crew.run(matching.slices, Stage.MATCH)
    for step in (tasks.distribute, tasks.divide):
        for job in step(plan, matching):
            crew.run(job, Stage.MATCH)
    return tasks.resolve(plan, matching)


def _load(plan: LoadPlan, image: Manifest, until: Stage, bar: ProgressBar) -> LoadReport | None:
    if until == Stage.IMAGE:
        return tasks.report(plan, image, False, None)
    bar(65, "Loading")
    seconds = tasks.load(plan, image)
    if until == Stage.LOAD:
        return None
    bar(95, "Replaying the queue")
    replay_loaded(plan.hub)
    return tasks.report(plan, image, True, seconds)
