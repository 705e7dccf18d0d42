"""`mdm resubmit`."""

from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import say
from mdm.services.system_user import system_user

_LISTED = 50


def resubmit(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The corrected file.")],
) -> None:
    """Take in the rows that `mdm export rejects` wrote, once you have corrected them."""
    from mdm.interfaces.resubmit import resubmit_file

    done = resubmit_file(open_hub(context), file, system_user())
    outcomes = {**done.outcomes, "still rejected": len(done.refusals)}
    typer.echo(", ".join(f"{count:,} {outcome}" for outcome, count in outcomes.items()))
    for line, reasons in done.refusals[:_LISTED]:
        typer.echo(f"  line {line}: {reasons}")
    if len(done.refusals) > _LISTED:
        typer.echo(f"  and {len(done.refusals) - _LISTED:,} more")
    say(done.notes)
