"""What subscribers' messages are made from, for many entities at once."""

from sqlalchemy import bindparam, func, select

from mdm.store import schema
from mdm.store.live_queries import as_text
from mdm.store.statements import among

_v, _t, _e, _r = schema.events.c, schema.transactions.c, schema.entities.c, schema.records.c
_g, _old, _older = schema.golden_records.c, schema.golden_versions.c, schema.golden_versions.alias("older").c
_d, _h = schema.potential_duplicates.c, schema.held_updates.c

EVENTS_AFTER = (
    select(*_v["event_id", "transaction_id", "entity_id", "record_id", "kind", "other_id"])
    .where(_v.event_id > bindparam("after"))
    .order_by(_v.event_id)
    .limit(bindparam("most"))
)
TRANSACTIONS = select(*_t["transaction_id", "kind", "actor", "committed_at", "first_event", "last_event"]).where(
    among(_t.transaction_id)
)

ENTITIES_AFTER = (
    select(_e.entity_id).where(_e.entity_id > bindparam("after")).order_by(_e.entity_id).limit(bindparam("most"))
)
LINKED_OR_ERASED = select(*_v["entity_id", "record_id", "kind"]).where(
    among(_v.entity_id), _v.kind.in_(["linked", "erased"])
)
LINKS = select(*_v["event_id", "record_id", "transaction_id", "entity_id", "kind"]).where(
    among(_v.record_id), _v.kind.in_(["linked", "unlinked"]), _v.transaction_id <= bindparam("last")
)
NAMES = select(_r.record_id, _r.system, _r.local_id).where(
    among(_r.record_id), ~((_r.status == "deleted") & _r.local_id.startswith("(erased "))
)

GOLDEN = select(*as_text(_g.entity_id, _g.transaction_id, _g.data)).where(among(_g.entity_id))
_IN_FORCE = select(func.max(_older.transaction_id)).where(
    _older.entity_id == _old.entity_id, _older.transaction_id <= bindparam("first")
)
PAST_GOLDEN = select(*as_text(_old.entity_id, _old.transaction_id, _old.data)).where(
    among(_old.entity_id),
    _old.transaction_id <= bindparam("last"),
    _old.transaction_id >= func.coalesce(_IN_FORCE.scalar_subquery(), 0),
)
"""The versions that held at any moment from `first` to `last`."""

DECIDED_DUPLICATES = select(_d.ended_by, _d.entity_a, _d.entity_b, _d.status).where(
    among(_d.entity_a), _d.status.in_(["same", "different", "dismiss"])
)
DECIDED_HOLDS = select(_h.ended_by, _h.record_id, _h.status).where(
    among(_h.record_id), _h.status.in_(["same", "different", "discard"])
)
