"""What a subscriber is to be sent next: a notice, part of a snapshot, or changes."""

import time
from collections.abc import Collection
from dataclasses import replace
from datetime import date
from itertools import groupby, takewhile
from typing import Any, NamedTuple

from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.changes import ChangeMessages
from mdm.interfaces.subscribers.messages import Outgoing, envelope
from mdm.interfaces.subscribers.past import Past
from mdm.interfaces.subscribers.positions import FeedPosition, at_head, committed_at, with_notices_until
from mdm.interfaces.subscribers.window import FeedTransaction, read_window
from mdm.services.live.group_ids import lasting_ids
from mdm.services.relationships.graph import Graph
from mdm.services.views.links import outgoing_links
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database
from mdm.store.feed_queries import ENTITIES_AFTER
from mdm.store.history_ranges import last_id
from mdm.store.models import is_empty
from mdm.store.rows import rows_after

EVENTS_A_CHANGE = 3
_LEAST_READ, _MOST_READ, _LONGEST_SECONDS = 200, 6000, 1


class Composed(NamedTuple):
    outgoing: list[Outgoing]
    end: FeedPosition
    """Where it stands after them all, past any events that are not for it."""


def compose(
    database: Database, audience: Audience, start: FeedPosition, wanted: int, people: Collection[str]
) -> Composed:
    """About `wanted` messages, if there are so many and they are quickly found."""
    outgoing: list[Outgoing] = []
    position, deadline = start, time.monotonic() + _LONGEST_SECONDS
    with database.reading() as index, database.backend.using_indexes(index):
        if is_empty(index):  # A load may have its tables locked, and a subscriber keeps its copy until that ends.
            return Composed([], start)
        if start.committed_at not in (None, committed_at(index, start.last_transaction)) or (
            start.last_event > read_counters(index).last_event
        ):
            return Composed([], at_head(index, audience).afresh(audience.snapshot_for("reset"), "reset"))
        while len(outgoing) < wanted and time.monotonic() < deadline:
            if position.rewound or position.snapshot:
                more, end = _of_snapshot(index, audience, position, _within(wanted - len(outgoing)))
            elif notices := due_notices(index, audience, position, _within(wanted)):
                more, end = _of_notices(index, audience, position, notices)
            else:
                more, end = _of_changes(index, audience, position, _within(EVENTS_A_CHANGE * wanted), people)
            outgoing += _with_groups(index, audience, _with_links(index, audience, more))
            # A new feed is stored before anything is sent in it, so that ids stay the same at every try.
            if end == position or end.feed != position.feed:
                return Composed(outgoing, end)
            position = end
    return Composed(outgoing, position)


def due_notices(index: Connection, audience: Audience, position: FeedPosition, most: int) -> list[Any]:
    """They wait until the subscriber has been told of the events that led to them."""
    notices = rows_after(index, schema.notices, position.last_notice or 0, most) if audience.follows else ()
    return list(takewhile(lambda notice: notice.last_event <= position.last_event, notices))


def _of_notices(index: Connection, audience: Audience, start: FeedPosition, notices: list[Any]) -> Composed:
    """Entities whose links or group have changed, as the subscriber's last transaction left them."""
    wanted = [notice for notice in notices if notice.about in audience.follows and audience.wants("updated")]
    moment, outgoing = start.last_transaction, []
    past = Past(index, audience.entity_type, {notice.entity_id for notice in wanted}, moment, moment)
    for notice in wanted:
        if notice.entity_id in past.euids and audience.admits(state := past.state(notice.entity_id, moment)):
            head = envelope(start, f"n{notice.notice_id}", "updated", audience.entity_type)
            message = head | {"euid": past.euids[notice.entity_id], "because": notice.about} | audience.show(state)
            outgoing.append(Outgoing(message, notice.entity_id, start._replace(last_notice=notice.notice_id)))
    return Composed(outgoing, start._replace(last_notice=notices[-1].notice_id))


def _with_links(index: Connection, audience: Audience, outgoing: list[Outgoing]) -> list[Outgoing]:
    """Each entity's, as of its message's version and day."""

    def when(item: Outgoing) -> tuple[int, date | None]:
        # A link can begin or end on a day with no transaction.
        is_today = "because" in item.message or item.message["type"] == "snapshot" or not item.then.committed_at
        return (
            item.then.last_transaction,
            None if is_today else item.then.committed_at and item.then.committed_at.date(),
        )

    whole = (item for item in outgoing if audience.relations and item.message.get("golden") is not None)
    for (moment, day), group in groupby(whole, when):
        items = [(item.entity_id or 0, item.message) for item in group]
        graph = replace(Graph.at(index, audience.known_relations, on=day), moment=moment)
        links = outgoing_links(graph, audience.lens, audience.relations, [entity_id for entity_id, _ in items])
        for entity_id, message in items:
            message["relationships"] = links[entity_id]
    return outgoing


def _with_groups(index: Connection, audience: Audience, outgoing: list[Outgoing]) -> list[Outgoing]:
    """As they were last looked at. A later change leaves a notice."""
    whole = [(item.entity_id or 0, item.message) for item in outgoing if item.message.get("golden") is not None]
    for grouping in audience.groupings if whole else ():
        ids = lasting_ids(index, audience.entity_type, grouping, {entity_id for entity_id, _ in whole})
        for entity_id, message in whole:
            message.setdefault("groups", {})[grouping] = ids[entity_id]
    return outgoing


def _within(size: int) -> int:
    return min(max(size, _LEAST_READ), _MOST_READ)


def _break_in(transaction: FeedTransaction) -> str | None:
    """Why no changes lead from the index before it to the index after it."""
    return "load" if transaction.kind == "load" else "restore" if transaction.events[0].kind == "rewound" else None


def _of_changes(
    index: Connection, audience: Audience, start: FeedPosition, size: int, people: Collection[str]
) -> Composed:
    window = read_window(index, start.last_event, size)
    if not window:
        head = at_head(index, audience)
        return Composed([], start._replace(last_event=head.last_event))
    changes = list(takewhile(lambda transaction: not _break_in(transaction), window))
    last = changes[-1] if changes else window[0]
    end = start._replace(last_transaction=last.transaction_id, committed_at=last.committed_at)
    if not changes:
        end = with_notices_until(index, end._replace(last_event=last_id(index, schema.events, last.transaction_id)))
        why = _break_in(last)
        return Composed([], end.afresh(audience.snapshot_for(why), why if why == "restore" else None))
    outgoing = list(ChangeMessages(index, audience, changes, people).after(start))
    return Composed(outgoing, end._replace(last_event=last.events[-1].event_id))


def _of_snapshot(index: Connection, audience: Audience, start: FeedPosition, size: int) -> Composed:
    def notice(kind: str, reason: str | None, then: FeedPosition) -> Composed:
        message = envelope(start, kind, kind, audience.entity_type) | {"reason": reason}
        return Composed([Outgoing(message, None, then)], then)

    if start.rewound:
        return notice("rewound", start.rewound, start._replace(rewound=None))
    if start.snapshot_after is None:
        return notice("snapshot_begin", start.snapshot, start._replace(snapshot_after=0))
    if not (ids := index.scalars(ENTITIES_AFTER, {"after": start.snapshot_after, "most": size}).all()):
        return notice("snapshot_end", start.snapshot, start._replace(snapshot=None, snapshot_after=None))
    moment, outgoing = start.last_transaction, []
    past = Past(index, audience.entity_type, ids, moment, moment)
    for entity_id in ids:
        if audience.admits(state := past.state(entity_id, moment)):
            head = envelope(start, f"s{entity_id}", "snapshot", audience.entity_type)
            message = head | {"euid": past.euids[entity_id]} | audience.show(state)
            outgoing.append(Outgoing(message, entity_id, start._replace(snapshot_after=entity_id)))
    return Composed(outgoing, start._replace(snapshot_after=ids[-1]))
