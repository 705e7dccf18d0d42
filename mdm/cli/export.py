"""`mdm export`."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

from mdm.cli.options import (
    Options,
    named_values,
    open_hub,
)
from mdm.cli.terminal import say
from mdm.model.exports import DATED_LINKS, LINK_TABLES, Export

_TIMES = ["%Y-%m-%d", "%Y-%m-%dT%H:%M", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z", "%Y-%m-%dT%H:%M:%S.%f%z"]


def export(
    context: typer.Context,
    what: Annotated[
        Export,
        typer.Argument(
            metavar="WHAT",
            help="The cross-reference, golden records, records with their EUIDs, assumed matches, potential "
            "duplicates, entities that look wrong, rejected rows, stewards' judgements, households, or records in "
            "the flat format. Or links between entities, each entity's ancestors, references that lead nowhere, "
            "cycles and second parents, or pairs that the matcher holds to be related. "
            "Or a source system's rows with golden values.",
        ),
    ],
    out: Annotated[Path, typer.Option(metavar="FILE", help="Ends in .csv, .parquet, .jsonl or, for rejects, .xlsx.")],
    entity: Annotated[str | None, typer.Option(metavar="TYPE", help="One entity type. Default: all.")] = None,
    origins: Annotated[bool, typer.Option("--origins", help="Add each golden value's record and rule.")] = False,
    image: Annotated[bool, typer.Option("--image", help="Read the master image, as for sign-off.")] = False,
    as_of: Annotated[
        datetime | None,
        typer.Option(metavar="TIME", formats=_TIMES, help="Links as the index had them then, in UTC. Default: now."),
    ] = None,
    on: Annotated[
        datetime | None,
        typer.Option(metavar="DATE", formats=_TIMES[:1], help="The day that the links' own dates must cover."),
    ] = None,
    system: Annotated[str | None, typer.Option(metavar="NAME", help="For updates: whose rows to write.")] = None,
    unchanged: Annotated[bool, typer.Option("--all", help="For updates: also the rows that would not change.")] = False,
    option: Options = None,
) -> None:  # fmt: skip
    """Write a table of the index, or of the image that awaits sign-off. Nothing is masked.

    An export leaves an entry in the audit log. In CSV, lists are written as JSON, and text that a spreadsheet would run
    as a formula gets an apostrophe in front; the other formats hold every value exactly. `matches` come weakest first,
    and `duplicates` likeliest first. In `records`, entities that open potential duplicates connect share a
    `review_group`.
    """
    from mdm.interfaces.export.files import export_file

    if (as_of or on) and what not in DATED_LINKS:
        raise typer.BadParameter(f"--as-of and --on are for: {', '.join(DATED_LINKS)}.")
    if what != "updates" and (system or unchanged):
        raise typer.BadParameter("--system and --all are for updates.")
    if what == "updates" and (not system or image or option):
        raise typer.BadParameter("updates need --system, and take neither --image nor --option.")
    if system:
        from mdm.interfaces.export.updates import export_updates

        say(export_updates(open_hub(context), system, out, entity, unchanged))
        return
    if what in LINK_TABLES:
        from mdm.interfaces.export.relationships import export_relationships

        if image or option:
            raise typer.BadParameter("links are read from the index, so they take neither --image nor --option.")
        count = export_relationships(open_hub(context), what, out, entity, as_of, on and on.date())
        say(f"Wrote {count:,} rows to {out}.")
        return
    if what == "flat":
        from mdm.interfaces.export.flat import export_flat

        if image or origins:
            raise typer.BadParameter("a flat file takes neither --image nor --origins.")
        say(export_flat(open_hub(context), out, entity, named_values(option)))
        return
    if option:
        raise typer.BadParameter("only a flat file takes --option.")
    say(f"Wrote {export_file(open_hub(context), what, out, entity, origins, image):,} rows to {out}.")
