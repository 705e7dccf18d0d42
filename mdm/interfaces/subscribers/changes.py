"""Turns transactions into one subscriber's messages: one for each entity that changed, with its whole new state."""

from collections.abc import Collection, Iterator, Sequence

from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.messages import Message, Outgoing, envelope
from mdm.interfaces.subscribers.past import Past
from mdm.interfaces.subscribers.positions import FeedPosition
from mdm.interfaces.subscribers.window import FeedEvent, FeedTransaction
from mdm.store import feed_queries as queries
from mdm.store.database import Connection
from mdm.store.live_queries import fetch

_OF_ENTITIES = frozenset({"created", "updated", "merged", "split", "retired"})
_OF_SOURCES = frozenset({"put", "delete", "deactivate", "reactivate"})
# Transactions that settle an assumed match, with the event that stands for the decision.
_MATCH_DECISIONS = {("confirm_match", "updated"): "same", ("undo_match", "split"): "different"}

Told = tuple[str, int, Message]
"""A type of message, its entity, and its body."""


class ChangeMessages:
    def __init__(
        self, index: Connection, audience: Audience, window: Sequence[FeedTransaction], people: Collection[str]
    ) -> None:
        """`people` are the actors who work in the pages, and so never speak for a source system."""
        self._audience, self._window, self._people = audience, window, people
        events = [event for happened in window for event in happened.events]
        ids = {number for event in events if event.kind != "review_opened" for number in (event[2], event[5]) if number}
        first, last = window[0].transaction_id - 1, window[-1].transaction_id
        self._past = Past(index, audience.entity_type, ids, first, last)
        closed = [event for event in events if event.kind == "review_closed"]
        pairs = fetch(index, queries.DECIDED_DUPLICATES, {event.entity_id for event in closed if event.other_id})
        holds = fetch(index, queries.DECIDED_HOLDS, {event.record_id for event in closed if event.record_id})
        self._pairs = {(moment, a, b): decision for moment, a, b, decision in pairs}
        # Applying a held update writes no `review_closed`, so those are found by the record that changed.
        applied = {e.record_id for event in window if event.kind == "decide_held" for e in event.events if e.record_id}
        holds = [*holds, *fetch(index, queries.DECIDED_HOLDS, applied)]
        self._holds = {(moment, record_id): decision for moment, record_id, decision in holds}

    def after(self, position: FeedPosition) -> Iterator[Outgoing]:
        for transaction in self._window:
            echo = self._audience.echo if self._is_echo(transaction) else "all"
            if echo == "none":
                continue
            split = {event.entity_id for event in transaction.events if event.kind == "split"}
            for event in transaction.events:
                told = [told for told in self._tell(transaction, event, split) if self._audience.wants(told[0])]
                for place, (kind, entity_id, body) in enumerate(told if event.event_id > position.last_event else ()):
                    then = position._replace(
                        last_event=event.event_id - (place + 1 < len(told)),
                        last_transaction=transaction.transaction_id,
                        committed_at=transaction.committed_at,
                    )
                    if echo == "ids":
                        body.pop("golden", None)
                    key = f"{event.event_id}r" if kind == "review_decided" else event.event_id
                    head = envelope(then, key, kind, self._audience.entity_type)
                    yield Outgoing(head | {"euid": self._past.euids[entity_id]} | body, entity_id, then)

    def _tell(self, transaction: FeedTransaction, event: FeedEvent, split: Collection[int]) -> Iterator[Told]:
        past, moment = self._past, event.transaction_id
        if event.entity_id not in past.euids:
            return
        if event.kind == "erased":  # Nothing is left to test a filter on, so everyone is told the bare EUID.
            yield "erased", event.entity_id, self._audience.gone([])
        if event.entity_id in past.erased:
            return
        if event.kind in _OF_ENTITIES and not (event.kind in ("created", "updated") and event.entity_id in split):
            yield from self._of_entity(event)
        if decision := _MATCH_DECISIONS.get((transaction.kind, event.kind)):
            yield from self._of_review(event, "assumed_match", decision)
        elif event.kind == "review_closed" and event.other_id:
            if decision := self._pairs.get((moment, event.entity_id, event.other_id)):
                yield from self._of_review(event, "potential_duplicate", decision)
        elif event.kind in ("review_closed", "changed") and (decision := self._holds.get((moment, event.record_id))):
            yield from self._of_review(event, "held_update", decision)

    def _of_entity(self, event: FeedEvent) -> Iterator[Told]:
        audience, past, moment, entity_id = self._audience, self._past, event.transaction_id, event.entity_id
        now = past.state(entity_id, moment)
        if audience.admits(now):
            kind, body = "created" if event.kind == "created" else "updated", audience.show(now)
            if event.kind == "split":
                known = self._seen(event.other_id, moment - 1)
                kind, body = (
                    ("split", body | {"split_from": past.euids[event.other_id]}) if known else ("created", body)
                )
            elif kind == "updated" and audience.view_name and not audience.relations:
                old = past.state(entity_id, moment - 1)
                if old.whole and now.whole and audience.admits(old) and audience.show(old) == body:
                    return
            yield kind, entity_id, body
            return
        old = past.state(entity_id, moment - 1)
        if old.whole and not audience.admits(old):
            return
        body = audience.gone(old.records if audience.admits(old) else [])
        if event.kind == "merged" and self._seen(event.other_id, moment):
            yield "merged", entity_id, body | {"survivor": past.euids[event.other_id]}
        elif event.kind == "merged" or now.records:
            yield "removed", entity_id, body
        else:
            yield "deactivated", entity_id, body | {"deleted": event.kind == "retired"}

    def _of_review(self, event: FeedEvent, about: str, decision: str) -> Iterator[Told]:
        """It names only the sides that the subscriber may see."""
        past, sides = self._past, {}
        for entity_id in filter(None, (event.entity_id, event.other_id)):
            states = (past.state(entity_id, event.transaction_id - back) for back in (0, 1))
            if state := next(filter(self._audience.admits, states), None):
                sides[entity_id] = state
        if sides:
            first, *other = sides
            review = {"of": about, "decision": decision, "other_euid": past.euids[other[0]] if other else None}
            records = sorted({name for state in sides.values() for name in state.records})
            yield "review_decided", first, {"review": review} | self._audience.own_ids(records)

    def _seen(self, entity_id: int, moment: int) -> bool:
        return self._audience.admits(self._past.state(entity_id, moment))

    def _is_echo(self, transaction: FeedTransaction) -> bool:
        """Whether the subscriber's system made it, and it moved no record from one EUID to another."""
        past, moment, system = self._past, transaction.transaction_id, self._audience.system
        if not (system and transaction.kind in _OF_SOURCES and transaction.is_small):
            return False
        written = set()
        for event in transaction.events:
            if event.kind == "merged":
                return False
            if event.kind == "linked" and past.place(event.record_id, moment - 1) not in (None, event.entity_id):
                return False
            if event.kind == "changed" or (event.kind == "linked" and past.is_new(event.record_id, moment)):
                written.add(past.names.get(event.record_id, ("", ""))[0])
        return written == {system} and transaction.actor not in self._people
