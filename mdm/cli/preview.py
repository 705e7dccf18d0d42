"""`mdm preview`."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    AsJsonLines,
    Sources,
    open_hub,
)
from mdm.cli.terminal import printable, say

if TYPE_CHECKING:
    from mdm.quality.live import Verdict


def preview(
    context: typer.Context,
    sources: Sources = None,
    rows: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows of each source.")] = 3,
    as_json: AsJsonLines = False,
) -> None:
    """Show the first rows of a source as they will be loaded, after its mapping and the cleansing rules."""
    from mdm.pipelines.intake import preview as service

    hub = open_hub(context)
    for source in sources or hub.config.sources:
        found = service.preview(hub, source, rows)
        say(found.notes)
        for position, verdict in found.rows:
            if as_json:
                typer.echo(json.dumps({"source": source, "position": position, **asdict(verdict)}, default=str))
                continue
            typer.secho(f"{source}, at {position}: {'rejected' if verdict.reasons else 'good'}", bold=True)
            lines = list(_lines(verdict))
            width = max(len(label) for label, _ in lines)
            for label, text in lines:
                typer.echo(f"  {label:<{width}}  {printable(text)}")
        say([f"{source}: the filter left out {found.filtered:,} rows on the way."] * bool(found.filtered))
        say([f"{source} has no rows to load."] * (not found.rows))


def _lines(verdict: "Verdict") -> Iterator[tuple[str, str]]:
    for name, value in verdict.record.items():
        if isinstance(value, list):
            yield from ((name, ", ".join(f"{part}: {text}" for part, text in row.items() if text)) for row in value)
        elif value is not None:
            yield name, str(value)
    for label, reasons in (("rejected", verdict.reasons), ("blanked", verdict.blanked), ("warning", verdict.warnings)):
        yield from ((f"! {label}", reason) for reason in reasons)
