"""`mdm standardize`."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Annotated, Literal

import typer

from mdm.cli.options import (
    open_hub,
)
from mdm.model.errors import InputError


def standardize(
    context: typer.Context,
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND",
            help="address, person-name, business-name, phone, email, website, identifier, sex, birth-date, date, "
            "number, coordinates, code, string or text.",
        ),
    ],
    text: Annotated[
        str | None, typer.Argument(metavar="VALUE", help="The value. Default: each line of standard input.")
    ] = None,
    locale: Annotated[
        str | None, typer.Option(metavar="CODE", help="A country's ISO code, such as de. Default: the hub's, or us.")
    ] = None,
    issuer: Annotated[str | None, typer.Option(metavar="NAME", help="Of an identifier: ssn, nhs, nl.bsn, ...")] = None,
    date_order: Annotated[Literal["dmy", "mdy", "ymd"] | None, typer.Option(help="Default: the locale's.")] = None,
    phonetic: Annotated[bool, typer.Option("--phonetic", help="Add the phonetic codes of each name.")] = False,
) -> None:
    """Parse values, and print their parts and standard forms as JSON."""
    from mdm.standardize import ValueStandardizer

    config = open_hub(context).config if (context.obj / "mdm.yaml").is_file() else None
    standardizer = ValueStandardizer(kind, locale, issuer=issuer, date_order=date_order, config=config)
    for line in _lines(text):
        value = standardizer.one(line)
        answer: dict[str, object] = {"parts": value.parts, "standard": value.standard}
        if phonetic:
            answer["phonetic"] = value.phonetic
        # Flushed, since a program at the other end of a pipe may wait for each answer.
        print(json.dumps(answer, ensure_ascii=False), flush=True)


def _lines(text: str | None) -> Iterator[str]:
    typed = sys.stdin.buffer if text is None else [os.fsencode(text)]
    for number, line in enumerate(typed, 1):
        try:
            yield line.decode("utf-8-sig").rstrip("\r\n")
        except UnicodeDecodeError:
            raise InputError(f"line {number} is not UTF-8 text. Save or convert the input as UTF-8.") from None
