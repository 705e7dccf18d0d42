"""A query from the command line, whose user wrote it and may be told why it failed."""

import re
from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from mdm.connectors.streams import format_of, streaming
from mdm.interfaces.queries.asking import ask
from mdm.interfaces.queries.engine import Result
from mdm.interfaces.queries.errors import QueryDataError, QueryError
from mdm.model.errors import ConfigError
from mdm.model.mistakes import Mistake, choices
from mdm.model.queries import Query, check_reveal
from mdm.services.access.guard import Access, operator
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.replacing import whole_file
from mdm.store.database import Database


def run_command(hub: Hub, text: str, given: Mapping[str, str], options: Mapping[str, object]) -> Result:
    """`text` is SQL or a saved query's name. Those `options` that are not None replace the query's settings."""
    config, name = hub.config, text if text in hub.config.queries else ""
    if not name and re.fullmatch(r"[\w-]+", text):
        raise ConfigError(f"There is no saved query '{text}'. {choices(text, config.queries)}")
    given = {typed_name.lower(): value for typed_name, value in given.items()}
    usual = (
        dict(config.queries[name]) if name else {"sql": text, "cache": "0s", "parameters": dict.fromkeys(given, "text")}
    )
    try:
        query = Query.model_validate(usual | {option: value for option, value in options.items() if value is not None})
        check_reveal(query.reveal, config.entity_types, [*config.sources, *config.query_sources])
    except ValidationError as error:
        first = error.errors()[0]
        setting = {"sql": "SQL"}.get(str(first["loc"][0]), f"--{first['loc'][0]}") if first["loc"] else "--param"
        raise ConfigError(f"{setting}: {first['msg'].removeprefix('Value error, ')}") from None
    except Mistake as mistake:
        raise ConfigError(f"--reveal: {mistake.problem}") from None
    with Database(hub.database_url) as database, Access(hub) as access:
        try:
            return ask(database, access, operator(), query, given, name)
        except QueryDataError as error:
            raise QueryError(error.quoting) from None


def save_result(hub: Hub, result: Result, path: Path) -> None:
    note_copy(hub, path, "export")
    with whole_file(path) as file, streaming(file, format_of(path), result.rows.schema) as write:
        write(result.rows)
