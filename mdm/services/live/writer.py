"""Applies commands in order, inside one database transaction."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from mdm.model.errors import MdmError
from mdm.services.hub import Hub
from mdm.services.issued_mark import issued_anywhere
from mdm.services.live.block_list import Bar
from mdm.services.live.commands import Command, RecordCommand
from mdm.services.live.drafting import Draft
from mdm.services.live.errors import RefusedError, RejectedError
from mdm.services.live.garbage import collector_paused
from mdm.services.live.layouts import is_storable
from mdm.services.live.outcomes import Outcome
from mdm.services.live.plugins import load_plugins
from mdm.services.live.reader import Reader
from mdm.services.live.rules import UNSTORED, Rulebook, Rules
from mdm.services.live.turn import Turn
from mdm.services.live.verdicts import keep_verdict
from mdm.store.counters import read_issued
from mdm.store.database import Connection, Database
from mdm.store.models import activate_model, highest_model_id

RUN = 10_000
"""The most commands that share a change set."""


class Writer(Turn):
    """Applies commands. If it is given their draft and that still holds, it only commits it."""

    def __init__(
        self, hub: Hub, database: Database, connection: Connection, rulebook: Rulebook, bar: Bar, draft: Draft | None
    ) -> None:
        super().__init__(hub, database, connection)
        bar.follow(connection, self.ledger_edition)
        self._hub, self._rulebook, self._bar, self._draft = hub, rulebook, bar, draft

    def apply(self, commands: Sequence[Command]) -> list[Outcome]:
        """In order, with the result of sending them one by one. One that is refused says so, and the rest go on."""
        return self._bar.passing(commands, self._apply)

    def rules(self, entity_type: str) -> Rules:
        """As its transaction has left them so far."""
        return self._rulebook.rules(self.connection, entity_type)

    def _apply(self, commands: Sequence[Command]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        most = RUN
        while len(outcomes) < len(commands):
            with collector_paused(), self.backend.using_indexes(self.connection):
                run = next_run(commands, len(outcomes), most)
                outcomes += (done := self._run(run))
                keep_verdict(self.connection, run[0], done[0])  # A decision is a run by itself.
            # A run that was cut short wasted the planning of its rest, so the next are kept in proportion.
            most = min(2 * most if len(done) == len(run) else 2 * len(done), RUN)
        return outcomes

    def _run(self, commands: list[Command]) -> list[Outcome]:
        """Outcomes for one or more of the first commands."""
        try:
            rules = self.rules(commands[0].entity_type)
        except RefusedError as error:
            return [Outcome.refused(error)] * len(commands)
        if rules.model.model_id == UNSTORED:
            return self._start(rules, commands)
        draft, self._draft, now = self._draft, None, read_issued(self.connection)
        is_ready = draft and draft.commands == commands[: len(draft.commands)]
        if not (draft and is_ready and draft.holds(Reader(self.connection, self.backend, rules), now)):
            load_plugins(rules)  # One that cannot be loaded is the hub's fault, and no reason to refuse a command.
            try:
                draft = Draft(self.connection, self.backend, rules, commands)
            except MdmError as error:
                # Nothing is kept yet, so fewer can be tried: one that breaks a plug-in must not keep the rest out.
                if len(commands) > 1:
                    return self._run(commands[: len(commands) // 2])
                return [Outcome.refused(error if isinstance(error, RefusedError) else RejectedError(str(error)))]
        return draft.commit(self.connection, self.backend, now)

    def _start(self, rules: Rules, commands: list[Command]) -> list[Outcome]:
        """Stores the starter model with the first change. Refusals alone leave the index empty, to be loaded."""
        with self.connection.begin_nested() as attempt:
            self.skip_to(issued_anywhere(self._hub))
            # Above a load's numbers: should this roll back, no load's model can be mistaken for it.
            number = max(highest_model_id(self.connection), len(self._hub.config.entity_types)) + 1
            model = replace(rules.model, model_id=number)
            activate_model(self.connection, model.row(), self.note("model", "mdm", "Starter model"))
            outcomes = self._run(commands)
            if not any(outcome.transaction_id for outcome in outcomes):
                attempt.rollback()
        return outcomes


def next_run(commands: Sequence[Command], start: int = 0, most: int = RUN) -> list[Command]:
    """The command at `start`, and those after it that can be worked out with it."""
    return list(islice(_alike(commands, start), most))


def _alike(commands: Sequence[Command], start: int) -> Iterator[Command]:
    yield (first := commands[start])
    for command in map(commands.__getitem__, range(start + 1, len(commands))) if _is_plain(first) else ():
        if command.entity_type != first.entity_type or not _is_plain(command):
            return
        yield command


def _is_plain(command: Command) -> bool:
    is_text = is_storable(command.actor + (command.reason or ""))
    return isinstance(command, RecordCommand) and not command.seen and is_text
