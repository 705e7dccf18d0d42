"""What readers get. Values are as they came, and not masked."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel

from mdm.match.explanation import Explanation
from mdm.services.live.commands import RecordId

RecordStatus = Literal["active", "inactive", "deleted", "merged"]
EventKind = Literal[
    "linked",  # The record is now in `euid`. A load writes one for each record, and no `created`.
    "unlinked",  # The record left the cross-reference.
    "created",  # The entity began, or a deleted record came back to it.
    "updated",  # The entity's records or locks changed.
    "merged",  # `euid` now leads to `other_euid`.
    "split",  # `euid` was parted from `other_euid`, and no longer leads to it.
    "retired",  # The entity's last record was deleted.
    "changed",  # The record's values or status changed.
    "held",  # An update of the record waits for a steward.
    "review_opened",  # A potential duplicate of `euid` and `other_euid`, or a record's held update, awaits review.
    "review_closed",  # That review has ended.
    "erased",  # The entity was erased. Drop all that you hold under `euid`.
    "rewound",  # The index went back, as to a backup. The events after `rewound_to` are void.
]


class RecordView(BaseModel, defer_build=True):
    system: str
    local_id: str
    euid: str | None
    """None once deleted. An inactive record keeps the EUID that it had."""
    status: RecordStatus
    values: dict[str, Any]
    updated_at: datetime | None
    received_at: datetime
    transaction_id: int
    merged_into: str | None = None
    """The local id of the record that took its place."""


class Origin(BaseModel, defer_build=True):
    rule: str
    records: list[RecordId]
    """Empty for a value that a steward typed."""


class EntityView(BaseModel, defer_build=True):
    euid: str
    version: int
    """The last transaction that changed it. Send it back in a command's `seen`."""
    status: Literal["active", "inactive"] = "active"
    """Inactive, with no golden values, while all of its records are."""
    golden: dict[str, Any]
    origins: dict[str, Origin]
    records: list[RecordView]


class Candidate(BaseModel, defer_build=True):
    euid: str
    probability: float
    weight: float
    verdict: Literal["match", "review", "no_match"]
    """What adding the record would do about this entity."""
    explanation: Explanation


class AssumedMatch(BaseModel, defer_build=True):
    match_id: int
    record: RecordId
    partner: RecordId
    weight: float | None
    probability: float | None
    rule: str | None
    model_id: int
    transaction_id: int
    active: bool
    explanation: Explanation | None
    """By the model that made it."""


class Judgement(BaseModel, defer_build=True):
    judgement_id: int
    same: bool
    sides: list[list[RecordId]]
    transaction_id: int


class PotentialDuplicate(BaseModel, defer_build=True):
    duplicate_id: int
    euid_a: str
    euid_b: str
    weight: float | None
    probability: float | None
    reason: str | None
    model_id: int
    transaction_id: int
    status: str
    """`open`; a steward's `same`, `different` or `dismiss`; or `moot`."""


class HeldUpdate(BaseModel, defer_build=True):
    hold_id: int
    record: RecordView
    values: dict[str, Any]
    """What the source sent."""
    weight: float
    transaction_id: int
    status: str
    """`open`; a steward's `same`, `different` or `discard`; or `moot`."""


class Event(BaseModel, defer_build=True):
    """`linked` sets a record's EUID and `unlinked` removes it: those two alone rebuild the cross-reference."""

    event_id: int
    transaction_id: int
    committed_at: datetime
    entity_type: str
    kind: EventKind
    euid: str | None
    other_euid: str | None = None
    """The survivor of a merge, the entity that a split came from, or the other side of a review."""
    system: str | None = None
    local_id: str | None = None
    rewound_to: int | None = None
    """Of `rewound`: the last event that still holds. Those between it and this one are void."""


class Transaction(BaseModel, defer_build=True):
    transaction_id: int
    kind: str
    """`load`, `model` or a command's kind."""
    actor: str
    reason: str | None
    committed_at: datetime
    decision: str | None = None
    """Of `decide_duplicate` and `decide_held`: what the steward chose."""


class TransactionDetail(Transaction):
    before: list[EntityView]
    after: list[EntityView]
    records_before: list[RecordView]
    records_after: list[RecordView]
    """The records whose values or status it wrote."""
    events: list[Event]
    matches: list[AssumedMatch]
    potential_duplicates: list[PotentialDuplicate]
