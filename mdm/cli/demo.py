"""`mdm demo`."""

import os
import shlex
import shutil
import sys
from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.load import run_load
from mdm.cli.terminal import say


def demo(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to make the hub.")] = Path("demo-hub"),
    records: Annotated[
        int | None, typer.Option(min=10, max=5_000_000, help="How many records. Default: 5,000.")
    ] = None,
    companies: Annotated[
        bool, typer.Option("--companies", help="Companies, their parents and their contacts, in place of patients.")
    ] = False,
) -> None:
    """Make a sample hub with three messy sources, and load it."""
    from mdm.admin.init.demo import make_demo_hub

    hub, notes = make_demo_hub(folder, records, companies)
    say(notes)
    run_load(hub)
    program = "mdm" if shutil.which("mdm") == sys.argv[0] else min(sys.argv[0], os.path.relpath(sys.argv[0]), key=len)
    mdm = shlex.join([program, "--hub", str(folder)])
    say(
        [
            "",
            f"Open the report in a browser, read the rules in {folder / 'mdm.yaml'}, and try:",
            f"  {mdm} export golden --origins --out golden.csv",
            f"  {mdm} export duplicates --out duplicates.csv",
            f"  {mdm} export " + ("relationships --out links.csv" if companies else "rejects --out rejects.csv"),
            f"  {mdm} check",
            "",
            "To review the doubtful matches in a browser, run this and open the link that it prints:",
            f"  {mdm} serve",
        ]
    )
