"""`mdm match`."""

import gc
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import (
    Entity,
    Files,
    IdColumn,
    Locale,
    Options,
    OrganizationIs,
    TruthFile,
    Unique,
    named_values,
)
from mdm.cli.terminal import say
from mdm.model.counts import count_of
from mdm.model.errors import ConfigError

if TYPE_CHECKING:
    from mdm.pipelines.matching.file_records import FileSet


def match(
    files: Files,
    out: Annotated[Path, typer.Option(metavar="FILE", help="Where to write system, local_id and euid.")],
    id_column: IdColumn = None,
    entity: Entity = None,
    unique: Unique = False,
    organization_is: OrganizationIs = None,
    locale: Locale = None,
    option: Options = None,
    config: Annotated[
        Path | None, typer.Option(metavar="FILE", help="An mdm.yaml whose fields and rules to use.")
    ] = None,
    review: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the potential duplicates.")
    ] = None,
    explain: Annotated[Path | None, typer.Option(metavar="FILE", help="Where to write each link, explained.")] = None,
    suspects: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write the entities that look wrong.")
    ] = None,
    keep_columns: Annotated[
        bool,
        typer.Option(
            "--keep-columns", help="Write each row's own columns too. Where a name is taken, it gets `_field`."
        ),
    ] = False,
    truth: TruthFile = None,
    labels: Annotated[Path | None, typer.Option(metavar="FILE", help="A review file with decisions filled in.")] = None,
    workers: Annotated[int | None, typer.Option(min=1, max=256, help="Threads. Default: one per core.")] = None,
    memory: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="The most memory to use, such as 4GB. Records that do not fit wait in TMPDIR. "
            "Default: three quarters of the machine's, or of its container's limit.",
        ),
    ] = None,
) -> None:
    """Find the records that are the same thing. Needs no hub, database or Prefect."""
    sys.setswitchinterval(0.0005)  # Or a thread that leaves NumPy waits 5 ms for one that runs Python.
    from mdm.model.memory import Budget, size_in_bytes
    from mdm.model.mistakes import Mistake

    try:
        limit = None if memory is None else size_in_bytes(memory)
    except Mistake as mistake:
        raise ConfigError(f"--memory {mistake.problem}") from None
    if workers or limit:
        os.environ["POLARS_MAX_THREADS"] = str(Budget.of(limit, workers).threads)
    from mdm.pipelines.matching.file_records import read_files
    from mdm.pipelines.matching.files import Destinations, match_files
    from mdm.pipelines.matching.truth import Truth

    gc.freeze()  # Or each full collection walks every module.

    def read() -> "FileSet":
        found = read_files(
            files,
            id_column=id_column,
            entity=entity,
            unique=unique,
            locale=locale,
            config_file=config,
            options=named_values(option),
            keep_columns=keep_columns,
            memory=limit,
            workers=workers,
        )
        say(found.notes)
        return found

    destinations = Destinations(out, review, explain, suspects)
    destinations.check([*files, *filter(None, (config, labels, truth))])
    summary = match_files(read, destinations, labels, organization_is, Truth.read(truth) if truth else None)
    say(summary.notes)
    doubts = count_of(summary.potential_duplicates, "potential duplicate")
    say(f"{summary.records:,} records are {summary.entities:,} entities, written to {out}.")
    if review or summary.potential_duplicates:
        say(f"{doubts}, written to {review}." if review else f"{doubts}: add --review FILE to see them.")
    say(summary.check.lines(f"{suspects} lists them" if suspects else "--suspects FILE lists them"))
    if summary.accuracy:
        typer.echo(summary.accuracy)
