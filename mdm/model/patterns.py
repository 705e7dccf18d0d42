"""Regular expressions in settings."""

from collections.abc import Callable
from functools import cache
from typing import Annotated

from pydantic import AfterValidator
from pydantic_core import SchemaError, SchemaValidator, core_schema


@cache
def searcher(pattern: str) -> Callable[[str], bool]:
    """Runs Rust's regex engine, as Polars does: a value gets one verdict alone and in bulk, in linear time."""
    return SchemaValidator(core_schema.str_schema(pattern=pattern, regex_engine="rust-regex")).isinstance_python


def whole(pattern: str) -> str:
    return f"^(?:{pattern})$"


def _compiles(pattern: str) -> str:
    try:
        searcher(pattern)
    except SchemaError as error:
        cause = str(error).rsplit("error: ", 1)[-1].strip()
        raise ValueError(f"is not a valid pattern: {cause}.") from None
    return pattern


Pattern = Annotated[str, AfterValidator(_compiles)]
