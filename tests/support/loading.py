"""A whole load in this process, with no Prefect."""

from datetime import UTC, datetime

from mdm.model.stages import Stage
from mdm.pipelines.load import image_stages, intake_stages, resuming
from mdm.pipelines.load.parts import do_part
from mdm.pipelines.load.plan import plan_load


def _done(job):
    for part in range(job.parts):
        do_part(job, part)
    return job


def finish_match(plan, run, do=_done):
    for step in (resuming.distribute_blocks, resuming.distribute_components):
        for job in step(plan, run):
            do(job)
    return resuming.gather_entities(plan, run)


def load(hub):
    plan = plan_load(hub, Stage.LOAD, datetime.now(UTC))
    extracts = {source: intake_stages.extract_source(plan, source) for source in plan.sources}
    profiled, cleansed = intake_stages.profile_sources(plan, extracts), intake_stages.cleanse_sources(plan, extracts)
    matches = {}
    for entity_type in resuming.types_to_match(plan, cleansed):
        run = resuming.split_records(plan, cleansed, entity_type)
        _done(run.slices)
        matches[entity_type] = finish_match(plan, run)
    staged = image_stages.Staged(extracts=extracts, profiled=profiled, cleansed=cleansed, matches=matches)
    draft = image_stages.draft_image(plan, staged)
    for job in draft.writer.jobs:
        _done(job)
    image_stages.load_image(plan, image_stages.finish_image(plan, staged, draft), lambda _: None)
    return hub
