"""What each command does to its own record. That never depends on entities, so it is settled first, in order."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from typing import Any

from pydantic_core import from_json, to_json

from mdm.cleansing.timestamps import believed
from mdm.model.rows import text_of
from mdm.quality.live import Verdict
from mdm.quality.mapping import UNREAD_TIME_WARNING
from mdm.services.live.commands import Deactivate, Delete, Put, RecordChange
from mdm.services.live.errors import ConflictError, NotFoundError, RefusedError, RejectedError
from mdm.services.live.former import with_former
from mdm.services.live.outcomes import Result
from mdm.services.live.overtyping import typed_over
from mdm.services.live.plugins import consult
from mdm.services.live.reader import Name
from mdm.services.live.rules import Rules
from mdm.services.live.state import Change, Entity, Record, Version
from mdm.services.live.views import RecordStatus
from mdm.services.live.workspace import Workspace
from mdm.services.matching.live import PairScore
from mdm.store.live_rows import HoldRow

ID_TAKEN = "the system already has a record with that local id. Type another, or edit that record instead"

Times = tuple[datetime | None, datetime]
"""By the source's clock, and by the hub's."""
Sent = Verdict | RefusedError | None
"""A command's values as a record, if it has any."""

_HELD_ALREADY = "This edit looks like another person or thing, and the record has a held update. Decide that first."


@dataclass(slots=True, eq=False)
class Step:
    """One record's change, on its way through the index."""

    result: Result
    record: Record | None = None
    before: Version | None = None
    after: Version | None = None
    """None if the record stays as it is."""
    confirmed_at: datetime | None = None
    change: Change | None = None
    refusal: RefusedError | None = None
    sent: Version | None = None
    """`after` without its former details, where it has any. They must not make a stranger look like the record."""
    warnings: list[str] = field(default_factory=list)
    rematch: bool = True
    released: bool = False
    """It is freed from its judgements."""
    stranger: bool = False
    """It now describes another entity, and has no claim on its old EUID."""
    whole_entity: bool = False
    """Every assumed match of its entity is in question, and not only its own."""
    neighbours: Sequence[tuple[Record, Version]] = ()
    """The records that shared a key with it when its turn came."""
    links: dict[Record, PairScore] = field(default_factory=dict)
    """Those of them that are alike enough to matter."""
    entity: Entity | None = None
    doubted: dict[Entity, None] = field(default_factory=dict)
    """The potential duplicates of that entity which it raised."""


def admit(space: Workspace, commands: Sequence[RecordChange]) -> list[Step]:
    """A step for each command, up to the first whose record has just had an update held."""
    names = [(command.system, text_of(command.local_id) or "") for command in commands]
    forebears = {(put.system, put.inherits) for put in commands if isinstance(put, Put) and put.inherits}
    records = space.named({*names, *forebears})
    latest = {name: (record.version, record.confirmed_at) for name, record in records.items()}
    steps = []
    for command, name, sent in zip(commands, names, _mapped(space.rules, commands), strict=True):
        try:
            before, confirmed_at = latest.get(name, (None, None))
            step = _plan(space.rules, command, sent, before, confirmed_at, _kept(command, name, latest))
        except RefusedError as error:
            step = Step("refused", refusal=error)
        if command.updated_at and not believed(command.updated_at):
            step.warnings.append(UNREAD_TIME_WARNING)
        if version := (step.after or (step.confirmed_at and step.before)):
            latest[name] = version, step.confirmed_at
        steps.append(step)

    holds = defaultdict(list)
    for hold in space.holds(records.values()):
        holds[hold.record_id].append(hold)
    suspects, waiting = _suspects(space.rules, steps), set[Name]()
    for number, (command, name, step) in enumerate(zip(commands, names, steps, strict=True)):
        if name in waiting:  # Its plan assumed that the record's earlier update was applied, and not held.
            return steps[:number]
        if step.refusal:
            continue
        if step.after and not step.before:
            records[name] = space.new_record(step.after)
        step.record = records[name]
        by_steward = isinstance(command, Put) and command.by_steward
        open_holds = [hold for hold in holds[step.record.record_id] if hold.ended_by is None]
        if step in suspects and step.before and step.before.status != "deleted":
            if by_steward and open_holds:
                step.record, step.after, step.refusal = None, None, ConflictError(_HELD_ALREADY)
            else:
                _hold(space, command, step, suspects[step], holds[step.record.record_id])
            waiting.add(name)
            continue
        if step in suspects:  # A deleted record's local id has been given to another person or thing.
            step.released = step.stranger = True
        moot = [hold for hold in open_holds if not by_steward and _overtakes(step, hold)]
        if step.after or moot:
            step.change = space.begin(command, command.kind)
            for hold in moot:
                space.end(hold, step.change, "moot")
    return steps


def _mapped(rules: Rules, commands: Sequence[RecordChange]) -> list[Sent]:
    def mapped(put: Put) -> Sent:
        try:
            return rules.layouts.mapped(put.values, put.system, put.local_id, put.layout, put.source)
        except RefusedError as error:
            return error

    sent = [mapped(command) if isinstance(command, Put) else None for command in commands]
    rules.empty_erased_names(each.record for each in sent if isinstance(each, Verdict))
    whole = (each for put, each in zip(commands, sent, strict=True) if isinstance(put, Put) and not put.keeps)
    rules.layouts.checks.clear([each for each in whole if isinstance(each, Verdict) and not each.judged])
    return sent


def _kept(command: RecordChange, name: Name, latest: Mapping[Name, tuple[Version, object]]) -> dict[str, Any]:
    """The stored values that a partial update leaves as they are."""
    if isinstance(command, Put) and command.keeps:
        for source in (name, (command.system, command.inherits or "")):
            if source in latest and (version := latest[source][0]).status != "deleted":
                return {field: version.row[field] for field in command.keeps if version.row.get(field)}
    return {}


def _plan(
    rules: Rules,
    command: RecordChange,
    sent: Sent,
    before: Version | None,
    confirmed_at: datetime | None,
    kept: dict[str, Any],
) -> Step:
    if isinstance(sent, RefusedError):
        raise sent
    received_at = _utc(command.received_at) or datetime.now(UTC)
    stored = (believed(before.updated_at), confirmed_at or before.received_at) if before else None
    if isinstance(command, Put):
        assert sent is not None
        # The rules judge the whole record, but must not transform a stored value a second time.
        sent.record |= deepcopy(kept)
        rules.layouts.checks.judge(sent).record.update(kept)
        return _plan_put(rules, command, sent, before, stored, received_at)
    rules.layouts.check_system(command.system)
    if before is None or stored is None:
        raise NotFoundError(f"The system {command.system} has no record with that local id.")
    consult(rules, command, before.row)
    status: RecordStatus
    result: Result
    if isinstance(command, Delete):
        status, result = "deleted", "deleted"
    elif before.status in ("deleted", "merged"):
        raise ConflictError(f"The record has been {before.status}.")
    else:
        status, result = ("inactive", "deactivated") if isinstance(command, Deactivate) else ("active", "reactivated")
    updated_at = believed(_utc(command.updated_at))
    if _is_older((updated_at, received_at), stored):
        return Step("outdated", before=before)
    if status == before.status:
        return Step("unchanged", before=before, confirmed_at=max(received_at, stored[1]))
    updated_at = updated_at or stored[0]
    if isinstance(command, Delete) and command.inferred and updated_at:
        updated_at -= timedelta(microseconds=1)  # So that the version which went missing is newer.
    after = replace(before, status=status, updated_at=updated_at, survivor_id=None)
    return Step(result, before=before, after=after, confirmed_at=max(received_at, stored[1]))


def _plan_put(
    rules: Rules, put: Put, verdict: Verdict, before: Version | None, stored: Times | None, received_at: datetime
) -> Step:
    if put.by_steward and not any(map(verdict.record.get, rules.names)):
        raise RejectedError("the record is empty. Fill in at least one field")
    if verdict.reasons:
        raise RejectedError(*verdict.reasons)
    present = before.row if before and before.status != "deleted" else None
    values = consult(rules, put, present, rules.values(verdict.record)) or {}
    if not put.by_steward:  # A steward's edit corrects a value, and may take a former one out.
        values = with_former(rules, present, values)
    updated_at = believed(_utc(verdict.record["updated_at"] or put.updated_at))
    after = Version(
        put.system, verdict.record["local_id"], "active", updated_at, received_at, None, 0, to_json(values).decode()
    )
    step = Step("created", before=before, after=after, warnings=[*verdict.blanked, *verdict.warnings])
    if before is None or stored is None:
        return step
    if (former := rules.model.spec.former) and values.get(former) and not put.by_steward:
        step.sent = replace(after, data=to_json(values | {former: []}).decode())
    differing = [name for name in rules.names if (values[name] or None) != (before.row.get(name) or None)]
    if put.only_new and present is not None and differing:
        raise ConflictError(ID_TAKEN)
    # The very version that was deleted is older than its deletion, whenever it comes again.
    resent = present is None and not differing and updated_at is not None and updated_at == before.updated_at
    if resent or _is_older((updated_at, received_at), stored):
        return Step("outdated", before=before)
    after.updated_at = (step.sent or after).updated_at = updated_at or stored[0]
    if present is not None:
        if not differing and after.updated_at == before.updated_at:
            return Step("unchanged", before=before, confirmed_at=max(received_at, stored[1]), warnings=step.warnings)
        step.result, after.status, after.survivor_id = "updated", before.status, before.survivor_id
    step.released = any(
        _plain(values[name]) != _plain(before.row.get(name))
        for name in differing
        if name in rules.stewardship.decision_key
    )
    step.rematch = step.released or present is None or not rules.evidential.isdisjoint(differing)
    return step


def _suspects(rules: Rules, steps: Sequence[Step]) -> dict[Step, float]:
    pairs = {
        step: (step.before, step.sent or step.after)
        for step in steps
        if step.before and step.after and step.rematch and step.before.data != step.after.data
        if rules.stewardship.hold_overtyped or step.before.status == "deleted"
    }
    weights = typed_over(rules, list(pairs.values()))
    return {step: weight for step, weight in zip(pairs, weights, strict=True) if weight is not None}


def _hold(space: Workspace, command: RecordChange, step: Step, weight: float, holds: list[HoldRow]) -> None:
    sent, step.after, step.result = step.sent or step.after, None, "held"
    assert sent is not None
    assert step.record is not None
    values = from_json(sent.data)
    open_hold = next((hold for hold in holds if hold.status == "open"), None)
    if open_hold and from_json(open_hold.data) == values:
        return
    if open_hold and _is_older(_times(sent), _times(open_hold)):
        step.result = "outdated"
        return
    if any(hold.status == "discard" and from_json(hold.data) == values for hold in holds):
        step.result = "unchanged"
        if open_hold:
            step.change = space.begin(command, command.kind)
            space.end(open_hold, step.change, "moot")
        return
    step.change = space.begin(command, command.kind)
    if open_hold:
        space.end(open_hold, step.change, "moot")
    held = HoldRow(
        hold_id=space.number(HoldRow), record_id=step.record.record_id, transaction_id=step.change.transaction_id,
        model_id=space.rules.model.model_id, weight=weight,
        updated_at=sent.updated_at, received_at=sent.received_at, data=sent.data,
    )  # fmt: skip
    space.add(held)


def _overtakes(step: Step, hold: HoldRow) -> bool:
    """Whether the source has since said something else."""
    if step.result == "unchanged" and step.before and step.before.active and step.confirmed_at:
        return not _is_older((step.before.updated_at, step.confirmed_at), _times(hold))
    if step.result == "updated" and step.after:
        return not _is_older(_times(step.after), _times(hold))
    return step.result == "deleted"


def _times(sent: Version | HoldRow) -> Times:
    return sent.updated_at, sent.received_at


def _is_older(sent: Times, stored: Times) -> bool:
    if sent[0] and stored[0] and sent[0] != stored[0]:
        return sent[0] < stored[0]
    return sent[1] < stored[1]


def _utc(time: datetime | None) -> datetime | None:
    if time and not 1 < time.year < 9999:
        # A placeholder such as 0001-01-01, whose conversion to UTC would overflow.
        return time.replace(year=min(max(time.year, 2), 9998), tzinfo=UTC)
    return time and time.astimezone(UTC)


def _plain(value: Any) -> str:
    return " ".join(str(value or "").casefold().split())
