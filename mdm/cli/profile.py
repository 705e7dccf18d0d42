"""`mdm profile`."""

import typer

from mdm.cli.options import open_hub, say


def profile(context: typer.Context) -> None:
    """Profile every source, and write an HTML report. Nothing is loaded."""
    from mdm.services import profile as stage
    from mdm.services.tuning import trial

    hub = open_hub(context)
    with trial(hub, stage.REPORT) as run:
        say(run.notes)
        profiled = stage.profile(hub, run.extracts, run.folder)
    for name, source in profiled.sources.items():
        width = max(len("column"), *(len(column.name) for column in source.columns))
        typer.echo(f"{name}: {source.rows:,} rows")
        typer.echo(f"  {'column':<{width}}  {'filled':>7}  {'distinct':>10}  commonest pattern")
        for column in source.columns:
            filled, pattern = column.filled / (source.rows or 1), column.patterns[0][0] if column.patterns else ""
            pattern = "".join(mark if mark.isprintable() else " " for mark in pattern)
            typer.echo(f"  {column.name:<{width}}  {filled:>7.1%}  {column.distinct:>10,}  {pattern}")
    typer.echo(f"Report: {hub.reports / stage.REPORT}")
