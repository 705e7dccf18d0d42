"""How far to skip ahead when a database has gone back, and nobody knows which numbers it had issued."""

from datetime import UTC, datetime

from mdm.model.euid import EuidFormat
from mdm.store.counters import Counters

LEAST_SKIPPED = 1_000_000
_EVENTS_AN_ENTITY = 1000


def skipped(known: Counters, as_of: datetime, euid: EuidFormat, wanted: int | None = None) -> Counters:
    """Numbers beyond any that can be taken to have been issued since `known` was right.

    The gap grows with time, so that two copies of one state do not start at the same number.
    """
    room = 10 ** (euid.length - (euid.check_digit != "none")) - known.last_entity
    age = max(int((datetime.now(UTC) - as_of).total_seconds()), 0)
    entities = min(max(LEAST_SKIPPED, known.last_record) + age, room // 10) if wanted is None else wanted
    history = _EVENTS_AN_ENTITY * max(entities, LEAST_SKIPPED + age)
    return Counters(
        last_entity=known.last_entity + entities,
        last_record=known.last_record,  # These are never shown outside.
        last_transaction=known.last_transaction + history,
        last_event=known.last_event + history,
    )
