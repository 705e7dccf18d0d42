"""Taking an entity's values out of the models' counts.

A name or word that others bear too keeps its count, as their keys rest on it.
"""

from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from mdm.admin.erasure.subject import Subject
from mdm.match.frequencies import FrequencyTable, digests_from_text, digests_to_text
from mdm.match.keys import KEYED_TABLES
from mdm.match.model import MatchModel
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.live import LiveMatcher
from mdm.store.database import Connection, Table
from mdm.store.rows import change_rows, read_rows

_FEWEST = 4
"""A model keeps no count below this."""
_COPIES = 8
"""So many copies of a record bring each of its values above any table's least count."""


def uncount(subject: Subject, connection: Connection, table: Table) -> int:
    changed = 0
    for row in read_rows(connection, table, entity_type=subject.entity_type):
        frozen = FrozenModel.from_row(row, subject.hub.folder)
        model = MatchModel.model_validate_json(frozen.body)
        if not model.frequencies:
            continue
        # A model was trained on the records as they were loaded, or as they were when it was stored.
        versions = sorted([*subject.versions, *subject.records], key=lambda version: version.transaction_id)
        versions = [version for version in versions if version.transaction_id <= row["transaction_id"]]
        systems = {record.record_id: record.system for record in subject.records}
        counted = []
        for order in (versions, versions[::-1]):
            values = {
                version.record_id: version.data | {"system": systems.get(version.record_id, "")} for version in order
            }
            counted += [[_count(frozen, model, list(values.values()), n * _COPIES) for n in (1, 2)]] if values else []
        before = dict(model.frequencies)
        for name, stored in before.items():
            pairs = [(a[name], b[name]) for a, b in counted if name in a and name in b]
            model.frequencies[name] = _less(stored, pairs, keyed=name.rpartition(".")[2] in KEYED_TABLES)
        if tables := sum(model.frequencies[name] is not stored for name, stored in before.items()):
            change_rows(connection, table, {"body": model.model_dump_json()}, model_id=frozen.model_id)
            changed += bool(tables)
    return changed


def _count(
    frozen: FrozenModel, model: MatchModel, records: Sequence[Mapping[str, Any]], copies: int
) -> dict[str, FrequencyTable]:
    """A model with no tables or odds counts the values that it meets, just as it did in training."""
    blank = model.model_copy(update={"frequencies": {}, "odds": {}})
    matcher = LiveMatcher(frozen.config, frozen.entity_type, blank)
    matcher.evidence([*map(matcher.standardize, records)] * copies, [record["system"] for record in records] * copies)
    return blank.frequencies


def _less(
    stored: FrequencyTable, removed: Sequence[tuple[FrequencyTable, FrequencyTable]], keyed: bool
) -> FrequencyTable:
    digests, counts = digests_from_text(stored.digests), np.frombuffer(b64decode(stored.counts), "<u4").astype(np.int64)
    share = np.zeros(len(digests), np.int64)
    for fewer, more in removed:
        once, twice = (table.counts_of(digests).astype(np.int64) for table in (fewer, more))
        # Copies do not add to a count of distinct texts.
        share = np.maximum(share, np.where(twice > once, (twice - once) // _COPIES, counts * (once >= counts)))
    if keyed:  # Others' stored keys rest on these counts, so one goes whole or stays as it is.
        share *= share >= counts
    if not share.any():
        return stored
    kept = (share == 0) | (counts - share >= _FEWEST)
    rest = b64encode((counts - share)[kept].astype("<u4").tobytes()).decode()
    return FrequencyTable(total=stored.total, digests=digests_to_text(digests[kept]), counts=rest)
