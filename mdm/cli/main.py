"""The `mdm` command."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from mdm.cli import (
    analyze,
    audit,
    backup,
    changes,
    check,
    cleanse,
    demo,
    erasure,
    export,
    housekeeping,
    init,
    link,
    load,
    match,
    preview,
    profile,
    query,
    queue,
    reset,
    resubmit,
    runs,
    serve,
    standardize,
    status,
    subscribers,
    sync,
    token,
    up,
    user,
    view,
)
from mdm.model.errors import MdmError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@app.callback()
def _choose_hub(
    context: typer.Context,
    hub: Annotated[
        Path, typer.Option(envvar="MDM_HUB", metavar="DIR", help="The folder that holds mdm.yaml.")
    ] = Path(),
) -> None:
    """Master data management: profile, cleanse, match and load a master index."""
    context.obj = hub


# One line per command, in the order of the help page.
app.command()(demo.demo)
app.command()(match.match)
app.command()(init.init)
app.command()(preview.preview)
app.command()(profile.profile)
app.command()(cleanse.cleanse)
app.command()(resubmit.resubmit)
app.command()(analyze.analyze)
app.command()(load.load)
app.command()(sync.sync)
app.add_typer(runs.app, name="runs")
app.command()(changes.plan)
app.command()(changes.apply)
app.command()(changes.rollback)
app.command()(changes.backout)
app.command()(serve.serve)
app.command()(up.up)
app.command()(up.deploy)
app.add_typer(token.app, name="token")
app.add_typer(user.app, name="user")
app.add_typer(audit.app, name="audit")
app.add_typer(queue.app, name="queue")
app.command()(subscribers.deliver)
app.add_typer(subscribers.app, name="subscribers")
app.command()(export.export)
app.command()(link.link)
app.add_typer(view.app, name="view")
app.command()(query.query)
app.command()(status.status)
app.command()(check.check)
app.command()(housekeeping.housekeeping)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(erasure.erase)
app.add_typer(erasure.erasures, name="erasure")
app.add_typer(erasure.holds, name="legal-hold")
app.command()(erasure.subject)
app.command()(reset.reset)
app.command()(standardize.standardize)


def main() -> None:
    os.umask(0o077)  # Whatever a command writes may hold personal data.
    atexit.register(gc.freeze)  # Or Python takes every module apart as it exits, for up to a second.
    try:
        app()
    except MdmError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
