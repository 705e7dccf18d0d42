"""The base of every section of `mdm.yaml`."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, model_validator


class Settings(BaseModel):
    """Immutable, and refuses unknown keys so that a misspelt setting is never ignored."""

    # Building every schema at import would slow the commands that validate only a few.
    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)


DateOrder = Literal["dmy", "mdy", "ymd"]
ONE_OR_MORE = BeforeValidator(lambda value: [value] if isinstance(value, str) else value)
"""For a list of texts, of which one may stand alone."""
Names = Annotated[list[str], ONE_OR_MORE]


def short_form(setting: str, *types: type) -> Any:
    """A validator by which a value of one of these types stands for a section with only that setting."""
    return model_validator(mode="before")(lambda value: {setting: value} if isinstance(value, types) else value)
