"""Applies commands in order, inside one database transaction."""

import gc
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from itertools import islice
from typing import cast

from sqlalchemy import Connection, func, select

from mdm.model.errors import MdmError
from mdm.services.hub import Hub
from mdm.services.live.admission import Step, admit
from mdm.services.live.commands import Command, RecordChange, RecordCommand
from mdm.services.live.commit import Prepared, commit, prepare
from mdm.services.live.decisions import decide
from mdm.services.live.errors import RefusedError, RejectedError, StaleError
from mdm.services.live.linking import EntangledError, link
from mdm.services.live.outcomes import Outcome
from mdm.services.live.plugins import load_plugins
from mdm.services.live.rules import UNSTORED, Rulebook, Rules
from mdm.services.live.workspace import Workspace
from mdm.services.load_state import read_state
from mdm.store import schema
from mdm.store.backend import Backend
from mdm.store.counters import read_counters, write_counters
from mdm.store.live_queries import GOLDEN, read_last

RUN = 10_000
"""The most commands that share a workspace."""
_LARGE_RUN = 300

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")


class Writer:
    """Holds the lock on the counters from its making to the end of the transaction, so writers take turns."""

    def __init__(self, hub: Hub, connection: Connection, backend: Backend, rulebook: Rulebook) -> None:
        self._hub, self._connection, self._backend, self._rulebook = hub, connection, backend, rulebook
        self._counters = read_counters(connection, lock=True)

    def apply(self, commands: Sequence[Command]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        most = RUN
        while len(outcomes) < len(commands):
            with collector_paused(), self._backend.using_indexes(self._connection):
                run = list(islice(_alike(commands, len(outcomes)), most))
                outcomes += (done := self._run(run))
            # A run that was cut short wasted the planning of its rest, so the next are kept in proportion.
            most = min(2 * most if len(done) == len(run) else 2 * len(done), RUN)
        return outcomes

    def _run(self, commands: Sequence[Command]) -> list[Outcome]:
        """Outcomes for one or more of the first commands."""
        try:
            rules = self._rulebook.rules(self._connection, commands[0].entity_type)
        except RefusedError as error:
            return [Outcome.refused(error)] * len(commands)
        if rules.model.model_id == UNSTORED:
            return self._start(rules, commands)
        load_plugins(rules)  # One that cannot be loaded is the hub's fault, and no reason to refuse a command.
        space = Workspace(self._connection, self._backend, rules, self._counters)
        try:
            with _revocable(space) if len(commands) >= _LARGE_RUN else nullcontext():
                steps = _work_out(space, commands)
                prepared = prepare(space)
        except (MdmError, EntangledError) as error:
            # Nothing is kept yet, so fewer can be tried: a command that breaks a plug-in must not keep the rest out.
            if len(commands) > 1:
                return self._run(commands[: len(commands) // 2])
            return [Outcome.refused(error if isinstance(error, RefusedError) else RejectedError(str(error)))]
        if len(commands) < _LARGE_RUN:
            self._counters = commit(space, prepared)
            return [_outcome(step) for step in steps]
        with ThreadPoolExecutor(1) as beside:  # The database takes a while, so the run is wound up meanwhile.
            outcomes = beside.submit(_wind_up, space, prepared, steps)
            self._counters = commit(space, prepared)
        return outcomes.result()

    def _start(self, rules: Rules, commands: Sequence[Command]) -> list[Outcome]:
        """Stores the starter model with the first change. Refusals alone leave the index empty, to be loaded."""
        connection, before = self._connection, self._counters
        with connection.begin_nested() as attempt:
            issued = before.highest(read_state(self._hub).issued)
            self._counters = issued.model_copy(update={"last_transaction": issued.last_transaction + 1})
            # Above a load's numbers: should this roll back, no load's model can be mistaken for it.
            highest = connection.scalar(select(func.max(schema.models.c.model_id))) or 0
            number = max(highest, len(self._hub.config.entity_types)) + 1
            now = max(filter(None, (datetime.now(UTC), read_last(connection).committed_at)))
            made = self._counters.last_transaction, "model", "mdm", "Starter model", now, None, None
            model = replace(rules.model, model_id=number).row()
            model |= {"status": "active", "transaction_id": self._counters.last_transaction}
            self._backend.write_rows(connection, schema.transactions, [made], False)
            self._backend.write_rows(connection, schema.models, [[model[c.name] for c in schema.models.c]], False)
            write_counters(connection, self._counters)
            outcomes = self._run(commands)
            if not any(outcome.transaction_id for outcome in outcomes):
                attempt.rollback()
                self._counters = before
        return outcomes


@contextmanager
def collector_paused() -> Iterator[None]:
    """A run frees next to nothing until it ends, and looking for garbage meanwhile took a fifth of its time."""
    enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if enabled:
            gc.enable()


@contextmanager
def _revocable(space: Workspace) -> Iterator[None]:
    with space.connection.begin_nested():
        try:
            yield
        finally:
            space.take_back_connection()


def _is_plain(command: Command) -> bool:
    return isinstance(command, RecordCommand) and not command.seen and _is_storable(command)


def _is_storable(command: Command) -> bool:
    return not _UNSTORABLE.search(command.actor + (command.reason or ""))


def _alike(commands: Sequence[Command], start: int) -> Iterator[Command]:
    """The command at `start`, and those after it that can be worked out with it."""
    yield (first := commands[start])
    for command in map(commands.__getitem__, range(start + 1, len(commands))) if _is_plain(first) else ():
        if command.entity_type != first.entity_type or not _is_plain(command):
            return
        yield command


def _work_out(space: Workspace, commands: Sequence[Command]) -> list[Step]:
    first = commands[0]
    if not _is_storable(first):
        raise RejectedError("the actor or the reason holds a character that is not text")
    for euid, seen in first.seen.items():
        entity = space.entity(euid)
        versions = [row.transaction_id for row in space.fetch(GOLDEN, [entity.entity_id])]
        if entity.survivor or (versions or [0]) != [seen]:
            raise StaleError(f"The entity {entity.euid} has changed since it was read. Look at it again.")
    if not isinstance(first, RecordCommand):
        return [decide(space, first)]
    steps = admit(space, cast(Sequence[RecordChange], commands))
    link(space, steps, keys_ahead=len(commands) >= _LARGE_RUN)
    return steps


def _wind_up(space: Workspace, prepared: Prepared, steps: list[Step]) -> list[Outcome]:
    wait([prepared.golden])
    outcomes = [_outcome(steps.pop()) for _ in range(len(steps))]
    space.dissolve()
    return outcomes[::-1]


def _outcome(step: Step) -> Outcome:
    if step.refusal:
        return Outcome.refused(step.refusal)
    result, change, entity = step.result, step.change, step.entity
    retired = [own.entity.euid for own in change.effects if own.kind == "merged" and own.entity] if change else []
    if change and result == "created":
        joined = entity is not None and entity.age[0] != change.transaction_id
        result = "merged" if retired else "matched" if joined else "flagged" if step.doubted else "created"
    return Outcome(
        outcome=result,
        euid=entity and entity.euid,
        transaction_id=change and change.transaction_id,
        retired=retired,
        potential_duplicates=[own.euid for own in step.doubted],
        warnings=step.warnings,
    )
