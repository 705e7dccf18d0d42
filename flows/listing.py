"""Reading all of a list that Prefect's server gives a page at a time."""

from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def every(read: Callable[..., list[T]], **filters: Any) -> list[T]:
    """A page is 200 rows by default, but a server may be set to give fewer."""
    found: list[T] = []
    while page := read(**filters, offset=len(found)):
        found += page
    return found
