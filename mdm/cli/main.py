"""The `mdm` command."""

import atexit
import gc
import os
import sys
from collections.abc import Callable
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
    corrections,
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
    teach,
    token,
    up,
    user,
    view,
)
from mdm.cli.program import Program
from mdm.model.allocators import free_promptly
from mdm.model.errors import MdmError

app = typer.Typer(
    cls=Program,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["--help", "-h"], "max_content_width": 120},
)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"mdm {version('open-mdm')}")
        raise typer.Exit


@app.callback()
def _choose_hub(
    context: typer.Context,
    hub: Annotated[
        Path, typer.Option(envvar="MDM_HUB", metavar="DIR", help="The folder that holds mdm.yaml.")
    ] = Path(),
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Master data management: profile, cleanse, match and load a master index. Begin with `mdm demo`."""
    context.obj = hub


def _add(section: str, *commands: Callable[..., None] | typer.Typer) -> None:
    for command in commands:
        if isinstance(command, typer.Typer):
            app.add_typer(command, rich_help_panel=section)
        else:
            app.command(rich_help_panel=section)(command)


_add("Try it", demo.demo, match.match, standardize.standardize)
_add("Set up a hub", init.init, preview.preview, profile.profile, cleanse.cleanse, resubmit.resubmit, analyze.analyze)
_add("Load and keep it current", load.load, sync.sync, corrections.app, runs.app, queue.app)
_add("Serve it", serve.serve, up.up, up.deploy, subscribers.deliver, subscribers.app)
_add("Read it", status.status, export.export, link.link, query.query, view.app)
_add("Change the rules, or take data back", teach.teach, changes.plan, changes.apply, changes.rollback, changes.backout)
_add("Access and privacy", erasure.subject, erasure.erase, erasure.erasures, erasure.holds)
_add("Access and privacy", token.app, user.app, audit.app)
_add("Look after it", check.check, housekeeping.housekeeping, backup.backup, backup.restore, reset.reset)


def main() -> None:
    os.umask(0o077)  # Whatever a command writes may hold personal data.
    os.environ.setdefault("PYDANTIC_DISABLE_PLUGINS", "__all__")  # They would see every record, and are slow to find.
    atexit.register(gc.freeze)  # Or Python takes every module apart as it exits, for up to a second.
    gc.set_threshold(20_000)  # Looking for garbage among new modules is a tenth of a small command.
    free_promptly()
    try:
        app()
    except MdmError as error:
        sys.exit(f"Error: {error}")
    except OSError as error:
        sys.exit(f"Error: {error.filename}: {error.strerror}" if error.filename else f"Error: {error}")
