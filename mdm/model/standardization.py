"""The `standardization` section of `mdm.yaml`."""

from typing import Literal

from pydantic import Field

from mdm.model.settings import Settings

PlaceholderKind = Literal[
    "all", "name", "full_name", "business", "address", "phone", "email", "website", "identifier", "date", "text"
]


class Standardization(Settings):
    locales: str | None = None
    """A folder of files such as `us.txt`, each of which extends a locale's word lists or adds a locale."""
    placeholders: dict[PlaceholderKind, list[str]] = {}
    """Values that count as missing, besides the built-in ones. Dates are written YYYY-MM-DD."""
    family_name_first: list[str] = []
    """The systems that write a whole name as "Kovács Anna", with no comma. `mdm init` works it out from the names."""
    pivot_year: int | None = Field(default=None, ge=1100, le=9000)
    """The latest year that a birth date's two-digit year may mean. By default, the year of the load."""
