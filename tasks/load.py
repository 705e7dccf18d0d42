"""The tasks of the initial load. They pass each other manifests, never rows."""

from datetime import datetime
from pathlib import Path

from mdm.tasks.artifacts import cleansing_tables, matching_tables, publish
from mdm.tasks.markdown import table, text
from mdm.tasks.stage import Progress, stage_task

from mdm.model.stages import Stage
from mdm.pipelines.load import image_stages, intake_stages, resuming
from mdm.pipelines.load import plan as load_plan
from mdm.pipelines.load import report as load_report
from mdm.pipelines.load.image_stages import ImageDraft, Staged
from mdm.pipelines.load.intake_stages import Extracts
from mdm.pipelines.load.parts import Job
from mdm.pipelines.load.plan import LoadPlan
from mdm.pipelines.load.report import LoadReport
from mdm.pipelines.load.resuming import MatchRun
from mdm.pipelines.manifest import Manifest
from mdm.services.hub import Hub
from mdm.services.matching.self_check import SelfCheck
from mdm.services.queue import hold_for_load


@stage_task("plan")
def plan_load(hub: Path, until: Stage, since: datetime, only_image: str) -> LoadPlan:
    opened = Hub.open(hub)
    hold_for_load(opened)
    plan = load_plan.plan_load(opened, until, since, only_image)
    for note in plan.notes:
        Progress("plan")(note, done=True)
    return plan


@stage_task("extract {source}")
def extract(plan: LoadPlan, source: str) -> Manifest:
    progress = Progress(Stage.EXTRACT)
    progress(f"reading {source}")
    manifest = intake_stages.extract_source(plan, source)
    progress.done(f"{source}, {manifest.summary['rows']:,} rows", manifest)
    return manifest


@stage_task("profile")
def profile(plan: LoadPlan, extracts: Extracts) -> Manifest:
    progress = Progress(Stage.PROFILE)
    progress("counting values and patterns")
    manifest = intake_stages.profile_sources(plan, extracts)
    progress.done(f"{manifest.summary['columns']:,} columns", manifest)
    return manifest


@stage_task("cleanse")
def cleanse(plan: LoadPlan, extracts: Extracts) -> Manifest:
    progress = Progress(Stage.CLEANSE)
    progress("applying the rules")
    manifest = intake_stages.cleanse_sources(plan, extracts)
    sources = manifest.summary["sources"].values()
    counts = (f"{sum(source[name] for source in sources):,} {name}" for name in ("good", "rejected", "collapsed"))
    progress.done(", ".join(counts), manifest)
    publish("load-rows", *cleansing_tables(manifest.summary["sources"]))
    return manifest


@stage_task("split {entity_type}")
def split(plan: LoadPlan, cleansed: Manifest, entity_type: str) -> MatchRun | Manifest:
    progress = Progress(Stage.MATCH)
    progress(f"{entity_type}: standardizing")
    result = resuming.split_records(plan, cleansed, entity_type)
    if isinstance(result, Manifest):
        _matched(entity_type, result, progress)
    return result


@stage_task("distribute {matching.entity_type}")
def distribute(plan: LoadPlan, matching: MatchRun) -> list[Job]:
    Progress(Stage.MATCH)(f"{matching.entity_type}: learning weights and distributing blocks")
    return resuming.distribute_blocks(plan, matching)


@stage_task("divide {matching.entity_type}")
def divide(plan: LoadPlan, matching: MatchRun) -> list[Job]:
    Progress(Stage.MATCH)(f"{matching.entity_type}: distributing linked records")
    return resuming.distribute_components(plan, matching)


@stage_task("resolve {matching.entity_type}")
def resolve(plan: LoadPlan, matching: MatchRun) -> Manifest:
    progress = Progress(Stage.MATCH)
    progress(f"{matching.entity_type}: resolving entities")
    manifest = resuming.gather_entities(plan, matching)
    _matched(matching.entity_type, manifest, progress)
    return manifest


def _matched(entity_type: str, manifest: Manifest, progress: Progress) -> None:
    progress.done(f"{manifest.summary['entities']:,} {entity_type} entities", manifest)
    publish("load-matching", *matching_tables(entity_type, manifest.summary))


@stage_task("number")
def number(plan: LoadPlan, staged: Staged) -> ImageDraft | Manifest:
    Progress(Stage.IMAGE)("assigning EUIDs, and making golden records and keys")
    return image_stages.draft_image(plan, staged)


@stage_task("image")
def image(plan: LoadPlan, staged: Staged, draft: ImageDraft | Manifest, for_sign_off: bool) -> Manifest:
    manifest = draft if isinstance(draft, Manifest) else image_stages.finish_image(plan, staged, draft)
    if for_sign_off:
        image_stages.leave_for_sign_off(plan, manifest)
    rows = manifest.summary["rows"]
    Progress(Stage.IMAGE).done(f"{sum(rows.values()):,} rows", manifest)
    publish("load-image", table("Master image", ["Table", "Rows"], rows.items()))
    return manifest


@stage_task("load")
def load(plan: LoadPlan, image: Manifest) -> float | None:
    """The seconds that it took, if there was anything to do."""
    progress = Progress(Stage.LOAD)
    publish("load-counts", image_figures(image))
    if not image_stages.load_image(plan, image, progress, lambda note: progress(note, done=True)):
        progress("skipped, as the index already holds this image", done=True)
        return None
    progress.done(f"{image_headline(image)} committed, with every constraint validated")
    return progress.seconds


@stage_task("report")
def report(plan: LoadPlan, image: Manifest, loaded: bool, load_seconds: float | None) -> LoadReport:
    return load_report.write_report(plan.open_hub(), image, loaded=loaded, load_seconds=load_seconds)


def image_headline(image: Manifest) -> str:
    matches = image.summary["matches"].values()
    return " in ".join(f"{sum(match[name] for match in matches):,} {name}" for name in ("records", "entities"))


def image_figures(image: Manifest) -> str:
    """What an operator signs off, and what is then loaded."""
    summary, counts = image.summary, ("records", "entities", "potential_duplicates")
    entities = ([name, *(match[count] for count in counts)] for name, match in summary["matches"].items())
    sections = [
        f"The image {load_plan.image_id(image.content)} has {image_headline(image)}.",
        cleansing_tables(summary["sources"])[0],
        table("Entities", ["Entity type", "Records", "Entities", "Potential duplicates"], entities),
        *(
            text(f"{name}: {line}")
            for name, match in summary["matches"].items()
            for line in SelfCheck(**match["check"]).lines("the report names them")[:1]
        ),
        *map(text, summary["notes"]),
    ]
    return "\n\n".join(sections)
