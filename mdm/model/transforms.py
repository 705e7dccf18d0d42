"""Changes to a value, which a mapping and a cleansing rule spell alike, and the tables of codes that they look up."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from mdm.model.patterns import Pattern
from mdm.model.settings import Settings

TRANSFORMS = ("split", "extract", "replace", "trim", "case", "date_format", "lookup", "truncate", "default")
"""In the order in which they are applied."""


def _is_date_format(text: str) -> str:
    try:
        if "%" in text and datetime.strptime(datetime.now().astimezone().strftime(text), text):
            return text
    except Exception:  # A repeated directive raises re.error.
        pass
    raise ValueError("is not a date format, such as %d/%m/%Y.")


DateFormat = Annotated[str, AfterValidator(_is_date_format)]


class TextSplit(Settings):
    separator: str = Field(default=" ", min_length=1)
    """What the value is split at."""
    part: int = 1
    """The part to take, from 1, or from -1 for the last."""
    rest: bool = False
    """Takes the parts after it too."""

    @model_validator(mode="after")
    def _counts_from_one(self) -> "TextSplit":
        if not self.part:
            raise ValueError("parts are counted from 1, or from -1 for the last.")
        return self


class Replace(Settings):
    pattern: Pattern
    """A regular expression."""
    by: str = ""
    """What each match becomes. `$1` stands for the pattern's first group."""


class LookupTable(Settings):
    """A table of codes, written out in `values` or read from the columns `key` and `value` of a file."""

    values: dict[str, str] = {}
    """Each code, with what replaces it."""
    path: str | None = None
    """Or a local file of them."""
    key: str | None = None
    """The file's column of codes. By default, its first."""
    value: str | None = None
    """The file's column of replacements. By default, its second."""
    unknown: Literal["keep", "empty"] = "keep"
    """What becomes of a code that the table lacks."""

    @model_validator(mode="after")
    def _has_codes(self) -> "LookupTable":
        if not self.values and not self.path:
            raise ValueError("give 'values' or 'path'.")
        return self


class Transforms(Settings):
    split: TextSplit | None = None
    """Takes one part of the value."""
    extract: Pattern | None = None
    """Keeps a regular expression's first match, or its first group. With no match, the value is empty."""
    replace: list[Replace] = []
    """Replaces every match of each pattern."""
    trim: str | None = None
    """Characters to take off both ends, with white space. `true` only makes each run of white space one space."""
    case: Literal["upper", "lower", "title"] | None = None
    """Changes the letter case."""
    date_format: DateFormat | None = None
    """A date in this strptime format is rewritten as YYYY-MM-DD. Any other value stays."""
    lookup: str | dict[str, str] | None = None
    """Replaces a code, in its exact letter case, by a table of `lookups` or one given here. `""` empties it."""
    truncate: int | None = Field(default=None, ge=1)
    """Keeps so many characters."""
    default: str | None = None
    """Fills an empty value."""

    @property
    def transforms(self) -> list[str]:
        return [name for name in TRANSFORMS if getattr(self, name)]

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: Any) -> Any:
        if isinstance(value, dict) and isinstance(value.get("replace"), dict):
            value = value | {"replace": [value["replace"]]}
        if isinstance(value, dict) and (trim := str(value.get("trim")).lower()) in ("true", "false"):
            value = value | {"trim": "true" if trim == "true" else None}
        return value
