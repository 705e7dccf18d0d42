"""`mdm cleanse`."""

import typer

from mdm.cli.options import open_hub, say


def cleanse(context: typer.Context) -> None:
    """Try the cleansing rules on every source, and write an HTML report. Nothing is loaded."""
    from mdm.services import cleanse as stage
    from mdm.services.tuning import trial

    hub = open_hub(context)
    report = hub.reports / stage.REPORT
    report.unlink(missing_ok=True)
    try:
        with trial(hub, stage.REPORT) as run:
            say(run.notes)
            cleansed = stage.cleanse(hub, run.extracts, run.folder)
        say(cleansed.notes)
        for name, own in cleansed.sources.items():
            outcomes = f"{own.good:,} good + {own.rejected:,} rejected + {own.collapsed:,} collapsed"
            typer.echo(f"{name}: {own.read:,} read = {outcomes}")
            for outcome, tally in (("rejected", own.reasons), ("blanked", own.blanked), ("warned", own.warnings)):
                for reason, count in tally.items():
                    typer.echo(f"  {count:>9,} {outcome}: {reason}")
    finally:
        if report.exists():
            typer.echo(f"Report: {report}")
