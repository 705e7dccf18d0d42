"""`mdm analyze`."""

from typing import Annotated

import typer

from mdm.cli.options import (
    TruthFile,
    open_hub,
)
from mdm.cli.terminal import say
from mdm.model.counts import count_of


def analyze(
    context: typer.Context,
    sample: Annotated[
        int | None,
        typer.Option(
            min=2, metavar="N", help="Match about this many records, drawn by whole surnames, birth dates or postcodes."
        ),
    ] = None,
    truth: TruthFile = None,
) -> None:
    """Try the matching rules on the sources, and write an HTML report. Nothing is loaded."""
    from mdm.pipelines.matching import analyze as service

    hub = open_hub(context)
    for analysis in service.analyze(hub, sample, truth, say):
        found = analysis.summary
        say(found.notes)
        typer.echo(
            f"{analysis.entity_type}: {found.records:,} records, {found.entities:,} entities, "
            f"{count_of(found.potential_duplicates, 'potential duplicate')}"
        )
        if analysis.accuracy:
            typer.echo(f"  {analysis.accuracy}")
        say(found.check.lines("the report shows the worst"))
    typer.echo(f"Report: {hub.reports / service.REPORT}")
