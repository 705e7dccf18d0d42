"""A steward's decisions: made at once, or proposed where the hub wants a second approver, and taken back."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Any, Literal, Protocol

from mdm.model.access import Caller, ForbiddenError, Permission
from mdm.services.live import commands
from mdm.services.live.commands import Command
from mdm.services.live.errors import ConflictError, RefusedError, RejectedError, StaleError
from mdm.services.live.index import LiveIndex
from mdm.services.live.outcomes import Outcome
from mdm.services.queue.admission import Answer
from mdm.stewardship.review import proposals
from mdm.stewardship.review.approval import needs_approval
from mdm.stewardship.review.assignment import Assignments, find_case
from mdm.stewardship.review.pairings import euid_of
from mdm.store import schema
from mdm.store.cases import Case, Cases
from mdm.store.entities import euids_of
from mdm.store.rows import add_rows, delete_rows, read_column

Verdict = Literal["same", "different", "dismiss", "later"]
"""To dismiss a potential duplicate is to close it for now, and to dismiss a held update is to discard it."""
MOST_AT_ONCE = commands.MOST_UNDONE
_EPOCH = datetime.fromtimestamp(0, UTC)
_MICROSECOND = timedelta(microseconds=1)


@dataclass
class Decided:
    """What came of some decisions."""

    at: datetime = field(default_factory=lambda: datetime.now(UTC))
    done: list[Outcome] = field(default_factory=list)
    refused: list[Outcome] = field(default_factory=list)
    proposed: int = 0
    deferred: int = 0
    queued: int = 0
    withdrawn: int = 0

    @property
    def token(self) -> str | None:
        """All that `undo` needs. One commit took the decisions, so their transactions are consecutive."""
        numbers = [outcome.transaction_id for outcome in self.done if outcome.transaction_id]
        if self.queued or not (numbers or self.proposed or self.deferred):
            return None
        return f"{(self.at - _EPOCH) // _MICROSECOND}-{min(numbers, default=1)}-{max(numbers, default=0)}"

    def or_raise(self) -> "Decided":
        """Raises a refusal if nothing else came of them."""
        if self.refused and not (self.done or self.proposed or self.deferred or self.queued):
            self.refused[0].or_raise()
        return self


class EntityWriter(Protocol):
    """Writes to one entity type in one caller's name, through the queue."""

    entity_type: str
    caller: Caller

    def batch(self, changes: Iterable[Mapping[str, Any]]) -> list[Answer]: ...


class Decisions:
    def __init__(self, live: LiveIndex, index: EntityWriter) -> None:
        self._index, self._live, entity_type, caller = index, live, index.entity_type, index.caller
        self._type, self._caller, self._database = entity_type, caller, self._live.database
        self.assignments = Assignments(self._database, entity_type, caller.name)
        self.need_approval = needs_approval(live.hub.config.entity_types[entity_type].stewardship)

    def make(self, command: Command) -> Decided:
        """A merge, a split or the like, outside the queue."""
        return self._make([(command, None)], Decided()).or_raise()

    def decide(
        self,
        cases: Sequence[Case],
        verdict: Verdict,
        note: str | None,
        seen: Mapping[str, int] | None = None,
        leaving: Sequence[commands.RecordId] = (),
    ) -> Decided:
        """A case that is settled or is another steward's is refused, and the rest go on.

        `leaving` are the records to split off a suspect."""
        receipt, mine = Decided(), []
        for case in cases:
            if refusal := self._refusal(case):
                receipt.refused.append(Outcome.refused(refusal))
            else:
                mine.append(case)
        if verdict == "later":
            receipt.deferred = self._defer(mine, note, receipt.at)
            return receipt.or_raise()
        views = self._views(mine) if seen is None and verdict == "same" else {}
        made = [
            (self._command(case, verdict, note, seen or views.get(case.case_id, {}), leaving), case) for case in mine
        ]
        return self._make(made, receipt).or_raise()

    def approve(self, ids: Sequence[int], note: str | None) -> Decided:
        """The history names the approver as the actor, and the proposer in the reason."""
        self._caller.require(Permission.APPROVE)
        receipt, approved = Decided(), []
        with self._database.reading() as connection:
            waiting = proposals.find_proposals(connection, self._type, ids)
            cases = Cases(connection, self._type, self._caller.name)
            for proposal in waiting:
                if proposal.proposer == self._caller.name:
                    raise ForbiddenError("A proposal needs the approval of somebody other than its proposer.")
                said = f"Proposed by {proposal.proposer}" + (
                    f": {proposal.command.reason}" if proposal.command.reason else ""
                )
                command = proposal.command.model_copy(update={"reason": f"{said}. Approved: {note}" if note else said})
                approved.append(
                    (
                        command,
                        find_case(cases, proposal.kind, proposal.case_id)
                        if proposal.kind and proposal.case_id
                        else None,
                    )
                )
        taken = self._apply(approved, receipt)
        with self._database.writing() as connection:
            settled = [proposal.proposal_id for proposal, is_taken in zip(waiting, taken, strict=True) if is_taken]
            proposals.remove_proposals(connection, settled)
        return receipt.or_raise()

    def decline(self, ids: Sequence[int], note: str | None) -> Decided:
        """The cases go back to the queue, with the note. A proposer may withdraw without the right to approve."""
        with self._database.writing() as connection:
            waiting = proposals.find_proposals(connection, self._type, ids)
            if any(proposal.proposer != self._caller.name for proposal in waiting):
                self._caller.require(Permission.APPROVE)
            proposals.remove_proposals(connection, [proposal.proposal_id for proposal in waiting])
        for proposal in waiting:
            if proposal.kind and proposal.case_id and proposal.proposer != self._caller.name:
                said = f"{self._caller.name} turned down {proposal.proposer}'s proposal" + (
                    f": {note}" if note else "."
                )
                self.assignments.annotate(proposal.kind, proposal.case_id, said)
        return Decided(withdrawn=len(waiting))

    def undo(self, token: str) -> Decided:
        """Takes back what a receipt stands for: all of it, or nothing."""
        parts = re.fullmatch(r"([0-9]{1,17})-([0-9]{1,17})-([0-9]{1,17})", token)
        if not parts or int(parts[3]) - int(parts[2]) >= MOST_AT_ONCE:
            raise RejectedError("That is not a decision which can be undone.")
        at, receipt = _EPOCH + int(parts[1]) * _MICROSECOND, Decided()
        with self._database.writing() as connection:
            receipt.withdrawn = proposals.withdraw_proposals(connection, self._caller.name, at)
        receipt.withdrawn += self.assignments.resume(at)
        first, last = int(parts[2]), int(parts[3])
        if first <= last:
            undo = commands.Undo(**self._about(None), transaction_id=first, through=last if last > first else None)
            return self._make([(undo, None)], receipt).or_raise()
        if not receipt.withdrawn:
            raise StaleError("It is too late to undo that: the case has been dealt with since.")
        return receipt

    def _refusal(self, case: Case) -> RefusedError | None:
        if not case.is_open:
            return StaleError("The case has been settled in the meantime.")
        if case.proposal_id:
            return ConflictError("The case already waits for an approval.")
        if other := case.other_than(self._caller.name):
            return ConflictError(f"The case is with {other}. Take it over first.")
        return None

    def _about(self, note: str | None) -> dict[str, Any]:
        return {"entity_type": self._type, "actor": self._caller.name, "reason": note}

    def _command(
        self,
        case: Case,
        verdict: Verdict,
        note: str | None,
        seen: Mapping[str, int],
        leaving: Sequence[commands.RecordId],
    ) -> Command:
        about = self._about(note) | {"seen": seen}
        if case.kind == "duplicate":
            return commands.DecideDuplicate(**about | {"duplicate_id": case.case_id, "decision": verdict})
        if case.kind == "held":
            decision = "discard" if verdict == "dismiss" else verdict
            return commands.DecideHeld(**about | {"hold_id": case.case_id, "decision": decision})
        if case.kind == "suspect":
            if verdict == "dismiss" or (verdict == "different" and not leaving):
                raise RejectedError("Tick the records that leave the entity, or say that it is right.")
            about["euid"] = euid_of(self._live, case.case_id)
            return commands.ConfirmEntity(**about) if verdict == "same" else commands.Split(**about, records=[*leaving])
        if verdict == "dismiss":
            raise RejectedError("An assumed match cannot be dismissed. Confirm it, undo it or put it off.")
        return (commands.ConfirmMatch if verdict == "same" else commands.UndoMatch)(**about, match_id=case.case_id)

    def _views(self, cases: Sequence[Case]) -> dict[int, dict[str, int]]:
        """With these, a bulk decision merges an entity once at most, so that no chain of pairs becomes one."""
        pairs = {case.case_id: (case.entity_a or 0, case.entity_b or 0) for case in cases if case.kind == "duplicate"}
        with self._database.glancing() as connection:
            euids = euids_of(connection, {number for pair in pairs.values() for number in pair})
        versions = {
            euid: entity.version for euid, entity in self._live.entities(self._type, list(euids.values())).items()
        }
        return {number: {euids[n]: versions.get(euids[n], 0) for n in pair} for number, pair in pairs.items()}

    def _make(self, decisions: Sequence[tuple[Command, Case | None]], receipt: Decided) -> Decided:
        if not self.need_approval:
            self._apply(decisions, receipt)
            return receipt
        with self._database.writing() as connection:
            for command, case in decisions:
                if proposals.propose(connection, command, case, receipt.at):
                    receipt.proposed += 1
                else:
                    receipt.refused.append(Outcome.refused(ConflictError("The case already waits for an approval.")))
        return receipt

    def _apply(self, decisions: Sequence[tuple[Command, Case | None]], receipt: Decided) -> list[bool]:
        answers = self._index.batch([command.model_dump() for command, _ in decisions]) if decisions else []
        made = []
        for (command, case), answer in zip(decisions, answers, strict=True):
            if not isinstance(answer, Outcome):
                receipt.queued += 1
                self._defer([case] if case else [], "A decision waits in the held queue.", receipt.at)
            elif answer.refusal:
                receipt.refused.append(answer)
            else:
                receipt.done.append(answer)
                made.append((command, answer))
        self._keep_verdicts(made, receipt.at)
        return [not (isinstance(answer, Outcome) and answer.refusal) for answer in answers]

    def _keep_verdicts(self, made: Sequence[tuple[Command, Outcome]], at: datetime) -> None:
        judged = [
            (decision, outcome)
            for decision, outcome in made
            if isinstance(decision, commands.ConfirmMatch | commands.UndoMatch)
        ]
        undone = [number for decision, _ in made if isinstance(decision, commands.Undo) for number in decision.span]
        if not judged and not undone:
            return
        ids = [decision.match_id for decision, _ in judged]
        with self._database.writing() as connection:
            drawn = schema.review_cases.c.case_id
            sampled = set(read_column(connection, drawn, kind="assumed", case_id=ids, sampled=True))
            delete_rows(connection, schema.match_reviews, transaction_id=undone)
            delete_rows(connection, schema.match_reviews, match_id=ids)
            rows = [
                {
                    "match_id": decision.match_id, "entity_type": self._type, "actor": decision.actor,
                    "correct": isinstance(decision, commands.ConfirmMatch), "sampled": decision.match_id in sampled,
                    "transaction_id": outcome.transaction_id, "reviewed_at": at,
                }
                for decision, outcome in judged
            ]  # fmt: skip
            add_rows(connection, schema.match_reviews, *rows)

    def _defer(self, cases: Sequence[Case], note: str | None, at: datetime) -> int:
        if cases:
            self.assignments.defer(cases[0].kind, [case.case_id for case in cases], note, at)
        return len(cases)
