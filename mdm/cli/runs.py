"""`mdm runs`."""

import json
from datetime import timedelta
from typing import Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import print_table, say
from mdm.model.errors import ConfigError

app = typer.Typer(name="runs", no_args_is_help=True, help="List and purge the history of syncs.")

Source = Annotated[str | None, typer.Option(metavar="NAME", help="Only this source's runs.")]


@app.command("list")
def list_(
    context: typer.Context,
    source: Source = None,
    limit: Annotated[int, typer.Option(min=1, max=2**31, metavar="N", help="The most runs to list.")] = 20,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON, with every count, note and time.")] = False,
) -> None:
    """List the runs and their counts, newest first."""
    from mdm.pipelines.sync.runs import COLUMNS, list_runs

    runs = list_runs(open_hub(context), source, limit)
    if as_json:
        typer.echo(json.dumps([run.model_dump(mode="json") for run in runs]))
    elif runs:
        rows = [
            [run.source, str(run.run_id), f"{run.started_at:%Y-%m-%d %H:%M}", run.status]
            + [getattr(run.counts, name) for name in COLUMNS]
            for run in runs
        ]
        print_table(["Source", "Run", "Started (UTC)", "Status", *map(str.title, COLUMNS)], rows)
        latest = {run.source: run for run in reversed(runs)}.values()
        say(f"\n{run.source} (run {run.run_id}): {run.problem}" for run in latest if run.problem)
    else:
        say("There are no runs.")


@app.command()
def purge(
    context: typer.Context,
    older_than: Annotated[str, typer.Option(metavar="TIME", help="Such as 30d or 12h. 0d takes all.")],
    source: Source = None,
) -> None:
    """Remove old runs from the list. What they wrote stays in the index and its history."""
    from mdm.model.durations import parse_duration
    from mdm.pipelines.sync.runs import purge_runs

    try:
        age: timedelta = parse_duration(older_than)
    except ValueError as mistake:
        raise ConfigError(f"--older-than {mistake}") from None
    say(f"Runs purged: {purge_runs(open_hub(context), age, source):,}.")
