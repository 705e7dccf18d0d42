"""Options and helpers that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from mdm.interfaces.master_index import MasterIndex
    from mdm.services.hub import Hub

Files = Annotated[
    list[Path], typer.Argument(metavar="FILE", help="Files, or quoted patterns. Each is one system, named after it.")
]
OrganizationIs = Annotated[
    Literal["site", "company"] | None,
    typer.Option(help="Whether each branch is an entity, or a company with all its addresses. Default: worked out."),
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
        help="person, organization, product, or item for anything else. Under any other name, people and organizations "
        "are still told from the columns. Default: from the columns.",
    ),
]
Unique = Annotated[bool, typer.Option("--unique", help="No file holds two records of one entity.")]
Locale = Annotated[
    str | None,
    typer.Option("--locale", metavar="CODE", help="A country's ISO code, such as de. Default: from the values."),
]
TruthFile = Annotated[
    Path | None,
    typer.Option(
        metavar="FILE",
        help="Columns local_id, entity and, if ids repeat, system. Adds pairwise precision, recall and F1.",
    ),
]
Options = Annotated[
    list[str] | None,
    typer.Option(
        "--option",
        metavar="NAME=VALUE",
        help="For the format, such as sheet=People or, for one file of several, b.xlsx:sheet=People. Repeatable.",
    ),
]
Sources = Annotated[list[str] | None, typer.Argument(metavar="SOURCE", help="As named in mdm.yaml. Default: all.")]
Yes = Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsJsonLines = Annotated[bool, typer.Option("--json", help="Print one JSON object a line.")]


def named_values(pairs: list[str] | None) -> dict[str, str]:
    if not all("=" in pair for pair in pairs or ()):
        raise typer.BadParameter("a value is given as NAME=VALUE, and the = is missing.")
    return dict(pair.split("=", 1) for pair in pairs or ())


def open_hub(context: typer.Context) -> "Hub":
    """The hub that `--hub`, `$MDM_HUB` or the current folder names."""
    from mdm.services.hub import Hub

    return Hub.open(context.obj)


@contextmanager
def open_master(context: typer.Context) -> Iterator["MasterIndex"]:
    folder = open_hub(context).folder  # First, so that a wrong folder is told before the long import.
    from mdm.interfaces.master_index import MasterIndex

    with MasterIndex(folder) as master:
        yield master


MllpPort = Annotated[
    int | None, typer.Option(min=0, max=65535, metavar="PORT", help="Also listen for HL7 v2 there, such as on 2575.")
]
