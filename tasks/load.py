"""The tasks of the initial load. They pass each other manifests, never rows."""

from pathlib import Path

from mdm.tasks.stage import Progress, stage_task

from mdm.model.stages import Stage
from mdm.services import load_image, load_plan, load_report, load_stages
from mdm.services.hub import Hub
from mdm.services.load_image import Staged
from mdm.services.load_plan import Plan
from mdm.services.load_report import LoadReport
from mdm.services.load_stages import Blocks, Extracts
from mdm.services.manifest import Manifest


@stage_task("plan")
def plan_load(hub: Path, until: Stage) -> Plan:
    plan = load_plan.plan_load(Hub.open(hub), until)
    for note in plan.notes:
        Progress("plan")(note, done=True)
    return plan


@stage_task("extract {source}")
def extract(plan: Plan, source: str) -> Manifest:
    progress = Progress(Stage.EXTRACT)
    progress(f"reading {source}")
    manifest = load_stages.extract_source(plan, source)
    progress.done(f"{source}, {manifest.summary['rows']:,} rows", manifest)
    return manifest


@stage_task("profile")
def profile(plan: Plan, extracts: Extracts) -> Manifest:
    progress = Progress(Stage.PROFILE)
    progress("counting values and patterns")
    manifest = load_stages.profile_sources(plan, extracts)
    progress.done(f"{manifest.summary['columns']:,} columns", manifest)
    return manifest


@stage_task("cleanse")
def cleanse(plan: Plan, extracts: Extracts) -> Manifest:
    progress = Progress(Stage.CLEANSE)
    progress("applying the rules")
    manifest = load_stages.cleanse_sources(plan, extracts)
    sources = manifest.summary["sources"].values()
    counts = (f"{sum(source[name] for source in sources):,} {name}" for name in ("good", "rejected", "collapsed"))
    progress.done(", ".join(counts), manifest)
    return manifest


@stage_task("distribute {entity_type}")
def distribute(plan: Plan, cleansed: Manifest, entity_type: str) -> Blocks | Manifest:
    progress = Progress(Stage.MATCH)
    progress(f"{entity_type}: standardizing, learning weights and distributing blocks")
    result = load_stages.distribute_blocks(plan, cleansed, entity_type)
    if isinstance(result, Manifest):
        progress.done(f"{result.summary['entities']:,} {entity_type} entities", result)
    return result


@stage_task("score partition {partition}")
def score(blocks: Blocks, partition: int) -> int:
    pairs = load_stages.score_partition(blocks, partition)
    Progress(Stage.MATCH)(f"partition {partition + 1} of {blocks.partitions}: {pairs:,} pairs compared")
    return pairs


@stage_task("resolve {entity_type}")
def resolve(blocks: Blocks, entity_type: str) -> Manifest:
    progress = Progress(Stage.MATCH)
    progress(f"{entity_type}: resolving entities")
    manifest = load_stages.resolve_entities(blocks)
    progress.done(f"{manifest.summary['entities']:,} {entity_type} entities", manifest)
    return manifest


@stage_task("image")
def image(plan: Plan, staged: Staged, for_sign_off: bool) -> Manifest:
    progress = Progress(Stage.IMAGE)
    progress("making golden records and keys")
    manifest = load_image.generate_image(plan, staged, progress)
    if for_sign_off:
        load_image.leave_for_sign_off(plan, manifest)
    progress.done(f"{sum(manifest.summary['rows'].values()):,} rows", manifest)
    return manifest


@stage_task("load")
def load(plan: Plan, image: Manifest) -> float | None:
    """The seconds that it took, if there was anything to do."""
    progress = Progress(Stage.LOAD)
    if not load_image.load_image(plan, image, progress):
        progress("skipped, as the index already holds this image", done=True)
        return None
    progress.done("committed, with every constraint validated")
    return progress.seconds


@stage_task("report")
def report(plan: Plan, image: Manifest, loaded: bool, load_seconds: float | None) -> LoadReport:
    return load_report.write_report(plan.open_hub(), image, loaded=loaded, load_seconds=load_seconds)
