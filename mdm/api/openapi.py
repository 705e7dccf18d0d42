"""The OpenAPI document, with what the routes cannot say for themselves: tokens, problems, and this hub's own names."""

from importlib.metadata import version
from typing import Any

from fastapi import FastAPI
from fastapi.openapi.utils import get_openapi

from mdm.api.guard import GuardedRoute
from mdm.api.problems import MEDIA_TYPE, Problem
from mdm.model.access import GRANTS, Permission
from mdm.model.config import HubConfig
from mdm.quality.mapping import SourceMapping

_DESCRIPTION = """\
The master index: each record's EUID, and each entity's golden record.

Send `Authorization: Bearer TOKEN`; `mdm token create` makes one. Errors are RFC 9457 problem documents.
While the queue is held, as it is during a load, a write is stored and answered 202 with a ticket.
"""
_PROBLEMS = {
    "400": "The body is not JSON or is nested too deep, or the URL is not UTF-8 or holds NUL",
    "401": "The token is missing, unknown or revoked",
    "403": "The token's role or systems do not allow this",
    "404": "There is no such thing",
    "409": "The decision was made on a stale view, or makes no sense in the present state",
    "413": "The body or the batch is too large",
    "422": "A parameter is invalid, or the values fail a cleansing rule or a plug-in",
    "503": "The database is not answering",
}


def describe_api(app: FastAPI, config: HubConfig) -> dict[str, Any]:
    document = get_openapi(
        title="Master index", version=version("open-mdm"), description=_DESCRIPTION, routes=app.routes
    )
    components = document["components"]
    for unused in ("HTTPValidationError", "ValidationError"):
        components["schemas"].pop(unused, None)
    components["schemas"]["Problem"] = Problem.model_json_schema()
    components["securitySchemes"] = {"token": {"type": "http", "scheme": "bearer"}}
    names = {"entity_type": list(config.entity_types), "system": list(config.systems)}
    needed = {route.name: route.rule.permission for route in app.routes if isinstance(route, GuardedRoute)}
    for methods in document["paths"].values():
        for method, operation in methods.items():
            _complete(operation, method, needed[operation["operationId"]], names)
            if operation["operationId"] in ("put_record", "match", "get_keys"):
                operation["requestBody"]["content"]["application/json"]["schema"]["properties"] = _columns(config)
    return document


def _columns(config: HubConfig) -> dict[str, Any]:
    """What a record's body may hold in this hub, and for which systems."""
    users = {
        field: [f"the {name} fields"]
        for name, entity_type in config.entity_types.items()
        for field in entity_type.fields
    }
    for name, source in config.sources.items():
        for column, _ in SourceMapping(config, name).uses():
            users.setdefault(column, []).append(source.system)
    return {column: {"description": f"In {', '.join(dict.fromkeys(user))}."} for column, user in users.items()}


def _complete(
    operation: dict[str, Any], method: str, permission: Permission | None, names: dict[str, list[str]]
) -> None:
    operation["summary"] = operation["operationId"].replace("_", " ").capitalize()
    statuses = {"503"}
    if permission:
        roles = ", ".join(role for role, granted in GRANTS.items() if permission in granted.permissions)
        operation["description"] += f"\n\nNeeds the permission `{permission}`: {roles}."
        operation |= {"security": [{"token": []}], "x-permission": str(permission)}
        statuses |= {"401", "403"}
    statuses |= {"400", "404", "422"} if "parameters" in operation else set()
    statuses |= {"413"} if "requestBody" in operation else set()
    statuses |= {"409"} if method != "get" and permission != "read" else set()
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}}}
    operation["responses"] |= {
        status: {"description": _PROBLEMS[status], "content": content} for status in sorted(statuses)
    }
    for parameter in operation.get("parameters", ()):
        if names.get(parameter["name"]):
            parameter["schema"] = {"type": "string", "enum": names[parameter["name"]]}
