"""Options and helpers that several commands share."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from mdm.services.hub import Hub

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE...", help="Files, or quoted patterns. Each is one system, named after it.")
]
IdColumn = Annotated[
    str | None,
    typer.Option("--id", metavar="COLUMN", help="The local id. Default: a column that plainly is one."),
]
Entity = Annotated[
    str | None,
    typer.Option(
        "--entity",
        metavar="TYPE",
        help="person, organization, product, or any other name for a generic type. Default: from the columns.",
    ),
]
Unique = Annotated[bool, typer.Option("--unique", help="No file holds two records of one entity.")]
Locale = Annotated[
    str | None, typer.Option("--locale", metavar="CODE", help="us, gb, fr or au. Default: from the values.")
]
Options = Annotated[
    list[str] | None,
    typer.Option("--option", metavar="NAME=VALUE", help="For the file's format, such as sheet=People. Repeatable."),
]


def named_values(pairs: list[str] | None) -> dict[str, str]:
    if not all("=" in pair for pair in pairs or ()):
        raise typer.BadParameter("a setting is written NAME=VALUE.")
    return dict(pair.split("=", 1) for pair in pairs or ())


def open_hub(context: typer.Context) -> "Hub":
    """The hub that `--hub`, `$MDM_HUB` or the current folder names."""
    from mdm.services.hub import Hub

    return Hub.open(context.obj)


def say(lines: Iterable[str]) -> None:
    """Messages go to standard error, which leaves standard output to results."""
    for line in lines:
        typer.echo(line, err=True)
