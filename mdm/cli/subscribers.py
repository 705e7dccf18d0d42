"""`mdm subscribers` and `mdm deliver`."""

from datetime import UTC, datetime
from typing import Annotated

import typer

from mdm.cli.options import AsJsonLines, open_master
from mdm.cli.terminal import print_table, say
from mdm.model.errors import ConfigError, MdmError

app = typer.Typer(
    name="subscribers", no_args_is_help=True, help="See how subscribers stand, who was sent what, and send it again."
)

Name = Annotated[str, typer.Argument(metavar="NAME", help="As in mdm.yaml.")]


def _when(time: datetime | None) -> str:
    return f"{time.astimezone(UTC):%Y-%m-%d %H:%M:%S}" if time else "-"


def deliver(
    context: typer.Context,
    names: Annotated[
        list[str] | None, typer.Argument(metavar="NAME", help="Subscribers and inbound queues. Default: all.")
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="End when nothing is left, or at a failure.")] = False,
) -> None:
    """Send changes to subscribers and take in inbound queues, as `mdm serve` also does."""
    import logging.config
    import signal
    import threading

    from mdm.interfaces.subscribers.dispatcher import Dispatcher
    from mdm.model.mistakes import choices

    with open_master(context) as master:
        known = [*master.hub.config.subscribers, *master.hub.config.inbound]
        if not known:
            raise ConfigError("mdm.yaml has no `subscribers` and no `inbound` queues.")
        for name in set(names or ()) - set(known):
            raise ConfigError(f"There is no subscriber or inbound queue '{name}'. {choices(name, known)}")
        dispatcher = Dispatcher(master, names or ())
        if once:
            problems = dispatcher.catch_up()
            say(f"{route}: {problem or 'Nothing is left.'}" for route, problem in problems.items())
            if failed := sum(map(bool, problems.values())):
                raise MdmError(f"{failed} of {len(problems)} did not catch up. Nothing is lost.")
            return
        from mdm.api.logs import LOGGING

        logging.config.dictConfig(LOGGING)
        stopping = threading.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, lambda *_: stopping.set())
        dispatcher.start()
        say(f"Delivering for {', '.join(names or known)}. Ctrl-C stops it.")
        stopping.wait()
        dispatcher.stop()


@app.command()
def status(context: typer.Context, as_json: AsJsonLines = False) -> None:
    """Say how each subscriber and inbound queue stands. Times are in UTC."""
    from mdm.interfaces.subscribers.status import read_standings

    with open_master(context) as master:
        standings = read_standings(master.opened)
    if not standings:
        say("mdm.yaml has no `subscribers` and no `inbound` queues.")
    elif as_json:
        typer.echo("\n".join(standing.model_dump_json() for standing in standings))
    else:
        rows: list[list[str | int]] = [
            [
                standing.name,
                f"{standing.channel} {standing.direction}",
                standing.state,
                standing.messages,
                _when(standing.succeeded_at),
                standing.waiting_events,
            ]
            for standing in standings
        ]
        print_table(["Name", "Channel", "State", "Messages", "Last message", "Events waiting"], rows)
        for failing in (standing for standing in standings if standing.problem):
            typer.echo(f"\n{failing.name}, failing since {_when(failing.failing_since)}: {failing.problem}")
            if failing.retry_at:
                typer.echo(f"The next try is at {failing.retry_at:%T} UTC.")
        if any(standing.state == "stopped" for standing in standings):
            say("\nThose that are stopped wait for `mdm serve`, `mdm up` or `mdm deliver`.")


@app.command()
def sent(
    context: typer.Context,
    euid: Annotated[str, typer.Argument(metavar="EUID", help="With those merged into it.")],
    as_json: AsJsonLines = False,
) -> None:
    """List who was sent what about an entity, newest first. Times are in UTC."""
    from mdm.interfaces.subscribers.ledger import list_sent
    from mdm.services.access.guard import operator

    with open_master(context) as master:
        found = list_sent(master.live.database, master.access.database, None, euid.strip())
        master.access.audit(operator(), "history", None, [euid.strip()], "who was sent what")
    if not found:
        say("Nothing has been sent about it.")
    elif as_json:
        typer.echo("\n".join(message.model_dump_json() for message in found))
    else:
        rows: list[list[str | int]] = [
            [
                message.subscriber, message.type, message.euid, message.version, len(message.fields),
                len(message.masked), _when(message.sent_at), _when(message.acknowledged_at),
            ]
            for message in found
        ]  # fmt: skip
        print_table(["Subscriber", "Message", "EUID", "Version", "In clear", "Masked", "Sent", "Acknowledged"], rows)


@app.command()
def snapshot(
    context: typer.Context,
    name: Name,
    skip_backlog: Annotated[
        bool,
        typer.Option("--skip-backlog", help="Give up the changes that wait for it, and show the index as it is now."),
    ] = False,
) -> None:
    """Send a subscriber every entity that it may see, and then go on with its changes."""
    from mdm.interfaces.subscribers.controls import send_snapshot
    from mdm.services.access.guard import operator

    with open_master(context) as master:
        send_snapshot(master.opened, operator(), name, skip_backlog=skip_backlog)
        takes = "snapshot" in master.hub.config.subscribers[name].kinds
    say(f"{name} will be sent a snapshot." if takes else f"{name} takes no snapshots, and goes on from now.")


@app.command()
def rewind(
    context: typer.Context,
    name: Name,
    to: Annotated[
        str,
        typer.Option(
            metavar="TIME|VERSION",
            help="A date or a time such as 2026-03-31T14:30, in UTC unless it says; or the last version to keep.",
        ),
    ],
) -> None:
    """Send a subscriber its changes again, from an earlier point."""
    from mdm.interfaces.subscribers import controls
    from mdm.services.access.guard import operator

    try:
        point = int(to) if to.strip().isdecimal() else datetime.fromisoformat(to.strip())
    except ValueError:
        raise ConfigError(
            "--to takes a date such as 2026-03-31, a time such as 2026-03-31T14:30, or a version."
        ) from None
    with open_master(context) as master:
        controls.rewind(master.opened, operator(), name, point)
    say(f"{name} will be sent its changes again from there.")


@app.command()
def retry(context: typer.Context, name: Name) -> None:
    """Try a failing subscriber or inbound queue now, rather than when its wait ends."""
    from mdm.interfaces.subscribers import controls

    with open_master(context) as master:
        controls.retry(master.opened, name)
    say(f"{name} will be tried at once. `mdm subscribers status` says how that went.")


@app.command()
def secret() -> None:
    """Print a new secret for signing webhooks."""
    import base64
    import secrets

    typer.echo(f"whsec_{base64.b64encode(secrets.token_bytes(32)).decode()}")
