"""`mdm up` and `mdm deploy`."""

import os
from typing import Annotated

import typer

from mdm.cli.options import (
    MllpPort,
    open_hub,
)
from mdm.cli.terminal import say
from mdm.model.errors import ConfigError

Pool = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="Names the work pool and the deployments. Default: mdm- and the hub's name."),
]


def up(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the API and the steward pages.")] = 8000,
    prefect_port: Annotated[int, typer.Option(min=0, max=65535, help="Of Prefect's UI and API.")] = 4200,
    pool: Pool = None,
    serve: Annotated[bool, typer.Option(help="Also run `mdm serve`, unless it runs by itself.")] = True,
    mllp_port: MllpPort = None,
) -> None:
    """Start Prefect with its UI, schedules and a worker, and `mdm serve`, for this machine only."""
    from mdm.flows.up import pool_name, run_up

    hub = open_hub(context)
    if mllp_port is not None and not serve:
        raise ConfigError("--mllp-port does not go with --no-serve. Give it to `mdm serve`.")
    run_up(hub, port if serve else None, prefect_port, pool_name(hub, pool), say, mllp_port)


def deploy(context: typer.Context, pool: Pool = None) -> None:
    """Register the deployments and schedules on the Prefect server in PREFECT_API_URL."""
    from mdm.flows.history import prefect_history
    from mdm.flows.up import pool_name

    hub = open_hub(context)
    pool = pool_name(hub, pool)
    if not os.environ.get("PREFECT_API_URL"):
        raise ConfigError("Set PREFECT_API_URL to your Prefect server, or run `mdm up`, which has one of its own.")
    with prefect_history(hub.folder, hub.config.housekeeping.keep_runs) as history:
        from mdm.flows.catalogue import register

        history.wait_until_ready()
        typer.echo("\n".join(register(hub, pool, shared=True)))
    say(f"Start a worker where the hub's folder is: prefect worker start --pool {pool}")
