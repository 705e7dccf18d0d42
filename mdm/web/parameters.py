"""What addresses and forms bring, checked and typed."""

from datetime import date
from typing import Annotated

from fastapi import Depends, Form, Path, Query, Request
from pydantic import AfterValidator, BeforeValidator, Field
from starlette.datastructures import FormData

from mdm.services.live.errors import RejectedError
from mdm.stewardship.review.deciding import MOST_AT_ONCE


def numbers_in(text: str) -> list[int]:
    """Those of the cases or proposals that were chosen."""
    words = text.split()
    if not 0 < len(words) <= MOST_AT_ONCE or not all(
        word.isascii() and word.isdigit() and len(word) < 18 for word in words
    ):
        raise RejectedError(f"Choose between 1 and {MOST_AT_ONCE:,} cases.")
    return [int(word) for word in words]


async def _posted(request: Request) -> dict[str, str]:
    form: FormData = await request.form()
    return {
        name: value.replace("\r\n", "\n").replace("\0", "") for name, value in form.items() if isinstance(value, str)
    }


async def _seen(seen: Annotated[list[str], Form(default_factory=list)]) -> dict[str, int]:
    try:
        return {euid: int(version) for version, euid in (version.split(" ", 1) for version in seen)}
    except ValueError:
        raise RejectedError("The form is damaged. Reload its page.") from None


async def _note(note: Annotated[str, Form(max_length=2000)] = "") -> str | None:
    return note.replace("\0", "").strip() or None


def _printable(text: str) -> str:
    if "\0" in text:
        raise ValueError("cannot hold the character NUL")
    return text


Posted = Annotated[dict[str, str], Depends(_posted)]
Seen = Annotated[dict[str, int], Depends(_seen)]
Note = Annotated[str | None, Depends(_note)]
Text = Annotated[str, Form(), AfterValidator(_printable)]
Number = Annotated[int, Path(ge=1, le=2**62)]
PageNumber = Annotated[int, Query(alias="page", ge=1, le=100_000)]
Several = Annotated[list[str], Form(default_factory=list)]
Items = Annotated[list[str], Query(alias="item", default_factory=list)]
After = Annotated[int, Query(ge=0, le=2**62)]
Before = Annotated[int | None, Query(ge=1, le=2**62)]
Day = Annotated[
    Annotated[date, Field(ge=date(1970, 1, 1), lt=date(9999, 1, 1))] | None, BeforeValidator(lambda text: text or None)
]
