"""A query for a caller: its parameters, what is masked for them, the cache, and the audit entry."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

import polars as pl

from mdm.interfaces.queries.cache import cached
from mdm.interfaces.queries.engine import QueryRun, Result
from mdm.interfaces.queries.visibility import Visibility
from mdm.interfaces.views.reading import lasting_euid
from mdm.model.access import Caller
from mdm.model.config import HubConfig
from mdm.model.errors import MdmError
from mdm.model.mistakes import choices
from mdm.model.queries import Query
from mdm.services.access.guard import Access
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.store.database import Database
from mdm.store.models import generation_of, is_empty

MOST_AUDITED = 1000


def saved_query(config: HubConfig, caller: Caller, name: str) -> Query:
    if name not in (known := config.queries_of(caller)):
        raise NotFoundError(f"There is no such query. {choices(name, known)}")
    return known[name]


def ask(
    database: Database, access: Access, caller: Caller, query: Query, given: Mapping[str, Any], name: str = ""
) -> Result:
    """`name` is that of a saved query. The text of any other stays out of the audit log, as it may hold values."""
    hub, config, values = access.hub, access.hub.config, _values(query, given)
    euids = [
        parameter_name
        for parameter_name, parameter in query.parameters.items()
        if parameter.type == "euid" and values[parameter_name]
    ]
    with database.reading() as connection:
        generations = [generation_of(connection, entity_type) for entity_type in config.entity_types]
        if not is_empty(connection):
            values |= {euid: lasting_euid(connection, values[euid]) for euid in euids}
    visibility = Visibility(config, caller, query.reveal)
    limits = config.query_limits.model_copy(update=query.model_dump(include={"timeout", "max_rows"}, exclude_none=True))
    sources = [(source, source.where) for source in (*config.sources.values(), *config.query_sources.values())]
    sections = config.views, config.groupings, config.rules()
    key = repr([query.sql, values, limits.max_rows, visibility.key, generations, sources, *sections])
    what = f"query {name}".strip()
    try:
        result = cached(
            hub, key, query.cache, lambda: QueryRun(hub, database, visibility, limits).result(query.sql, values)
        )
    except MdmError:
        asked = f", asking to reveal {', '.join(query.reveal)}" * bool(query.reveal)
        access.audit(caller, "query", what=f"{what} failed{asked}")
        raise
    named = [values[euid] for euid in euids if len(values[euid]) == len(config.euid.prefix) + config.euid.length]
    for column in result.rows:
        if "euid" in column.name.lower() and column.dtype == pl.String and column.n_unique() <= MOST_AUDITED:
            named += column.filter(
                column.str.contains(f"^{config.euid.prefix}[0-9]{{{config.euid.length}}}$")
            ).to_list()
    what += f" of {', '.join(result.tables)}" * bool(result.tables) + f": {result.rows.height:,} rows"
    what += f", revealing {', '.join(result.revealed)}" * bool(result.revealed)
    access.audit(caller, "reveal" if result.revealed else "query", None, set(named), what)
    return result


def _values(query: Query, given: Mapping[str, Any]) -> dict[str, Any]:
    problems = [
        f"There is no such parameter. {choices(name, query.parameters)}"
        for name in given
        if name not in query.parameters
    ][:1]
    values: dict[str, Any] = dict.fromkeys(query.parameters)
    for name, parameter in query.parameters.items():
        value = parameter.default if given.get(name) is None else given[name]
        if value is None:
            problems += [f"The parameter '{name}' is needed."] * parameter.required
            continue
        try:
            values[name] = parsed = parameter.read(value)
        except ValueError as error:
            problems.append(f"The parameter '{name}' {error}")
        else:
            if isinstance(parsed, datetime) and not parsed.tzinfo:
                values[name] = parsed.replace(tzinfo=UTC)
    if problems:
        raise RejectedError(*problems)
    return values
