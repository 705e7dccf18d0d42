"""What can be asked of the index. Each command is one transaction, and survives a round trip through JSON."""

from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, get_args

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field, TypeAdapter

MOST_UNDONE = 1000


class RecordId(BaseModel, frozen=True, extra="forbid"):
    system: str
    local_id: str


class BaseCommand(BaseModel, frozen=True, extra="forbid", defer_build=True):
    entity_type: str
    actor: str
    reason: str | None = None
    """Why, or a steward's note."""
    seen: Mapping[str, int] = Field(default_factory=dict)
    """The `version` of each EUID as the sender saw it. The command is refused if one has changed since."""


class RecordCommand(BaseCommand, frozen=True):
    system: str
    local_id: str
    updated_at: AwareDatetime | None = None
    """When the change was made, by the source's clock. A mapped column takes its place."""
    received_at: AwareDatetime | None = None
    """When the hub first had it: on entering a queue, or at the start of an extract. By default, now."""


class Put(RecordCommand, frozen=True):
    """Adds a record, or replaces all of its values."""

    kind: Literal["put"] = "put"
    values: Mapping[str, Any]
    layout: Literal["source", "fields", "cleansed"] = "source"
    """The system's own columns; the entity type's fields and child lists; or those, already cleansed."""
    source: str | None = None
    """Whose mapping to use. By default, that of the system's sources which knows most of the columns."""
    only_new: bool = False
    """It is refused if the local id is that of a record with other values."""
    by_steward: bool = False
    """It is a correction and not the source's word, so the record's held update goes on waiting."""
    keeps: list[str] = Field(default_factory=list)
    """The fields and child lists that the sender left unsaid. They keep their stored values."""
    inherits: str | None = None
    """If the record is new, the local id of the one whose values `keeps` takes."""


class Delete(RecordCommand, frozen=True):
    """Takes the record out of its entity. Sending the deleted version again does not bring it back."""

    kind: Literal["delete"] = "delete"
    inferred: bool = False
    """The record was only missing from a snapshot, so the same version may bring it back."""


class Deactivate(RecordCommand, frozen=True):
    kind: Literal["deactivate"] = "deactivate"


class Reactivate(RecordCommand, frozen=True):
    kind: Literal["reactivate"] = "reactivate"


class Merge(BaseCommand, frozen=True):
    """Judges two entities to be one. The older EUID survives. It overrides conflicts and duplicate-free systems. The
    survivor inherits the locks on the groups that it has not locked itself."""

    kind: Literal["merge"] = "merge"
    euid: str
    other: str


class Unmerge(BaseCommand, frozen=True):
    """Gives a retired EUID its records back, whoever merged it, and judges them different from the rest. It gets its
    locks back too. Later records go with the side that they are linked to."""

    kind: Literal["unmerge"] = "unmerge"
    euid: str


class Split(BaseCommand, frozen=True):
    """Makes some of an entity's records an entity of their own, and judges them different from those that stay. Those
    keep the EUID and the locks. If it parts an earlier merge, each side has its old EUID and locks back."""

    kind: Literal["split"] = "split"
    euid: str
    records: list[RecordId] = Field(min_length=1)


class MergeRecords(BaseCommand, frozen=True):
    """Retires the record `local_id` in favour of `survivor`, of the same system, and merges their entities. The retired
    local id still leads to the entity."""

    kind: Literal["merge_records"] = "merge_records"
    system: str
    local_id: str
    survivor: str
    by_source: bool = False
    """It is the system's own word, which may be repeated or reversed, or name a survivor that has been retired."""


class LinkRecords(BaseCommand, frozen=True):
    """A source's word that two records are of one entity, which merges their entities."""

    kind: Literal["link_records"] = "link_records"
    record: RecordId
    other: RecordId


class UnlinkRecords(BaseCommand, frozen=True):
    """If the two are in one entity, `other` leaves it. They are judged different."""

    kind: Literal["unlink_records"] = "unlink_records"
    record: RecordId
    other: RecordId


class UnmergeRecord(BaseCommand, frozen=True):
    """Brings back a record that was merged into another."""

    kind: Literal["unmerge_record"] = "unmerge_record"
    system: str
    local_id: str


class DecisionOnRecords(BaseCommand, frozen=True):
    seen_records: Mapping[int, int] = Field(default_factory=dict)
    """Like `seen`, by record id. It serves a bulk decision, whose other cases may change the same entity."""


class MatchVerdict(DecisionOnRecords, frozen=True):
    match_id: int
    sampled: bool = False
    """The match was drawn at random and looked at by itself, so the verdict counts towards precision."""


class UndoMatch(MatchVerdict, frozen=True):
    """Splits an entity at one assumed match. The larger part keeps the EUID."""

    kind: Literal["undo_match"] = "undo_match"


class ConfirmMatch(MatchVerdict, frozen=True):
    """Judges the two records of an assumed match to be the same."""

    kind: Literal["confirm_match"] = "confirm_match"


class ConfirmEntity(BaseCommand, frozen=True):
    """Judges all of an entity's records to be the same."""

    kind: Literal["confirm_entity"] = "confirm_entity"
    euid: str


class DecideDuplicate(BaseCommand, frozen=True):
    """`same` merges. `different` is for good. `dismiss` is for now: a later change may raise the pair again."""

    kind: Literal["decide_duplicate"] = "decide_duplicate"
    duplicate_id: int
    decision: Literal["same", "different", "dismiss"]


class DecideHeld(DecisionOnRecords, frozen=True):
    """`same` applies the update and keeps the record in its entity. `different` applies it, frees the record from its
    EUID and judgements, and matches it afresh. `discard` drops it, now and whenever the same values come again."""

    kind: Literal["decide_held"] = "decide_held"
    hold_id: int
    decision: Literal["same", "different", "discard"]


class LockValue(BaseCommand, frozen=True):
    """Fixes one group of the golden record, to a record's values or to those given. A lock on a record's values ends
    when that record leaves the entity. With `keep`, a lock only gets a new reason."""

    kind: Literal["lock"] = "lock"
    euid: str
    group: str
    """A survivorship group, or any field of it."""
    record: RecordId | None = None
    values: Mapping[str, Any] | None = None
    keep: bool = False
    """In place of either: the lock stays as it is, and only the reason is new."""


class UnlockValue(BaseCommand, frozen=True):
    """Hands a group back to survivorship."""

    kind: Literal["unlock"] = "unlock"
    euid: str
    group: str


class DecideRelationship(BaseCommand, frozen=True):
    """On the link from `euid` to `other`, which may be of another entity type. `lock` keeps a link as it stands,
    whatever the sources send, and `release` withdraws all that stewards have said of it."""

    kind: Literal["decide_relationship"] = "decide_relationship"
    euid: str
    relation: str
    other: str
    decision: Literal["add", "end", "lock", "release"]
    starts: date | None = None
    ends: date | None = None
    """Its last day. For `end`, by default yesterday."""
    attributes: Mapping[str, Annotated[str, Field(max_length=1000)]] = Field(default_factory=dict)


class Undo(BaseCommand, frozen=True):
    """Takes back stewards' transactions as if they had not been made, if their entities are as they left them. It
    leaves no judgement. With `through`, it takes back up to 1,000 consecutive decisions, all or none. Given a `put`
    that merged entities, it unmerges them."""

    kind: Literal["undo"] = "undo"
    transaction_id: int
    through: int | None = None
    """The last transaction of a bulk decision that began with `transaction_id`. All are taken back, or none."""

    @property
    def span(self) -> range:
        return range(self.transaction_id, (self.through or self.transaction_id) + 1)


RecordChange = Put | Delete | Deactivate | Reactivate
Decision = (
    Merge | Unmerge | Split | MergeRecords | UnmergeRecord | UndoMatch | ConfirmMatch | DecideDuplicate | DecideHeld
    | ConfirmEntity | LockValue | UnlockValue | DecideRelationship | Undo | LinkRecords | UnlinkRecords
)  # fmt: skip
Command = Annotated[RecordChange | Decision, Field(discriminator="kind")]
COMMAND: TypeAdapter[Command] = TypeAdapter(Command, config=ConfigDict(defer_build=True))
DECISIONS = tuple(command.model_fields["kind"].default for command in get_args(Decision))
"""Their kinds."""
RECORD_CHANGES = tuple(command.model_fields["kind"].default for command in get_args(RecordChange))
_HUBS_KINDS = ("load", "model", "reject", "restore", "erase", "apply", "rollback", "backout", "rematch", "upgrade")


def is_typed(kind: str | None, actor: str) -> bool:
    """Whether a transaction's reason is a person's or a program's words. A sync's and a load's are the hub's."""
    return kind not in _HUBS_KINDS and not actor.startswith("sync:")
