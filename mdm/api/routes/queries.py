"""Saved queries. No SQL is taken over HTTP."""

from collections.abc import Mapping
from typing import Annotated, Any

from fastapi import HTTPException, Request, Response
from pydantic import BaseModel, Field

from mdm.api.bodies import Body, Configured
from mdm.api.guard import guarded_router
from mdm.api.logs import log
from mdm.api.rules import Master, Rule
from mdm.api.tables import TABLE, Wanted, file_headers, heavy_work
from mdm.connectors.streams import MEDIA_TYPES, as_bytes
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.queries.errors import QueryTimeoutError, QueryTooLargeError
from mdm.model.access import Permission
from mdm.model.errors import PassingError
from mdm.model.queries import FORMAT, Parameter
from mdm.model.views import Format

router = guarded_router("Queries", "/api/v1/queries")

Querying = Annotated[Master, Rule(Permission.READ)]


class QuerySummary(BaseModel):
    name: str
    description: str
    parameters: dict[str, Parameter]
    cache_seconds: int


class QueryList(BaseModel):
    queries: list[QuerySummary]


class Arguments(Body):
    parameters: dict[str, Any] = Field({}, max_length=1000, description="Each one's value.")


@router.get("")
def list_queries(request: Request, master: Querying) -> QueryList:
    """The saved queries that this token may run, with their parameters."""
    queries = master.hub.config.queries_of(request.state.caller)
    return QueryList(
        queries=[
            QuerySummary(
                name=name,
                description=query.description,
                parameters={key: _described(parameter) for key, parameter in query.parameters.items()},
                cache_seconds=int(query.cache.total_seconds()),
            )
            for name, query in queries.items()
        ]
    )


@router.get("/{query}", responses=TABLE, response_class=Response)
def run_query(request: Request, master: Querying, query: Configured, kind: Wanted) -> Response:
    """The query's rows. Its parameters are those of the URL."""
    given = request.query_params
    if len(given.multi_items()) > len(given):
        raise HTTPException(422, "A parameter is given twice.")
    return _answer(request, master, query, kind, {name: value for name, value in given.items() if name != FORMAT})


@router.post("/{query}", responses=TABLE, response_class=Response)
def post_query(request: Request, master: Querying, query: Configured, kind: Wanted, body: Arguments) -> Response:
    """The query's rows, with the parameters in the body, where proxies do not log them."""
    return _answer(request, master, query, kind, body.parameters)


def _described(parameter: Parameter) -> Parameter:
    return parameter.model_copy(update={"required": parameter.required and parameter.default is None})


def _answer(request: Request, master: MasterIndex, name: str, kind: Format, given: Mapping[str, Any]) -> Response:
    from mdm.interfaces.queries.asking import ask, saved_query  # Only a hub that has queries pays for DuckDB.

    access, caller = master.access, request.state.caller
    query = saved_query(access.hub.config, caller, name)
    with heavy_work():
        try:
            result = ask(master.live.database, access, caller, query, given, name)
        except QueryTooLargeError as error:
            raise HTTPException(422, str(error)) from None
        except QueryTimeoutError as error:
            raise HTTPException(503, str(error)) from None
        except PassingError as error:
            log.error("%s", error)
            raise HTTPException(503, "A source is not answering. Try again.", {"Retry-After": "5"}) from None
        headers = file_headers(name, kind) | {"Age": str(result.age), "X-Unreadable-Rows": str(result.unreadable)}
        return Response(as_bytes(result.rows, kind), headers=headers, media_type=MEDIA_TYPES[kind])
