"""Carrying an edit over to a record that has changed since its form was read."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from mdm.services.live.index import LiveIndex
from mdm.services.live.past import versions_at
from mdm.services.live.views import RecordView


class CarriedOver(NamedTuple):
    edited: set[str]
    """The fields and child lists that the steward changed. The others should have the record's present values."""
    overtaken: list[str]
    """Those that others have changed since."""


def carry_over(
    live: LiveIndex, entity_type: str, record: RecordView, sent: Mapping[str, Any], seen: Mapping[str, int]
) -> CarriedOver:
    with live.reader(entity_type) as reader:
        stored = reader.record(record.system, record.local_id)
        read = versions_at(reader, [stored], max(seen.values(), default=0)).get(stored, stored.version).row
        then, now, typed = (reader.rules.layouts.by_fields(row, strict=False) for row in (read, record.values, sent))
    edited = {name for name in then if typed[name] != then[name]}
    return CarriedOver(edited, [name for name in then if now[name] != then[name]])
