"""`mdm cleanse`."""

import gc
import sys
from threading import Thread
from typing import Annotated

import typer

from mdm.cli.options import open_hub, say


def cleanse(
    context: typer.Context,
    profile: Annotated[bool, typer.Option("--profile", help="Also write the profile, before and after.")] = False,
) -> None:
    """Try the cleansing rules on every source, and write an HTML report and Data Docs. Nothing is loaded."""
    from mdm.services import cleanse as stage
    from mdm.services import profile as profiler
    from mdm.services.tuning import trial

    hub = open_hub(context)
    pages = [hub.reports / name for name in (stage.REPORT, stage.DATA_DOCS, *[profiler.REPORT] * profile)]
    for page in pages:
        page.unlink(missing_ok=True)
    # Importing Great Expectations takes as long as the reading. Neither may hold up the other, and no garbage is worth
    # looking for among its modules.
    sys.setswitchinterval(0.0002)
    gc.disable()
    importing = Thread(target=stage.import_expectations, args=[hub])
    importing.start()
    try:
        with trial(hub, stage.REPORT) as run:
            say(run.notes)
            before = profiler.profile(hub, run.extracts, run.folder, findings=False) if profile else None
            importing.join()
            gc.freeze()
            gc.enable()
            cleansed = stage.cleanse(hub, run.extracts, run.folder)
            if before:
                profiler.add_cleansed(hub, before, cleansed.sources, run.folder)
        say(cleansed.notes)
        for name, own in cleansed.sources.items():
            outcomes = f"{own.good:,} good + {own.rejected:,} rejected + {own.collapsed:,} collapsed"
            typer.echo(f"{name}: {own.read:,} read = {outcomes}" + f" + {own.filtered:,} filtered" * bool(own.filtered))
            tallies = {"rejected": own.reasons, "blanked": own.blanked, "warned": own.warnings, "changed": own.changed}
            for outcome, tally in tallies.items():
                for reason, count in tally.items():
                    typer.echo(f"  {count:>9,} {outcome}: {reason}")
        if any(own.rejected for own in cleansed.sources.values()):
            say(["To correct the rejects: `mdm export rejects --out bad.xlsx`, then `mdm resubmit bad.xlsx`."])
    finally:
        for page in pages:
            if page.exists():
                typer.echo(f"Report: {page}")
