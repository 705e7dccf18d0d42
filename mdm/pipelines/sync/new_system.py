"""A system that the model has not met. Its settings, locale and date orders are frozen at its first sync."""

from dataclasses import replace

import polars as pl

from mdm.model.config import HubConfig
from mdm.pipelines.sync.runs import Run
from mdm.services.live.rules import Rules
from mdm.services.live.turn import Turn
from mdm.services.matching.sliced import SlicedTable
from mdm.standardize import Conventions, infer_conventions
from mdm.store.models import activate_model


def conventions_with(rules: Rules, config: HubConfig, records: pl.DataFrame | SlicedTable) -> Conventions:
    """The model's, and what a new system's records suggest for that system alone."""
    frozen, found = rules.matcher.model.conventions, infer_conventions(records, rules.entity_type, config)
    added = {"locales": frozen.locales | found.locales, "date_orders": frozen.date_orders | found.date_orders}
    return frozen.model_copy(update=added | {"notes": [*frozen.notes, *found.notes]})


def adopt_system(turn: Turn, run: Run, rules: Rules, config: HubConfig, records: SlicedTable) -> None:
    """Nothing that is stored reads differently afterwards, so the model keeps its number and its keys."""
    system, before = config.sources[run.source].system, rules.model
    conventions = conventions_with(rules, config, records)
    run.notes += conventions.notes[len(rules.matcher.model.conventions.notes) :]
    model = rules.matcher.model.model_copy(update={"conventions": conventions})
    systems = before.config.systems | {system: config.systems[system]}
    config = before.config.model_copy(update={"systems": systems})
    row = replace(before, config=config, body=model.model_dump_json()).row()
    activate_model(turn.connection, row, turn.note("model", run.actor, run.reason))
