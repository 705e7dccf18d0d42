"""Deciding without the writers' lock, and finding out under it whether the decision still holds."""

from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from datetime import datetime
from typing import Any, cast

from mdm.resolve.euids import format_euid
from mdm.services.live.admission import Step, admit
from mdm.services.live.commands import Command, DecisionOnRecords, RecordChange, RecordCommand
from mdm.services.live.commit import change_set
from mdm.services.live.decisions import decide
from mdm.services.live.errors import RejectedError, StaleError
from mdm.services.live.layouts import is_storable, nameable
from mdm.services.live.linking import link
from mdm.services.live.outcomes import Outcome
from mdm.services.live.reader import Name, Reader
from mdm.services.live.rules import Rules
from mdm.services.live.workspace import Workspace
from mdm.store.backend import Backend
from mdm.store.change_set import commit
from mdm.store.counters import Issued
from mdm.store.database import Connection
from mdm.store.history_queries import events_after
from mdm.store.live_queries import CONFIRMATIONS, GOLDEN

LARGE_RUN = 300
_TELLING_RUN = 200
_MOST_EVENTS = 20_000
"""After so many events of other writers, deciding again is quicker than reading them."""


class Draft:
    """The change set of one or more of the first commands, and a note of all that it rests on."""

    def __init__(self, connection: Connection, backend: Backend, rules: Rules, commands: Sequence[Command]) -> None:
        space = Workspace(connection, backend, rules)
        steps = _work_out(space, commands[: rules.most_writes])
        if len(steps) >= _TELLING_RUN:
            rules.reach = max(len(space.records) / len(steps), 1)
        self.rules, self.commands, self._changes = rules, list(commands[: len(steps)]), change_set(space)
        self._entities = {number for number, entity in space.entities.items() if not entity.born}
        self._records = {number for number, record in space.records.items() if record.stored}
        self._keys, self._confirmations = space.sought_keys, space.confirmations()
        self._outcomes: Future[list[Outcome]] = Future()
        if len(steps) < LARGE_RUN:
            self._outcomes.set_result(list(map(_outcome, steps)))
        else:  # The database takes a while, so the run is wound up meanwhile.
            beside = ThreadPoolExecutor(1)
            self._outcomes = beside.submit(_wind_up, space, steps, list(self._changes.pending))
            beside.shutdown(wait=False)

    def holds(self, reader: Reader, now: Issued) -> bool:
        """Under the lock: whether all that it read is unchanged, and no name or key that it sought has a newcomer."""
        start = self._changes.start.counters
        missed = now.counters.last_event - start.last_event
        if reader.rules is not self.rules or not now.counters.covers(start) or missed > _MOST_EVENTS:
            return False
        if self._changes.later_generic and now.counters != start:  # Those values name a transaction.
            return False
        events = events_after(reader.connection, start.last_event) if missed else ()
        for event in events:
            if event.kind in ("erased", "rewound") or event.record_id in self._records:
                return False
            if event.entity_id in self._entities or event.other_id in self._entities:
                return False
        if events and any(set(reader.key_holders(keys, most)) != set(found) for keys, most, found in self._keys):
            return False
        # A record that is sent again unchanged gets a new time of receipt, but no event.
        names, stored = self._confirmations
        return not (events or stored) or _confirmations(reader, names) == stored

    def commit(self, connection: Connection, backend: Backend, now: Issued) -> list[Outcome]:
        start, form = self._changes.start, self.rules.config.euid
        if now == start:
            commit(connection, backend, self._changes)
            return self._outcomes.result()
        created = range(start.counters.last_entity + 1, self._changes.counters.last_entity + 1)
        euids = {format_euid(n, form): format_euid(start.moved("entity_id", n, now), form) for n in created}
        self._changes.renumber(now, lambda number: format_euid(number, form))
        commit(connection, backend, self._changes)

        def renumbered(outcome: Outcome) -> Outcome:
            update = {
                "euid": outcome.euid and euids.get(outcome.euid, outcome.euid),
                "transaction_id": outcome.transaction_id and start.moved("transaction_id", outcome.transaction_id, now),
                "retired": [euids.get(euid, euid) for euid in outcome.retired],
                "potential_duplicates": [euids.get(euid, euid) for euid in outcome.potential_duplicates],
            }
            return outcome.model_copy(update=update)

        return list(map(renumbered, self._outcomes.result()))


def _confirmations(reader: Reader, names: set[Name]) -> dict[Name, datetime | None]:
    rows = reader.fetch(CONFIRMATIONS, {local_id for _, local_id in names if nameable(local_id)})
    found = {
        (row.system, row.local_id): row.confirmed_at for row in rows if row.entity_type == reader.rules.entity_type
    }
    return {name: time for name, time in found.items() if name in names}


def _work_out(space: Workspace, commands: Sequence[Command]) -> list[Step]:
    first = commands[0]
    if not is_storable(first.actor + (first.reason or "")):
        raise RejectedError("the actor or the reason holds a character that is not text")
    for euid, seen in first.seen.items():
        entity = space.entity(euid)
        versions = [row.transaction_id for row in space.fetch(GOLDEN, [entity.entity_id])]
        if entity.survivor or (versions or [0]) != [seen]:
            raise StaleError(f"The entity {entity.euid} has changed since it was read. Look at it again.")
    if isinstance(first, DecisionOnRecords):
        for record in space.numbered(first.seen_records):
            if record.version.transaction_id != first.seen_records[record.record_id]:
                raise StaleError(
                    f"A record of {record.version.system} has changed since it was read. Look at it again."
                )
    if not isinstance(first, RecordCommand):
        return [decide(space, first)]
    steps = admit(space, cast(Sequence[RecordChange], commands))
    link(space, steps)
    return steps


def _wind_up(space: Workspace, steps: list[Step], readers: Sequence[Future[Any]]) -> list[Outcome]:
    wait(readers)
    outcomes = [_outcome(steps.pop()) for _ in range(len(steps))]
    space.dissolve()
    return outcomes[::-1]


def _outcome(step: Step) -> Outcome:
    if step.refusal:
        return Outcome.refused(step.refusal)
    result, change, entity = step.result, step.change, step.entity
    retired = [each.entity.euid for each in change.effects if each.kind == "merged" and each.entity] if change else []
    if change and result == "created":
        joined = not any(each.kind == "created" and each.entity is entity for each in change.effects)
        result = "merged" if retired else "matched" if joined else "flagged" if step.doubted else "created"
    return Outcome(
        outcome=result,
        euid=entity and entity.euid,
        transaction_id=change and change.transaction_id,
        retired=retired,
        potential_duplicates=[other.euid for other in step.doubted],
        warnings=step.warnings,
    )
