"""The golden record that each transaction leaves. Many are made as columns, as a load makes them.

An entity of more than 48 records gets one only for the last of a batch's changes to it. So the history of the earlier
changes shows the golden record from before.
"""

from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor

import polars as pl
from pydantic_core import to_json

from mdm.services.live.rules import Rules
from mdm.services.live.state import Makeup
from mdm.services.live.workspace import Workspace
from mdm.store import schema
from mdm.store.change_set import Rows
from mdm.store.database import Table
from mdm.survive.rules import RULES

_WORTH_A_FRAME = 1000
_TIME = pl.Datetime("us", "UTC")
_COLUMNS = {
    "_entity_id": pl.Int64(), "_record_id": pl.Int64(), "system": pl.String(), "local_id": pl.String(),
    "updated_at": _TIME, "_received_at": _TIME, "_data": pl.String(),
}  # fmt: skip


def start_golden(space: Workspace) -> Future[Mapping[Table, Rows]]:
    """Many are made beside the writing of the other rows, unless a plug-in could still fail the commands."""
    built_in = all(rule in (*RULES, "valid", "union") for group in space.rules.model.groups for rule in group.rules)
    if built_in and len(space.changes) >= _WORTH_A_FRAME:
        beside = ThreadPoolExecutor(1)
        try:
            return beside.submit(_golden_rows, space)
        finally:
            beside.shutdown(wait=False)
    done: Future[Mapping[Table, Rows]] = Future()
    done.set_result(_golden_rows(space))
    return done


def _golden_rows(space: Workspace) -> Mapping[Table, Rows]:
    left = [(change, entity, makeup) for change in space.changes for entity, makeup in change.left.items()]
    plain = {number: makeup for number, (*_, makeup) in enumerate(left) if not makeup.locks}
    made = _in_bulk(space.rules, plain) if len(plain) >= _WORTH_A_FRAME else {}
    rows: dict[Table, list[tuple[int, int, str, str]]] = {schema.golden_records: [], schema.golden_versions: []}
    for number, (change, entity, makeup) in enumerate(left):
        if number not in made:
            golden = space.rules.golden(makeup.versions, makeup.locks)
            made[number] = to_json(golden.values).decode(), to_json(golden.origins).decode()
        table = schema.golden_records if entity.changed_by is change else schema.golden_versions
        rows[table].append((entity.entity_id, change.transaction_id, *made[number]))
    return rows


def _in_bulk(rules: Rules, wanted: Mapping[int, Makeup]) -> dict[int, tuple[str, str]]:
    rows = [
        (number, record_id, version.system, version.local_id, version.updated_at, version.received_at, version.data)
        for number, makeup in wanted.items()
        for record_id, version in makeup.versions.items()
    ]
    records = pl.DataFrame(dict(zip(_COLUMNS, zip(*rows, strict=True), strict=True)), _COLUMNS)
    values = records["_data"].str.json_decode(rules.model.record_type).struct.unnest()
    golden = rules.model.golden_rows(records.drop("_data").hstack(values), rules.standardizer)
    return {number: (data, origins) for number, data, origins in golden.iter_rows()}
