"""`mdm serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import (
    MllpPort,
    open_hub,
)
from mdm.cli.terminal import say


def serve(
    context: typer.Context,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Anything but loopback needs --tls-cert or --proxy.")
    ] = "127.0.0.1",
    workers: Annotated[int, typer.Option(min=1, help="Server processes.")] = 1,
    tls_cert: Annotated[Path | None, typer.Option(metavar="FILE", help="The certificate chain, as PEM.")] = None,
    tls_key: Annotated[Path | None, typer.Option(metavar="FILE", help="Its key, if in a file of its own.")] = None,
    proxy: Annotated[
        list[str] | None,
        typer.Option(metavar="ADDRESS", help="The address or network of a proxy that does the TLS. Repeatable."),
    ] = None,
    deliver: Annotated[bool, typer.Option(help="Also do the work of `mdm deliver`.")] = True,
    mllp_port: MllpPort = None,
    mllp_ca: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The authority that signs HL7 senders' certificates. Needed off loopback."),
    ] = None,
) -> None:
    """Serve the HTTP API and the steward pages."""
    hub = open_hub(context)
    folder = hub.folder
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # A request's arrays are tiny, and idle threads spin.
    from mdm.api import server
    from mdm.services.access.signing_in import welcome

    settings = server.ServerSettings(
        hub=folder,
        host=host,
        port=port,
        workers=workers,
        certificate=tls_cert,
        key=tls_key,
        proxies=proxy or [],
        deliver=deliver,
        mllp_port=mllp_port,
        mllp_ca=mllp_ca,
    )

    def announce(url: str, mllp: str | None) -> None:
        say([f"Serving {folder} at {url}", *[f"HL7 v2 over MLLP at {mllp}"] * bool(mllp), *welcome(hub, url)])

    server.serve(settings, announce)
