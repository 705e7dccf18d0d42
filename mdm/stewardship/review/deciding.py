"""A steward's decisions: made at once, or proposed where the hub wants a second approver, and taken back."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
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
from mdm.stewardship.review.queued import ALREADY_QUEUED
from mdm.stewardship.review.versions import bases_of
from mdm.store.cases import Case

Verdict = Literal["same", "different", "dismiss", "later"]
"""To dismiss a potential duplicate is to close it for now, and to dismiss a held update is to discard it."""
MOST_AT_ONCE = commands.MOST_UNDONE
_CHANGED = "Its records have changed since it was shown. Look at it again."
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
    left: list[tuple[Case, str]] = field(default_factory=list)
    """The cases among the refused, each with why."""

    def refuse(self, refusal: RefusedError | Outcome, case: Case | None) -> None:
        self.refused.append(refusal if isinstance(refusal, Outcome) else Outcome.refused(refusal))
        if case:
            self.left.append((case, "; ".join(refusal.reasons)))

    @property
    def token(self) -> str | None:
        """All that `undo` needs. One commit took the decisions, so their transactions are consecutive."""
        numbers = [outcome.transaction_id for outcome in self.done if outcome.transaction_id]
        if self.queued or not (numbers or self.proposed or self.deferred):
            return None
        return f"{(self.at - _EPOCH) // _MICROSECOND}-{min(numbers, default=1)}-{max(numbers, default=0)}"

    def or_raise(self) -> "Decided":
        """Raises a refusal if it is all that came of them."""
        if len(self.refused) == 1 and not (self.done or self.proposed or self.deferred or self.queued):
            self.refused[0].or_raise()
        return self


class EntityWriter(Protocol):
    """Writes to one entity type in one caller's name, through the queue."""

    entity_type: str
    caller: Caller

    def batch(self, changes: Iterable[Mapping[str, Any]]) -> list[Answer]: ...


class Decisions:
    def __init__(self, live: LiveIndex, index: EntityWriter, former_stewards: Collection[str] = ()) -> None:
        self._index, self._live, entity_type, caller = index, live, index.entity_type, index.caller
        self._type, self._caller, self._database = entity_type, caller, self._live.database
        self.assignments = Assignments(live, entity_type, caller.name, former_stewards)
        self.need_approval = needs_approval(live.hub.config.entity_types[entity_type].stewardship)

    def make(self, command: Command) -> Decided:
        """A merge, a split or the like, outside the queue."""
        return self._make([(command, None)], Decided()).or_raise()

    def decide(
        self,
        case: Case,
        verdict: Verdict,
        note: str | None,
        seen: Mapping[str, int] | None = None,
        leaving: Sequence[commands.RecordId] = (),
    ) -> Decided:
        """`leaving` are the records to split off a suspect."""
        if refusal := self._refusal(case):
            raise refusal
        if verdict == "later":
            return self._defer([case], note, Decided())
        guard = {"seen": seen or {}} | ({"sampled": True} if case.sampled else {})
        return self._make([(self._command(case, verdict, note, guard, leaving), case)], Decided()).or_raise()

    def decide_in_bulk(
        self, cases: Sequence[Case], verdict: Verdict, note: str | None, as_of: int | None = None
    ) -> Decided:
        """A case that is settled, is another steward's or has changed is refused, and the rest go on.

        `as_of` is the index's last transaction when the steward was shown the cases."""
        with self._database.reading() as connection:
            bases = bases_of(connection, cases)
        receipt, mine = Decided(), []
        for case in cases:
            is_stale = as_of is not None and verdict != "later" and bases[case.case_id].changed_by > as_of
            if refusal := self._refusal(case) or (StaleError(_CHANGED) if is_stale else None):
                receipt.refuse(refusal, case)
            else:
                mine.append(case)
        if verdict == "later":
            return self._defer(mine, note, receipt).or_raise()
        made = [(self._command(case, verdict, note, bases[case.case_id].guard), case) for case in mine]
        return self._make(made, receipt).or_raise()

    def approve(self, ids: Sequence[int], note: str | None) -> Decided:
        """The history names the approver as the actor, and the proposer in the reason."""
        self._caller.require(Permission.APPROVE)
        receipt, approved = Decided(), []
        with self._database.reading() as connection:
            waiting = proposals.find_proposals(connection, self._type, ids)
            cases = self.assignments.cases(connection)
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
        if case.is_queued:
            return ConflictError(ALREADY_QUEUED)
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
        guard: Mapping[str, Any],
        leaving: Sequence[commands.RecordId] = (),
    ) -> Command:
        about = self._about(note) | dict(guard)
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

    def _make(self, decisions: Sequence[tuple[Command, Case | None]], receipt: Decided) -> Decided:
        if not self.need_approval:
            self._apply(decisions, receipt)
            return receipt
        with self._database.writing() as connection:
            for command, case in decisions:
                if proposals.propose(connection, command, case, receipt.at):
                    receipt.proposed += 1
                else:
                    receipt.refuse(ConflictError("The case already waits for an approval."), case)
        return receipt

    def _apply(self, decisions: Sequence[tuple[Command, Case | None]], receipt: Decided) -> list[bool]:
        answers = self._index.batch([command.model_dump() for command, _ in decisions]) if decisions else []
        for (_, case), answer in zip(decisions, answers, strict=True):
            if not isinstance(answer, Outcome):
                receipt.queued += 1
            elif answer.refusal:
                receipt.refuse(answer, case)
            else:
                receipt.done.append(answer)
        return [not (isinstance(answer, Outcome) and answer.refusal) for answer in answers]

    def _defer(self, cases: Sequence[Case], note: str | None, receipt: Decided) -> Decided:
        if cases:
            self.assignments.defer(cases[0].kind, [case.case_id for case in cases], note, receipt.at)
        receipt.deferred = len(cases)
        return receipt
