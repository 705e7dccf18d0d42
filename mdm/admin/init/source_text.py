"""The lines of `mdm.yaml` that say where a source is. Its secrets go to the hub's `.env`."""

import re
from collections.abc import Iterator, Mapping
from itertools import count
from pathlib import Path

from pydantic import SecretStr

from mdm.admin.init.yaml_text import Verbatim, flow, scalar
from mdm.model.locations import Location


class Secrets:
    def __init__(self) -> None:
        self._names: dict[str, str] = {}

    def variable(self, value: str, *words: str) -> str:
        """`${NAME}`. A secret that comes again keeps its name, so that it is changed in one place."""
        name = re.sub(r"[^A-Z0-9]+", "_", "_".join(("MDM", *words)).upper())
        free = (
            candidate
            for candidate in (name + f"_{number}" * (number > 1) for number in count(1))
            if candidate not in self._names.values()
        )
        return f"${{{self._names.setdefault(value, next(free))}}}"

    def save(self, path: Path) -> None:
        from dotenv import set_key

        for value, name in self._names.items():
            path.touch(mode=0o600)
            set_key(path, name, value)


def location_lines(name: str, location: Location, secrets: Secrets) -> Iterator[str]:
    def hidden(value: object, *words: str) -> object:
        if isinstance(value, Mapping):
            return {key: hidden(member, *words, key) for key, member in value.items()}
        if isinstance(value, SecretStr):
            return Verbatim(f'"{secrets.variable(value.get_secret_value(), *words)}"')
        return value

    settings = location.model_dump(exclude_defaults=True, include=set(Location.model_fields))
    if location.database:
        settings["database"] = _url(location.database.get_secret_value(), secrets)
    for setting in ("path", "database", "table", "query", "reader"):
        yield from [f"{setting}: {scalar(settings[setting])}"] if setting in settings else ()
    yield from [f"options: {flow(location.options)}"] if location.options else ()
    if "connection" in settings:
        yield "connection:"
        yield from (f"  {key}: {flow(hidden(value, name, key))}" for key, value in settings["connection"].items())


def _url(url: str, secrets: Secrets) -> str:
    found = re.match(r"[^/]*//[^:/]*:(.+)@", url) or re.search(r"(?i)[?&](?:password|pwd|odbc_connect)=([^&]+)", url)
    if not found:
        return url
    name = secrets.variable(found[1], Path(url.rpartition("@")[2].partition("?")[0]).stem, "source", "password")
    return Verbatim(scalar(f"{url[: found.start(1)]}\0{url[found.end(1) :]}").replace("\\u0000", name))
