"""The base of every section of `mdm.yaml`."""

from typing import Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict


class Settings(BaseModel):
    """Immutable, and refuses unknown keys so that a misspelt setting is never ignored."""

    # Building every schema at import would slow the commands that validate only a few.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


DateOrder = Literal["dmy", "mdy", "ymd"]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""For a list of texts, of which one may stand alone."""
