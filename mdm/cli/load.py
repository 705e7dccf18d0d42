"""`mdm load`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import print_table, say
from mdm.model.stages import Stage

if TYPE_CHECKING:
    from mdm.pipelines.load.report import LoadReport
    from mdm.services.hub import Hub

DatabaseUrl = Annotated[
    str | None,
    typer.Option(
        "--database", metavar="URL", help="Keep the index here from now on, as in postgresql://user@host/name."
    ),
]


def load(
    context: typer.Context,
    until: Annotated[
        Stage,
        typer.Option(case_sensitive=False, help="Stop after this stage. After image, the next run loads that image."),
    ] = Stage.REPORT,
    database: DatabaseUrl = None,
) -> None:
    """Run the initial load. After a failure, run it again and it resumes."""
    run_load(open_hub(context), until, database)


def run_load(hub: "Hub", until: Stage = Stage.REPORT, database: str | None = None) -> None:
    from mdm.flows.history import prefect_history
    from mdm.services.hub_lock import load_lock
    from mdm.services.load_state import read_state

    with load_lock(hub, on_wait=say), prefect_history(hub.folder, hub.config.housekeeping.keep_runs) as history:
        say(["Starting Prefect."] * history.is_hosted)
        from mdm.pipelines.load.plan import choose_database
        from mdm.services.queue import hold_for_load

        hub = choose_database(hub, database)
        hold_for_load(hub)  # At once, as Prefect takes seconds to start.

        from mdm.cli.progress import showing_progress
        from mdm.flows.load import initial_load
        from mdm.pipelines.load.intake_stages import import_engines

        if history.is_hosted:
            import_engines(hub)
        with showing_progress():
            report = history.run(initial_load, hub=hub.folder, until=until)
    if report:
        _summarize(report)
    if until == Stage.IMAGE:
        say("Stopped for sign-off. Inspect the image with `mdm export --image`; `mdm load` then loads exactly it.")
    elif read_state(hub).signed_off:
        say(f"Stopped after {until}. `mdm load` still loads the image that was left for sign-off.")
    elif until != Stage.REPORT:
        say(f"Stopped after {until}. `mdm load` goes on from here.")


def _summarize(report: "LoadReport") -> None:

    say(report.notes)
    print_table(
        ["Source", "Read", "Loaded" if report.loaded else "To load", "Rejected", "Collapsed", "Filtered"],
        [
            [source.name, source.read, source.good, source.rejected, source.collapsed, source.filtered]
            for source in report.sources
        ],
    )
    print_table(
        ["Entity type", "Records", "Entities", "Potential duplicates"],
        [[name, match.records, match.entities, match.potential_duplicates] for name, match in report.matches.items()],
    )
    listing = f"`mdm export suspects{' --image' * (not report.loaded)}` lists them"
    for name, match in report.matches.items():
        if lines := match.check.lines(listing):
            say(["", f"{name}: {lines[0]}", *lines[1:]])
    typer.echo(f"\nReport: {report.page}")
