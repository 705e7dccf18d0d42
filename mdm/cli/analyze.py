"""`mdm analyze`."""

from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import say
from mdm.model.counts import count_of


def analyze(
    context: typer.Context,
    sample: Annotated[int | None, typer.Option(min=2, metavar="N", help="Match about this many records.")] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Columns local_id and entity. Adds precision and recall.")
    ] = None,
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
        if own := analysis.accuracy:
            typer.echo(f"  precision {own.precision:.4f}, recall {own.recall:.4f}, F1 {own.f1:.4f}")
    typer.echo(f"Report: {hub.reports / service.REPORT}")
