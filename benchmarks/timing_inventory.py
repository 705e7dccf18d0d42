"""What there is to time, as the product's own registries list it."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from re import Pattern
from typing import Any

from fastapi.routing import iter_route_contexts
from typer.main import get_command

from mdm.api import MasterIndex
from mdm.api.app import create_app
from mdm.cli.main import app


@cache
def commands() -> list[str]:
    def below(name: str, command: Any) -> Iterator[str]:
        if not hasattr(command, "commands"):
            yield name
        for word, subcommand in getattr(command, "commands", {}).items():
            yield from below(f"{name} {word}", subcommand)

    return ["mdm --help", *below("mdm", get_command(app))]


def command_of(words: list[str]) -> str:
    return next(name for name in commands() if name.split()[1:] == words[: name.count(" ")])


def flows() -> list[str]:
    """Each deployment runs one of these."""
    from mdm.flows.catalogue import FLOWS  # Prefect reads its settings on import.

    return [flow.name for flow in FLOWS]


class Routes:
    """Those of the API and of the pages, in the order in which the server tries them."""

    def __init__(self, hub: Path) -> None:
        with MasterIndex(hub) as master:
            api = create_app(master)
        self._patterns: dict[tuple[str, str], Pattern[str]] = {
            (kind, f"{method} {route.path}"): route.path_regex
            for kind, application in (("route", api), ("page", api.state.pages))
            for route in iter_route_contexts(application.routes)
            for method in sorted(route.methods or ["GET"])
        }

    def __iter__(self) -> Iterator[tuple[str, str]]:
        return iter(self._patterns)

    def of(self, method: str, address: str) -> tuple[str, str]:
        path = address.partition("?")[0]
        return next(
            route for route, pattern in self._patterns.items() if route[1].startswith(method) and pattern.match(path)
        )
