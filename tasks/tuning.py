"""The tasks of the tuning flows. Their reports show values, so Prefect gets the counts and the report's path."""

from collections.abc import Iterable
from pathlib import Path

from mdm.tasks.artifacts import cleansing_tables, matching_tables, publish
from mdm.tasks.markdown import table, text
from mdm.tasks.stage import Progress, stage_task

from mdm.model.errors import ConfigError
from mdm.pipelines.intake.tuning import trial
from mdm.services.hub import Hub


@stage_task("profile")
def profile(hub: Path) -> None:
    from mdm.pipelines.intake import profile as stage

    opened = Hub.open(hub)
    with trial(opened, stage.REPORT) as run:
        _note(["Profiling the extracts.", *run.notes])
        sources = stage.profile_both(opened, run.extracts, run.folder).sources
    header = ["Column", "Filled", "Distinct"]
    tables = (
        table(f"{name}: {source.rows:,} rows", header, ([c.name, c.filled, c.distinct] for c in source.columns))
        for name, source in sources.items()
    )
    publish("profile", *tables, _report(opened, stage.REPORT))


@stage_task("cleanse")
def cleanse(hub: Path) -> None:
    from mdm.pipelines.intake import cleanse as stage

    opened = Hub.open(hub)
    with trial(opened, stage.REPORT) as run:
        _note(["Applying the rules.", *run.notes])
        cleansed = stage.cleanse(opened, run.extracts, run.folder)
    _note(cleansed.notes)
    publish("cleanse", *cleansing_tables(cleansed.model_dump()["sources"]), _report(opened, stage.REPORT))


@stage_task("analyze")
def analyze(hub: Path, sample: int, truth: str) -> None:
    from mdm.pipelines.matching import analyze as stage

    if sample < 0 or sample == 1:
        raise ConfigError("sample must be 0, for all records, or at least 2.")
    opened, tables = Hub.open(hub), []
    for analysis in stage.analyze(opened, sample or None, opened.folder / truth if truth else None, _note):
        tables += matching_tables(analysis.entity_type, analysis.summary.model_dump())
        if accuracy := analysis.accuracy:
            scores = [f"{score:.4f}" for score in (accuracy.precision, accuracy.recall, accuracy.f1)]
            tables.append(table("Accuracy", ["Precision", "Recall", "F1"], [scores]))
    publish("analyze", *tables, _report(opened, stage.REPORT))


def _note(lines: Iterable[str]) -> None:
    for line in lines:
        Progress("tuning")(line, done=True)


def _report(hub: Hub, name: str) -> str:
    return f"Report: {text(hub.reports / name)}"
