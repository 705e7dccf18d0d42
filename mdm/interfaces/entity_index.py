"""All that can be done to one entity type, in one caller's name."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from typing import Any, Literal, NamedTuple

from pydantic import ValidationError

from mdm.interfaces.entity_reader import EntityReader
from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.refusals import tally_refusals
from mdm.model.access import Caller
from mdm.model.config import HubConfig
from mdm.model.mistakes import choices
from mdm.services.access.masks import MASK
from mdm.services.live import commands
from mdm.services.live.commands import COMMAND, Command, RecordId
from mdm.services.live.errors import NotFoundError, RefusedError, RejectedError, StaleError
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.admission import Answer, Queued
from mdm.services.queue.dead_letters import find_letter, remove_letter
from mdm.stewardship.review.approval import refuse_unapproved
from mdm.stewardship.review.queued import CASE_DECISIONS, SETTLING, await_replay, refuse_if_queued

Seen = Mapping[str, int] | None


class CheckedBatch(NamedTuple):
    commands: list[Command]
    answered: Callable[[Sequence[Answer]], list[Answer]]
    """From the commands' answers to one for each change."""


class EntityIndex(EntityReader):
    """Each change answers with an `Outcome`, or with `Queued` while the queue is held. A refusal is raised.

    Every change takes a `reason` for the history. A steward's also takes `seen`, the `version` of each EUID that the
    decision rests on, and is refused if one has changed since.
    """

    def __init__(
        self,
        opened: Callable[[], OpenedHub],
        submit: Callable[[Sequence[Command]], list[Answer]],
        entity_type: str,
        caller: Caller,
    ) -> None:
        super().__init__(opened, entity_type, caller)
        self._submit = submit

    def put(
        self,
        system: str,
        local_id: str,
        values: Mapping[str, Any],
        *,
        updated_at: datetime | None = None,
        reason: str | None = None,
    ) -> Answer:
        """Adds a record or replaces its values, which are in the system's own layout."""
        return self.do("put", system=system, local_id=local_id, values=values, updated_at=updated_at, reason=reason)

    def delete(
        self, system: str, local_id: str, *, updated_at: datetime | None = None, reason: str | None = None
    ) -> Answer:
        return self.do("delete", system=system, local_id=local_id, updated_at=updated_at, reason=reason)

    def deactivate(self, system: str, local_id: str, *, reason: str | None = None) -> Answer:
        return self.do("deactivate", system=system, local_id=local_id, reason=reason)

    def reactivate(self, system: str, local_id: str, *, reason: str | None = None) -> Answer:
        return self.do("reactivate", system=system, local_id=local_id, reason=reason)

    def merge(self, euid: str, other: str, *, reason: str | None = None, seen: Seen = None) -> Answer:
        return self.do("merge", euid=euid, other=other, reason=reason, seen=seen)

    def merge_records(
        self, system: str, local_id: str, survivor: str, *, reason: str | None = None, seen: Seen = None
    ) -> Answer:
        """Retires a record in favour of another of its system. A system's own writer may, as a steward may."""
        arguments = {"system": system, "local_id": local_id, "survivor": survivor, "reason": reason, "seen": seen}
        return self.do("merge_records", by_source=self.caller.merges_as_source(system), **arguments)

    def unmerge(self, euid: str, *, reason: str | None = None, seen: Seen = None) -> Answer:
        """`euid` is the retired one, which gets its records back."""
        return self.do("unmerge", euid=euid, reason=reason, seen=seen)

    def split(
        self, euid: str, records: Iterable[tuple[str, str]], *, reason: str | None = None, seen: Seen = None
    ) -> Answer:
        ids = [RecordId(system=system, local_id=local_id) for system, local_id in records]
        return self.do("split", euid=euid, records=ids, reason=reason, seen=seen)

    def decide(
        self,
        duplicate_id: int,
        decision: Literal["same", "different", "dismiss"],
        *,
        reason: str | None = None,
        seen: Seen = None,
    ) -> Answer:
        return self.do("decide_duplicate", duplicate_id=duplicate_id, decision=decision, reason=reason, seen=seen)

    def relate(self, euid: str, relation: str, other: str, decision: str = "add", **details: Any) -> Answer:
        """`decision` is `add`, `end`, `lock` or `release`. `details` are any `starts`, `ends` and `attributes`."""
        return self.do("decide_relationship", euid=euid, relation=relation, other=other, decision=decision, **details)

    def do(self, kind: str, **arguments: Any) -> Answer:
        """Any command of `mdm.services.live.commands`, by its `kind`. An argument that is None is left out."""
        return or_raise(self.batch([{"kind": kind, **arguments}])[0])

    def batch(self, changes: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """Each change has the arguments of `do`, and `kind` is `put` unless given. One commit takes them all, in order.

        A refused change gets the outcome `refused` with its reasons, and the rest go on.
        """
        batch = self.checked(changes)
        return batch.answered(self._submit(batch.commands) if batch.commands else [])

    def checked(self, changes: Iterable[Mapping[str, Any]]) -> CheckedBatch:
        """A batch short of its sending, for those who send several callers' together."""
        checked: list[Command | Outcome] = []
        opened = self._opened()
        refused, config = [], opened.hub.config
        may_be_queued = cache(lambda: opened.queue.state().held and not opened.is_empty())
        for change in changes:
            try:
                command = self._command({"kind": "put", **change}, config)
                if isinstance(command, CASE_DECISIONS) and may_be_queued():
                    refuse_if_queued(opened.live.database, command)
                checked.append(command)
            except RefusedError as error:
                checked.append(Outcome.refused(error))
                if isinstance(system := change.get("system"), str) and system in config.systems:
                    refused.append((self.entity_type, system, checked[-1]))
        tally_refusals(self.access.database, refused)
        sendable = [result for result in checked if not isinstance(result, Outcome)]

        def answered(answers: Sequence[Answer]) -> list[Answer]:
            sent = zip(sendable, answers, strict=True)
            tickets = {a.ticket: each for each, a in sent if isinstance(a, Queued) and isinstance(each, SETTLING)}
            if tickets and not opened.is_empty():
                await_replay(opened.live.database, tickets)
            rest = iter(answers)
            return [result if isinstance(result, Outcome) else next(rest) for result in checked]

        return CheckedBatch(sendable, answered)

    def together(self, changes: Iterable[Mapping[str, Any]]) -> list[Answer]:
        """As `batch`, but if one is refused, none is kept. While the queue is held, it raises `HeldError`."""
        config = self._opened().hub.config
        checked = [self._command({"kind": "put", **change}, config) for change in changes]
        return self._opened().admission.submit_together(checked) if checked else []

    def resend(
        self, ticket: int, values: Mapping[str, Any] | None = None, local_id: str | None = None, *, seen: Seen = None
    ) -> Answer:
        """Sends a dead letter again, with corrections to some of its values. It stays listed if it is refused again.

        It keeps its time of receipt, so it cannot overwrite what has come since. With `seen`, the sender has looked at
        that, and it counts as sent now.
        """
        queue = self._opened().queue
        if (letter := find_letter(queue, self.entity_type, ticket)).is_unreadable:
            raise RejectedError("The message could not be read. Its sender must mend it and send it again.")
        command, fixes = letter.command, dict[str, Any](actor=self.caller.name)
        if isinstance(command, commands.RecordCommand):  # Its first `seen` can never hold again.
            fixes |= {"seen": seen} | ({"received_at": None} if seen else {})
        if values:
            if not isinstance(command, commands.Put):
                raise RejectedError(f"The dead letter is a '{command.kind}', which has no values to correct.")
            fixes["values"] = {name: value for name, value in command.values.items() if name not in values} | dict(
                values
            )
        answer = self.do(**command.model_dump() | fixes | ({"local_id": local_id} if local_id else {}))
        if command.seen and answer.outcome == "outdated":
            raise StaleError("The record has changed since this edit. Resend it from the pages, which show how.")
        remove_letter(queue, ticket)
        return answer

    def discard(self, ticket: int) -> None:
        queue = self._opened().queue
        remove_letter(queue, find_letter(queue, self.entity_type, ticket).ticket)

    def _command(self, arguments: Mapping[str, Any], config: HubConfig) -> Command:
        """Refuses at once what no replay could apply."""
        given = {name: value for name, value in arguments.items() if value is not None}
        try:
            command = COMMAND.validate_python(given | {"entity_type": self.entity_type, "actor": self.caller.name})
        except ValidationError as error:
            problems = (f"{'.'.join(map(str, fault['loc'][1:])) or 'kind'}: {fault['msg']}" for fault in error.errors())
            raise RejectedError(*problems) from None
        refuse_unapproved(config.entity_types[self.entity_type].stewardship, self.caller, command.kind)
        if any("\0" in value for value in given.values() if isinstance(value, str)):
            raise RejectedError("An id or a reason cannot hold the character NUL.")
        if MASK in str([given.get("values"), given.get("attributes")]):
            raise RejectedError("A value is the mask that stands for a hidden one. Send the real value.")
        ends = (given[end] for end in ("record", "other") if command.kind in ("link_records", "unlink_records"))
        for end in map(RecordId.model_validate, ends):
            self.caller.require_system(end.system)
        if (system := given.get("system")) is not None:
            self.caller.require_system(system)
            if system not in config.systems:
                raise NotFoundError(f"There is no such system. {choices(system, list(config.systems))}")
        return command


def or_raise(answer: Answer) -> Answer:
    return answer.or_raise() if isinstance(answer, Outcome) else answer
