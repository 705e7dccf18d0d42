"""`mdm audit`."""

import typer

from mdm.cli.options import (
    open_hub,
)

app = typer.Typer(name="audit", no_args_is_help=True, help="Check the audit log.")


@app.command()
def verify(context: typer.Context) -> None:
    """Check every entry's seal. Exits non-zero if any was changed, added or removed."""
    from mdm.services.access.audit_search import verify_and_record
    from mdm.services.access.audit_writes import copy_writes
    from mdm.services.access.guard import Access, operator
    from mdm.store.database import Database

    hub = open_hub(context)
    with Access(hub) as access, Database(hub.database_url) as index:
        copy_writes(index, access.log)
        verdict = verify_and_record(access, operator())
    typer.echo(str(verdict))
    raise typer.Exit(bool(verdict.faults))
