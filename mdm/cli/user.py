"""`mdm user`."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.cli.terminal import say

if TYPE_CHECKING:
    from mdm.services.access.guard import Access

app = typer.Typer(name="user", no_args_is_help=True, help="Add, list and disable the people who sign in to the pages.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="What they sign in with. The history gives it as the actor.")]
Roles = Annotated[list[str], typer.Option("--role", metavar="ROLE", help="Built in, or from mdm.yaml. Repeatable.")]
_USUAL_ADDRESS = "http://127.0.0.1:8000"


@app.command()
def add(context: typer.Context, name: Name, roles: Roles) -> None:
    """Add a user, and print the one-time link that sets their password."""
    with _audited(context, "add_user", f"{name} as {', '.join(roles)}") as access:
        _print_link(access, access.accounts.create(name, roles).name)


@app.command()
def link(context: typer.Context, name: Name) -> None:
    """Print a one-time link that sets a user's password."""
    with _audited(context, "password_link", name) as access:
        _print_link(access, name)


@app.command("roles")
def set_roles(context: typer.Context, name: Name, roles: Roles) -> None:
    """Replace a user's roles."""
    with _audited(context, "change_user", f"{name} as {', '.join(roles)}") as access:
        access.accounts.change(name, roles=roles)
    say(f"{name} is now: {', '.join(roles)}.")


@app.command()
def disable(context: typer.Context, name: Name) -> None:
    """Sign a user out, and keep them out."""
    with _audited(context, "change_user", f"{name} disabled") as access:
        access.accounts.change(name, disabled=True)
    say(f"{name} is signed out and disabled.")


@app.command()
def enable(context: typer.Context, name: Name) -> None:
    """Let a disabled user in again."""
    with _audited(context, "change_user", f"{name} enabled") as access:
        access.accounts.change(name, disabled=False)
    say(f"{name} may sign in again.")


@app.command()
def unlock(
    context: typer.Context, name: Annotated[str, typer.Argument(metavar="NAME", help="A user, or a network address.")]
) -> None:
    """End a lock-out that came of too many failed sign-ins."""
    from mdm.services.access.guard import Access, operator
    from mdm.services.access.signing_in import unlock as end_lock_out

    with Access(open_hub(context)) as access:
        end_lock_out(access, operator(), name)
    say(f"{name} may try again at once.")


@app.command("list")
def list_(context: typer.Context) -> None:
    """List the users, their roles and any lock-outs."""
    from mdm.services.access.guard import Access

    with Access(open_hub(context)) as access:
        users, lock_outs = access.accounts.users(), access.accounts.lock_outs()
    if not users:
        say("There are no users. `mdm serve` prints a link that makes the first.")
    width = max((len(user.name) for user in users), default=0)
    for user in users:
        notes = "  single sign-on" * bool(user.subject) + "  disabled" * user.disabled
        typer.echo(f"{user.name:{width}}  {', '.join(user.roles) or 'no role'}{notes}")
    for name, until in lock_outs.items():
        typer.echo(f"{name} is locked out until {until:%H:%M} UTC. `mdm user unlock {name}` ends that.")


@contextmanager
def _audited(context: typer.Context, action: str, what: str) -> Iterator["Access"]:
    from mdm.services.access.guard import Access, operator

    with Access(open_hub(context)) as access:
        yield access
        access.audit(operator(), action, what=what)


def _print_link(access: "Access", name: str) -> None:
    from mdm.services.access.signing_in import link_address

    typer.echo(link_address(access, _USUAL_ADDRESS, access.accounts.link(name)))
    where = "" if access.settings.url else " If the pages are served elsewhere, set access.url in mdm.yaml."
    say(f"The link works once, within a day.{where}")
