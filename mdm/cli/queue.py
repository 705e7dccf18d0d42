"""`mdm queue`."""

from typing import Annotated

import typer

from mdm.cli.options import (
    named_values,
    open_hub,
    open_master,
)
from mdm.cli.terminal import print_table, say
from mdm.model.errors import ConfigError, MdmError

app = typer.Typer(
    name="queue", no_args_is_help=True, help="Hold live writes back, replay them, and mend those that failed."
)

_TICKET = typer.Argument(metavar="TICKET", min=1, max=2**53, help="As `mdm queue dead` lists it.")


@app.command()
def hold(context: typer.Context) -> None:
    """Store writes instead of applying them, until `mdm queue replay`."""
    from mdm.services import queue

    queue.hold(open_hub(context))
    say("The queue is held. Writes are stored and answered 202 until `mdm queue replay`.")


@app.command()
def replay(
    context: typer.Context,
    without_load: Annotated[
        bool, typer.Option("--without-load", help="Give up on an unfinished load, and open the empty index.")
    ] = False,
) -> None:
    """Apply the queued writes in order, and reopen the index. After a failure, run it again."""
    from mdm.services import queue

    done = queue.replay(open_hub(context), say, without_load=without_load)
    say(f"The index is open: {done}.")


@app.command()
def status(context: typer.Context) -> None:
    """Say whether the queue is held, and count what waits."""
    from mdm.services.queue.storage import Backlog, Queue

    hub = open_hub(context)
    with Queue.open(hub) as queue:
        holder, backlog = queue.state().held_by, dict.fromkeys(hub.config.entity_types, Backlog()) | queue.backlog()
    typer.echo("Held by `mdm queue hold`." if holder == "operator" else f"Held for a {holder}." if holder else "Open.")
    rows: list[list[str | int]] = [[name, waiting.queued, waiting.dead_letters] for name, waiting in backlog.items()]
    print_table(["Entity type", "Queued", "Dead letters"], rows)


@app.command()
def dead(context: typer.Context) -> None:
    """List the dead letters, one JSON object a line: writes that could not be applied, and why."""
    from mdm.services.queue.dead_letters import every_letter
    from mdm.services.queue.storage import Queue

    with Queue.open(open_hub(context)) as queue:
        count = 0
        for letter in every_letter(queue):
            typer.echo(letter.model_dump_json())
            count += 1
    say(["There are no dead letters."] * (not count))


@app.command()
def resend(
    context: typer.Context,
    ticket: Annotated[int | None, _TICKET] = None,
    corrections: Annotated[
        list[str] | None, typer.Option("--set", metavar="COLUMN=VALUE", help="Correct a value first. Repeatable.")
    ] = None,
    local_id: Annotated[str | None, typer.Option(metavar="ID", help="Correct the local id first.")] = None,
    every: Annotated[bool, typer.Option("--all", help="Send every dead letter again, as it is.")] = False,
) -> None:
    """Send a dead letter again, and print its outcome. It stays listed if it is refused again."""
    from mdm.services.live.errors import RefusedError
    from mdm.services.queue.dead_letters import every_letter

    if every == bool(ticket) or (every and (corrections or local_id)):
        raise ConfigError("Give either a ticket, with any corrections, or --all.")
    values, refused = named_values(corrections), 0
    with open_master(context) as master:
        for letter in [master.dead_letter(ticket)] if ticket else every_letter(master.opened.queue):
            try:
                typer.echo(master[letter.command.entity_type].resend(letter.ticket, values, local_id).model_dump_json())
            except RefusedError as error:
                say(f"Ticket {letter.ticket}: {error}")
                refused += 1
    if refused:
        raise MdmError(f"{refused:,} refused again, and still listed.")


@app.command()
def discard(context: typer.Context, ticket: Annotated[int, _TICKET]) -> None:
    """Give up a dead letter."""

    with open_master(context) as master:
        master[master.dead_letter(ticket).command.entity_type].discard(ticket)
    say(f"Discarded the dead letter {ticket}.")
