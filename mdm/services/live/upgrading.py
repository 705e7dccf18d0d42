"""Brings what an older edition derived from the records up to date: counts, keys and golden values. No EUID changes."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import polars as pl

from mdm.quality.mapping import records_schema
from mdm.services.erasure_ledger.sharing import share_ledger
from mdm.services.hub import Hub
from mdm.services.live.commands import BaseCommand
from mdm.services.live.revision import Revision
from mdm.services.live.rules import Rules
from mdm.services.live.turn import Turn, catch_going_back
from mdm.services.locked_values import with_locks
from mdm.services.matching.edition import edition, stored_edition
from mdm.services.matching.frozen_model import FrozenModel, active_models
from mdm.services.matching.recounting import recounted
from mdm.services.matching.sliced import GrowingTables
from mdm.services.snapshot import Snapshot, differing
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.editions import drop_key_set, restamp_model
from mdm.store.rows import read_rows

_log = logging.getLogger(__name__)


@contextmanager
def open_index(hub: Hub) -> Iterator[Database]:
    with Database(hub.database_url) as database:
        bring_up_to_date(hub, database)
        yield database


def bring_up_to_date(hub: Hub, database: Database) -> None:
    """Call it before using the index, outside any transaction. It commits whole, and only the first caller has work."""
    catch_going_back(hub, database, opening=True)
    share_ledger(hub, database)
    with database.glancing() as connection:
        models = read_rows(connection, schema.models, "edition", "config", status="active")
    if any(model["edition"] != stored_edition(model["config"]) for model in models):
        with database.writing() as connection:
            derive_again(hub, database, connection)


def derive_again(hub: Hub, database: Database, connection: Connection) -> None:
    turn = Turn(hub, database, connection)
    for model in active_models(connection, hub.folder):
        if model.edition == edition():
            continue
        _log.warning("Another release or plug-in wrote the %s index. Bringing it up to date, once.", model.entity_type)
        index = Snapshot(database, connection, [model], hub.config.operations.budget)
        model = _recounted(hub, index, model)
        respelt: list[int] = []
        with database.backend.appending(connection):
            drop_key_set(connection, model.keyed_as)
            for entity_ids, records in index.slices(model):
                database.backend.copy_in(connection, schema.record_keys, [model.key_rows(records).sort("key")])
                respelt += _respelt(index, model, entity_ids, records)
        _commit(turn, Rules(hub, model), respelt)


def _recounted(hub: Hub, index: Snapshot, model: FrozenModel) -> FrozenModel:
    growing = GrowingTables(hub.config.operations.budget, hub.work)
    table = growing.table("records", records_schema(model.spec))
    for _, records in index.slices(model):
        growing.add("records", records[table.schema.names()])
    return recounted(model, table, growing.room)


def _respelt(index: Snapshot, model: FrozenModel, entity_ids: range, records: pl.DataFrame) -> list[int]:
    table = schema.golden_records
    stored = index.read(table, "entity_id", "data", "origins", entity_id=entity_ids)
    expected = with_locks(model, model.golden_rows(records), index.locks)
    return differing(expected, stored, ["entity_id"], ["data", "origins"])["entity_id"].to_list()


def _commit(turn: Turn, rules: Rules, respelt: list[int]) -> None:
    """Each golden record that changes gets a transaction, so the history keeps the old one and subscribers are told."""
    model = rules.model
    command = BaseCommand(entity_type=model.entity_type, actor="mdm", reason="Upgrade to a new release")
    # What was made under the model's earlier transaction, such as a plan or the search cache, no longer counts.
    number = turn.note("model", command.actor, command.reason)
    restamp_model(turn.connection, model.model_id, model.body, model.row()["edition"], number)
    Revision(turn, rules, "upgrade", command).refresh(respelt, reviews=False)
