"""How an entity's number is written as its EUID."""

from typing import Literal

from pydantic import Field

from mdm.model.settings import Settings


class EuidFormat(Settings):
    prefix: str = Field(default="", pattern=r"^[A-Za-z0-9_-]{0,16}$")
    """Up to 16 letters, digits, `_` and `-` before the number."""
    length: int = Field(default=10, ge=4, le=18)
    """Digits after the prefix, the check digit included."""
    check_digit: Literal["luhn", "none"] = "luhn"
    """Whether the last digit guards against typing errors."""
