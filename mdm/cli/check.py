"""`mdm check`."""

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.model.errors import MdmError


def check(context: typer.Context) -> None:
    """Verify the index: its constraints, membership, history, golden records and keys."""
    from mdm.admin.check.faults import check_index

    broken = []
    for name, faults in check_index(open_hub(context)):
        typer.echo(f"{'FAILED' if faults else 'ok':<7} {name}")
        for fault in faults:
            typer.echo(f"        {fault}")
        broken += [name] * bool(faults)
    if broken:
        raise MdmError(f"The index is damaged: {', '.join(broken)}. Restore the database, or reset it and load again.")
