"""`mdm cleanse`."""

import sys
from threading import Thread
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import say

if TYPE_CHECKING:
    from mdm.services.hub import Hub


def cleanse(
    context: typer.Context,
    profile: Annotated[bool, typer.Option("--profile", help="Also write the profile, before and after.")] = False,
) -> None:
    """Try the cleansing rules on every source, and write an HTML report and Data Docs. Nothing is loaded."""
    from mdm.pipelines.intake import cleanse as stage
    from mdm.pipelines.intake import profile as profiler
    from mdm.pipelines.intake.tuning import trial

    hub = open_hub(context)
    pages = [hub.reports / name for name in (stage.REPORT, stage.DATA_DOCS, *[profiler.REPORT] * profile)]
    for page in pages:
        page.unlink(missing_ok=True)
    importing = Thread(target=_import_beside, args=[hub])
    importing.start()
    try:
        with trial(hub, stage.REPORT) as run:
            say(run.notes)
            before = profiler.profile(hub, run.extracts, run.folder, findings=False) if profile else None
            importing.join()
            cleansed = stage.cleanse(hub, run.extracts, run.folder)
            if before:
                profiler.add_cleansed(hub, before, cleansed.sources, run.folder)
        say(cleansed.notes)
        for name, source in cleansed.sources.items():
            outcomes = f"{source.good:,} good + {source.rejected:,} rejected + {source.collapsed:,} collapsed"
            typer.echo(
                f"{name}: {source.read:,} read = {outcomes}"
                + f" + {source.filtered:,} filtered" * bool(source.filtered)
            )
            tallies = {
                "rejected": source.reasons,
                "blanked": source.blanked,
                "warned": source.warnings,
                "changed": source.changed,
            }
            for outcome, tally in tallies.items():
                for reason, count in tally.items():
                    typer.echo(f"  {count:>9,} {outcome}: {reason}")
        if any(source.rejected for source in cleansed.sources.values()):
            say("To correct the rejects: `mdm export rejects --out bad.xlsx`, then `mdm resubmit bad.xlsx`.")
    finally:
        for page in pages:
            if page.exists():
                typer.echo(f"Report: {page}")


def _import_beside(hub: "Hub") -> None:
    """Importing Great Expectations takes as long as reading a million rows, so the two are done at once."""
    from mdm.pipelines.intake.cleanse import import_expectations
    from mdm.services.live.garbage import importing

    interval = sys.getswitchinterval()
    sys.setswitchinterval(0.0002)  # Or each return from Polars would wait 5 ms for this thread.
    try:
        with importing():
            import_expectations(hub)
    finally:
        sys.setswitchinterval(interval)
