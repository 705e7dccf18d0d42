"""A system that the model has not met. Its settings, locale and date orders are frozen at its first sync."""

import json
from dataclasses import replace

import polars as pl
from sqlalchemy import Connection

from mdm.model.config import HubConfig
from mdm.pipelines.sync.runs import Run, add_transaction
from mdm.services.live.rules import Rules
from mdm.standardize import Conventions, infer_conventions
from mdm.store import schema


def conventions_with(rules: Rules, config: HubConfig, records: pl.DataFrame) -> Conventions:
    """The model's, and what a new system's records suggest for that system alone."""
    frozen, found = rules.matcher.model.conventions, infer_conventions(records, rules.entity_type, config)
    added = {"locales": frozen.locales | found.locales, "date_orders": frozen.date_orders | found.date_orders}
    return frozen.model_copy(update=added | {"notes": [*frozen.notes, *found.notes]})


def adopt_system(connection: Connection, run: Run, rules: Rules, config: HubConfig, records: pl.DataFrame) -> None:
    """Nothing that is stored reads differently afterwards, so the model keeps its number and its keys."""
    system, before = config.sources[run.source].system, rules.model
    conventions = conventions_with(rules, config, records)
    run.notes += conventions.notes[len(rules.matcher.model.conventions.notes) :]
    model = rules.matcher.model.model_copy(update={"conventions": conventions})
    systems = before.config.systems | {system: config.systems[system]}
    row = replace(before, config=before.config.model_copy(update={"systems": systems})).row()
    connection.execute(
        schema.models.update()
        .where(schema.models.c.model_id == before.model_id)
        .values(
            config=json.loads(row["config"]),
            body=model.model_dump_json(),
            transaction_id=add_transaction(connection, run, "model"),
        )
    )
