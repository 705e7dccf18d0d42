"""`mdm standardize`."""

import json
import sys
from typing import Annotated

import typer

from mdm.cli.options import open_hub
from mdm.model.errors import ConfigError, InputError


def standardize(
    context: typer.Context,
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="address, person-name, business-name, phone, email, identifier, sex, birth-date, date, number, "
            "coordinates, code, string or text.",
        ),
    ],
    text: Annotated[str | None, typer.Argument(help="Default: each line of standard input.")] = None,
    locale: Annotated[
        str | None, typer.Option(metavar="CODE", help="us, gb, fr, au or a hub's own. Default: the hub's, or us.")
    ] = None,
    issuer: Annotated[str | None, typer.Option(metavar="NAME", help="Of an identifier: ssn, nhs, nl.bsn, ...")] = None,
    date_order: Annotated[
        str | None, typer.Option(metavar="ORDER", help="dmy, mdy or ymd. Default: the locale's.")
    ] = None,
) -> None:
    """Parse values, and print their parts and standard forms as JSON."""
    from mdm.standardize import ValueStandardizer

    if date_order not in (None, "dmy", "mdy", "ymd"):
        raise ConfigError(f"unknown date order '{date_order}'. Choose from: dmy, mdy, ymd")
    config = open_hub(context).config if (context.obj / "mdm.yaml").is_file() else None
    standardizer = ValueStandardizer(kind, locale, issuer=issuer, date_order=date_order, config=config)
    if text is None:
        lines = typer.get_text_stream("stdin", encoding="utf-8-sig", errors="surrogateescape")
    for number, line in enumerate(lines if text is None else [text], 1):
        try:
            line.encode()
        except UnicodeEncodeError:
            raise InputError(f"line {number} is not UTF-8 text: save or convert the input as UTF-8") from None
        value = standardizer.one(line.rstrip("\r\n"))
        sys.stdout.write(json.dumps({"parts": value.parts, "standard": value.standard}, ensure_ascii=False) + "\n")
        sys.stdout.flush()  # A program at the other end of a pipe may wait for each answer.
