"""`mdm token`."""

import json
from typing import Annotated

import typer

from mdm.cli.options import (
    AsJson,
    open_hub,
)
from mdm.cli.terminal import say
from mdm.model.access import PARTNER, Role

app = typer.Typer(name="token", no_args_is_help=True, help="Create, list and revoke the API's tokens.")

Name = Annotated[str, typer.Argument(metavar="NAME", help="Who holds the token. The history gives it as the actor.")]


@app.command()
def create(
    context: typer.Context,
    name: Name,
    role: Annotated[str | None, typer.Option(help=f"What it may do: {', '.join(Role)}, or a role of mdm.yaml.")] = None,
    view: Annotated[
        str | None, typer.Option(metavar="NAME", help="In place of a role: the only view that a partner may read.")
    ] = None,
    systems: Annotated[
        list[str] | None,
        typer.Option("--system", metavar="SYSTEM", help="Let a writer change only this system's records. Repeatable."),
    ] = None,
) -> None:
    """Print a new token. It cannot be shown again."""
    from mdm.services.access.tokens import create_token

    if bool(role) == bool(view):
        raise typer.BadParameter("give either --role or --view.")
    typer.echo(create_token(open_hub(context), name, role or f"{PARTNER}{view}", systems or ()))


@app.command("list")
def list_(context: typer.Context, as_json: AsJson = False) -> None:
    """List the tokens, without their secrets."""
    from mdm.services.access.tokens import list_tokens

    tokens = list_tokens(open_hub(context))
    if as_json:
        typer.echo(json.dumps([token.model_dump(mode="json") for token in tokens]))
        return
    if not tokens:
        say("There are no tokens. `mdm token create NAME --role ROLE` makes one.")
    width = max((len(token.name) for token in tokens), default=0)
    for token in tokens:
        limit = f"  only {', '.join(token.systems)}" if token.systems else ""
        revoked = f"  revoked {token.revoked_at:%F}" if token.revoked_at else ""
        typer.echo(f"{token.name:{width}}  {token.role:7}  created {token.created_at:%F}{limit}{revoked}")


@app.command()
def revoke(context: typer.Context, name: Name) -> None:
    """Refuse a token from now on, in running servers too."""
    from mdm.services.access.tokens import revoke_token

    revoke_token(open_hub(context), name)
    say(f"Revoked '{name}'.")
