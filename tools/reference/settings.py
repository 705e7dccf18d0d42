"""The reference of `mdm.yaml`, from the classes of `mdm.model` and their attributes' docstrings."""

import inspect
import json
from collections.abc import Iterator
from datetime import date, timedelta
from enum import Enum
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import SecretStr
from pydantic.fields import FieldInfo

from mdm.model.config import HubConfig
from mdm.model.settings import Settings
from tools.reference.markdown import bounded, code, described, link, table

Section = type[Settings]

_INTRODUCTION = """\
Every setting of `mdm.yaml`. [Configuration](../how-to/configuration.md) introduces the file. In a heading, `NAME` is a
name of your choice and `[]` an item of a list. A duration is written `30s`, `15m`, `6h` or `1d`. Keep a secret
[out of the file](../how-to/configuration.md#secrets), as `${NAME}`."""
_KINDS = {
    str: "text", int: "integer", float: "number", bool: "`true`, `false`",
    SecretStr: "secret", timedelta: "duration", date: "date",
}  # fmt: skip
_GUIDES = {
    "cleansing": "how-to/data-quality.md#cleanse",
    "profiling": "how-to/data-quality.md#profile",
    "matching": "how-it-works/matching.md#settings",
    "survivorship": "how-to/survivorship.md",
    "stewardship": "how-it-works/live-index.md#settings",
    "sources.NAME": "how-to/sources.md",
    "sources.NAME.sync": "how-to/sync.md",
    "sources.NAME.id": "how-to/mappings.md#values",
    "joins.NAME": "how-to/mappings.md#joins",
    "standardization": "how-to/standardization.md",
    "operations": "how-to/operations.md",
    "access": "how-to/access.md",
    "fhir": "how-to/fhir.md",
    "hl7": "how-to/hl7.md",
    "alerts[]": "how-to/reports.md#alerts",
    "views.NAME": "how-to/views.md",
    "subscribers.NAME": "how-to/subscribers.md",
    "inbound.NAME": "how-to/subscribers.md#writes-from-an-amqp-queue",
    "queries.NAME": "how-to/queries.md#saved-queries",
    "query_sources.NAME": "how-to/queries.md#sources-for-queries-only",
}


def blocks() -> Iterator[str]:
    places: dict[Section, str] = {}
    _find_sections(HubConfig, "", places)
    yield from ("# Configuration reference", _INTRODUCTION)
    listed: dict[tuple[type, str], str] = {}
    for section, place in places.items():
        yield f"{'###' if '.' in place.removesuffix('.NAME') else '##'} {code(place) if place else 'Top level'}"
        guides = [f"See [the guide](../{page})." for end, page in _GUIDES.items() if f".{place}".endswith(f".{end}")]
        summary, _, details = inspect.cleandoc(section.__doc__ or "").partition("\n\n")
        yield from (" ".join([*summary.split(), *guides]), details)
        rows, inherited = [], dict[str, list[str]]()
        for owner, name in ((base, name) for base in section.__mro__ for name in inspect.get_annotations(base)):
            if not (field := section.model_fields.get(name)):
                continue
            if (first := listed.setdefault((owner, name), place)) != place:
                inherited.setdefault(first, []).append(name)
                continue
            meaning = described(field.description, f"The setting {name} of {owner.__module__}.{owner.__name__}")
            rows.append(
                [code(name), bounded(_kind(field.annotation, places), _bounds(field)), _default(field), meaning]
            )
        yield table(["Setting", "Takes", "Default", "Meaning"], rows)
        for first, names in inherited.items():
            yield f"It {'also ' * bool(rows)}takes {code(*names)}, as [{code(first)}]({link(first)}) does."


def _find_sections(kind: Any, place: str, places: dict[Section, str]) -> None:
    """A class that is used in several places is listed at the first."""
    if isinstance(kind, type) and issubclass(kind, Settings):
        if kind not in places:
            places[kind] = place
            kind.model_rebuild()
            for name, field in kind.model_fields.items():
                _find_sections(field.annotation, f"{place}.{name}".lstrip("."), places)
        return
    for inner in get_args(kind):
        _find_sections(inner, place + {dict: ".NAME", list: "[]"}.get(get_origin(kind), ""), places)


def _kind(kind: Any, places: dict[Section, str]) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin is Annotated:
        return _kind(inner[0], places)
    if origin in (Union, UnionType):
        return " or ".join(_kind(member, places) for member in inner if member is not NoneType)
    if origin is Literal:
        return code(*inner)
    if origin is list:
        return f"list of {_kind(inner[0], places)}"
    if origin is dict:
        return f"map of {'names' if inner[0] is str else _kind(inner[0], places)} to {_kind(inner[1], places)}"
    if kind in places:
        return f"[settings]({link(places[kind])})"
    return code(*kind) if issubclass(kind, Enum) else _KINDS[kind]


def _bounds(field: FieldInfo) -> dict[str, object]:
    return {
        name: getattr(constraint, name)
        for constraint in field.metadata
        for name in ("ge", "gt", "le", "lt")
        if hasattr(constraint, name)
    }


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "Required"
    value = field.get_default(call_default_factory=True)
    if isinstance(value, Settings):
        value = {name: getattr(value, name) for name in sorted(value.model_fields_set)}
    if isinstance(value, timedelta):
        seconds = int(value.total_seconds())
        unit, size = next(unit for unit in (("d", 86400), ("h", 3600), ("m", 60), ("s", 1)) if seconds % unit[1] == 0)
        return code(f"{seconds // size}{unit}")
    if value in (None, "", [], {}, SecretStr("")):
        return ""
    return code(value if isinstance(value, str) and value.strip() else json.dumps(value))
