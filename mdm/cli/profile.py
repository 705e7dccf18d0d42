"""`mdm profile`."""

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import printable, say


def profile(context: typer.Context) -> None:
    """Profile every source before and after cleansing, and write an HTML report. Nothing is loaded."""
    from mdm.pipelines.intake import profile as stage
    from mdm.pipelines.intake.tuning import trial

    hub = open_hub(context)
    with trial(hub, stage.REPORT) as run:
        say(run.notes)
        profiled = stage.profile_both(hub, run.extracts, run.folder)
    for name, source in profiled.sources.items():
        width = max(len("column"), *(len(column.name) for column in source.columns))
        typer.echo(f"{name}: {source.rows:,} rows")
        typer.echo(f"  {'column':<{width}}  {'filled':>7}  {'distinct':>10}  commonest pattern")
        for column in source.columns:
            filled, pattern = column.filled / (source.rows or 1), column.patterns[0][0] if column.patterns else ""
            typer.echo(f"  {column.name:<{width}}  {filled:>7.1%}  {column.distinct:>10,}  {printable(pattern)}")
    for entity_type, findings in profiled.findings.items():
        for finding in findings:
            typer.echo(printable(f"{entity_type}, {finding.subject}: {finding.text}"))
        if proposal := profiled.proposal(entity_type):
            typer.echo(f"Rules proposed for entity_types.{entity_type}.cleansing.rules in mdm.yaml:\n{proposal}")
    typer.echo(f"Report: {hub.reports / stage.REPORT}")
