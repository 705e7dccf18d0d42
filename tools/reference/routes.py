"""The reference of the HTTP API, from its OpenAPI document."""

import json
import re
from collections.abc import Iterator
from typing import Any

from fastapi.openapi.utils import get_openapi
from fastapi.routing import APIRoute

from mdm.api.app import ROUTES
from mdm.api.guard import GuardedRoute
from tools.reference.markdown import bounded, code, described, link, table

Schema = dict[str, Any]

_INTRODUCTION = """\
Every route, with what it takes and answers. [The API](../how-to/api.md) is the guide. `GET /openapi.json`
has the same for programs, with the hub's own entity types, systems and columns. `{entity_type}` is a name in
`mdm.yaml`, and a `{local_id}` may hold slashes."""
_ORDER = ("Records", "Finding", "Entities", "History", "Reviews", "Erasure", "Views", "Queries", "Subscribers")
_BOUNDS = {"ge": "minimum", "gt": "exclusiveMinimum", "le": "maximum", "lt": "exclusiveMaximum"}


def blocks() -> Iterator[str]:
    document = get_openapi(title="Master index", version="1", routes=ROUTES)
    schemas = document["components"]["schemas"]
    groups: dict[str, list[str]] = {tag: [] for tag in _ORDER}
    for path, methods in document["paths"].items():
        for method, operation in methods.items():
            groups.setdefault(operation["tags"][0], []).extend(_route(f"{method.upper()} {path}", operation, schemas))
    yield from ("# API reference", _INTRODUCTION)
    yield " · ".join(f"[{tag}]({link(tag)})" for tag in (*groups, "FHIR", "Objects"))
    for tag, group in groups.items():
        yield from (f"## {tag}", *group)
    yield from ("## FHIR", "[FHIR](../how-to/fhir.md) covers their parameters and resources.")
    yield table(["Route", "Needs", "Does"], _fhir())
    yield "## Objects"
    for name in sorted(_objects(str(groups), schemas, set())):
        members = schemas[name]["properties"].items()
        yield from (f"### {name}", " ".join(schemas[name].get("description", "").split()))
        yield table(
            ["Member", "Is", "Meaning"],
            ([code(member), _kind(it, schemas), it.get("description", "")] for member, it in members),
        )


def _route(name: str, operation: Schema, schemas: Schema) -> Iterator[str]:
    answers = []
    for status, answer in operation["responses"].items():
        if status.startswith("2") and status != "204":
            kind = _kind(answer["content"].get("application/json", {}).get("schema", {}), schemas)
            media = code(*answer["content"]) if kind == "any" else kind
            answers.append(media if status == "200" else f"{status} with {media} while the queue is held")
    needs = _needs(operation["operationId"])
    yield from (f"### {code(name)}", described(operation.get("description"), name))
    yield f"Needs {needs}. Answers {', or '.join(answers) or '204'}."
    given = [
        (parameter["name"], parameter["in"], parameter["schema"], parameter["required"])
        for parameter in operation.get("parameters", ())
        if parameter["in"] != "path"
        or (parameter["name"] not in ("entity_type", "local_id") and "description" in parameter)
    ]
    if body := operation.get("requestBody"):
        schema = _plain(body["content"]["application/json"]["schema"], schemas)
        required = schema.get("required", ())
        given += [
            (member, "body", described, member in required)
            for member, described in schema.get("properties", {}).items()
        ]
    rows = (
        [
            code(member),
            place,
            _kind(member_schema, schemas).removesuffix(" or null"),
            "Required" if needed else _default(member_schema),
            described(member_schema.get("description"), f"{member} of {name}"),
        ]
        for member, place, member_schema, needed in given
    )
    yield table(["Name", "In", "Takes", "Default", "Meaning"], rows)


def _fhir() -> Iterator[list[str]]:
    for route in ROUTES:
        if isinstance(route, APIRoute) and not route.include_in_schema:
            yield [
                code(f"{min(route.methods)} {route.path}"),
                _needs(route.name),
                described(route.description, route.name),
            ]


def _needs(operation: str) -> str:
    rule = next(route.rule for route in ROUTES if isinstance(route, GuardedRoute) and route.name == operation)
    return (code(rule.permission) if rule.permission else "no token") + ", or a partner's token" * rule.for_partners


def _objects(text: str, schemas: Schema, found: set[str]) -> set[str]:
    """Those that the text links to, and those within them."""
    for name in set(re.findall(r"\[([\w-]+)\]\(#", text)) - found:
        found.add(name)
        _objects(
            " ".join(_kind(described, schemas) for described in schemas[name]["properties"].values()), schemas, found
        )
    return found


def _plain(schema: Schema, schemas: Schema) -> Schema:
    """Of an optional body, the body."""
    schema = schema.get("anyOf", [schema])[0]
    return dict(schemas[schema["$ref"].rpartition("/")[2]]) if "$ref" in schema else schema


def _kind(schema: Schema, schemas: Schema) -> str:
    if name := schema.get("$ref", "").rpartition("/")[2]:
        return f"[{name}]({link(name)})" if "properties" in schemas[name] else _kind(schemas[name], schemas)
    if choices := schema.get("anyOf") or schema.get("oneOf"):
        return " or ".join(dict.fromkeys(_kind(choice, schemas) for choice in choices))
    if "enum" in schema or "const" in schema:
        return code(*schema.get("enum") or [schema["const"]])
    if schema.get("type") == "array":
        return f"list of {_kind(schema.get('items', {}), schemas)}"
    if isinstance(values := schema.get("additionalProperties"), dict):
        return f"map of names to {_kind(values, schemas)}"
    kind = "time" if schema.get("format") == "date-time" else schema.get("type", "any").replace("string", "text")
    return bounded(kind, {name: schema.get(word) for name, word in _BOUNDS.items()})


def _default(schema: Schema) -> str:
    value = schema.get("default")
    return "" if value in (None, "", {}, []) else code(value if isinstance(value, str) else json.dumps(value))
