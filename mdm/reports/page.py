"""Self-contained HTML pages: no script, and nothing fetched."""

from functools import cache
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from jinja2 import Environment


def render(template: str, **values: Any) -> str:
    """Fills a file of `templates/`. Every value is escaped."""
    return environment().get_template(template).render(**values)


@cache
def environment() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined  # Most commands that import this render nothing.

    made = Environment(
        loader=PackageLoader("mdm.reports"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    made.filters["number"] = "{:,}".format
    made.filters["percent"] = _percent
    return made


def _percent(share: float) -> str:
    # Rounding must not pass off "nearly all" as all, or "a few" as none.
    if 0 < share < 0.001:
        return "<0.1%"
    if 0.999 < share < 1:
        return ">99.9%"
    return f"{share:.1%}"
