"""The index's terms in a steward's words."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

from mdm.model.entity_type import EntityType
from mdm.services.access.masks import Mask
from mdm.services.live.outcomes import Outcome
from mdm.services.live.views import Transaction
from mdm.services.queue.admission import Answer
from mdm.stewardship.review.deciding import Decided
from mdm.stewardship.review.differences import texts_of

KINDS = {
    "duplicate": "Potential duplicates",
    "assumed": "Assumed matches",
    "held": "Held updates",
    "suspect": "Suspect entities",
}

TRANSACTIONS = {
    "load": "Loaded", "put": "Record added or updated", "delete": "Record deleted",
    "deactivate": "Record deactivated", "reactivate": "Record reactivated",
    "merge": "Merged", "unmerge": "Unmerged", "split": "Split",
    "merge_records": "Records merged", "unmerge_record": "Record unmerged",
    "link_records": "Records linked", "unlink_records": "Records unlinked",
    "undo_match": "Assumed match undone", "confirm_match": "Assumed match confirmed",
    "confirm_entity": "Entity confirmed",
    "decide_duplicate": "Potential duplicate decided", "decide_held": "Held update decided",
    "lock": "Value locked", "unlock": "Value unlocked", "undo": "Decision undone",
    "decide_relationship": "Link decided", "erase": "Erased", "restore": "Backup restored",
    "apply": "Rules changed", "rollback": "Rule change rolled back", "backout": "Backed out",
    "rematch": "Matched again", "upgrade": "Upgraded",
}  # fmt: skip

_DECIDED = {
    ("decide_duplicate", "same"): "Potential duplicate: the same, and merged",
    ("decide_duplicate", "different"): "Potential duplicate: different, and kept apart",
    ("decide_duplicate", "dismiss"): "Potential duplicate: dismissed for now",
    ("decide_held", "same"): "Held update: the same, and applied",
    ("decide_held", "different"): "Held update: different, applied and matched afresh",
    ("decide_held", "discard"): "Held update: discarded",
}

EVENTS = {
    "linked": "Record joined", "unlinked": "Record left", "created": "Entity created",
    "updated": "Entity updated", "merged": "Merged into another", "split": "Split from another",
    "retired": "EUID retired", "changed": "Record changed", "held": "Update held",
    "review_opened": "Review opened", "review_closed": "Review closed", "erased": "Erased", "rewound": "Rewound",
}  # fmt: skip

RULES = {
    "only_value": "no record disagrees", "not_placeholder": "not a placeholder", "first_record": "a tie",
    "system_priority": "most trusted system", "most_recent": "most recent", "most_recent_at_source": "most recent",
    "most_frequent": "most frequent", "most_agreed": "most agreed on", "most_complete": "most complete",
    "valid": "the valid value", "union": "all values kept", "locked": "locked by a steward",
    "mixed_case": "in mixed case", "latest_start": "started last",
}  # fmt: skip
STATEMENTS = {
    "waiting": "Not arrived", "ambiguous": "Several fit", "overruled": "Overruled", "ended": "Ended",
    "future": "Not yet", "ending": "To end",
}  # fmt: skip

_WRITES = {
    "created": "Added, as a new entity.",
    "flagged": "Added as a new entity, and sent to review as a potential duplicate.",
    "matched": "Added. It matched an entity, and joined it.",
    "filtered": "Its source's filter leaves it out.",
    "merged": "Saved. It showed that two entities are one, and they were merged.",
    "updated": "Saved.",
    "unchanged": "Nothing needed changing.",
    "outdated": "Not applied: the index holds a newer version of the record.",
    "held": "The change looks like another entity typed over the record, so it is held for review.",
    "deleted": "Deleted.",
    "deactivated": "Deactivated.",
    "reactivated": "Reactivated.",
}
_QUEUED = "The queue is held, so this is stored and will be applied when the queue is replayed."
_NAME_PARTS = ("given_name", "middle_name", "family_name", "generation")
_PLACE = ("address", "house_number", "street", "city")
_DETAILS = ("birth_date", *_PLACE, "code", "string", "number", "phone", "email")
_LONGEST_TITLE = 90
_MOST_REASONS, _MOST_CASES = 2, 5


def title_of(spec: EntityType, values: Mapping[str, Any], mask: Mask) -> str:
    text = " ".join(_first(name, values, mask) for name in _title_fields(spec, values))
    return (text if len(text) <= _LONGEST_TITLE else f"{text[:_LONGEST_TITLE]}…") or "(no name)"


def details_of(spec: EntityType, values: Mapping[str, Any], mask: Mask) -> str:
    """A few values that tell namesakes apart."""
    skipped = _title_fields(spec, values)
    held = {name: field for name, field in spec.fields.items() if values.get(name) and name not in skipped}
    held = {name: field for name, field in held.items() if field.match or field.type != "code"}  # A flag says nothing.
    # One address, on one line: the main one, or else the first.
    groups = [lock.group for lock in held.values() if lock.type in _PLACE]
    group = None if None in groups else next(iter(groups), None)
    held = {name: lock for name, lock in held.items() if lock.type not in _PLACE or lock.group == group}
    texts = {
        kind: [_first(name, values, mask) for name, lock in held.items() if lock.type == kind] for kind in _DETAILS
    }
    if parts := texts.pop("house_number")[:1] + texts.pop("street")[:1]:
        texts["address"] = texts["address"] or [" ".join(parts)]
    return " · ".join([text for lock_text in texts.values() for text in lock_text][:3])


def _title_fields(spec: EntityType, values: Mapping[str, Any]) -> list[str]:
    # A field with an attribute of its own, such as a mother's name, names somebody else.
    held = [
        (field.type, name) for name, field in spec.fields.items() if texts_of(values.get(name)) and not field.attribute
    ]
    first = dict(reversed(held))
    if "given_name" in first or "family_name" in first:
        return [first[kind] for kind in _NAME_PARTS if kind in first]
    named = [first[kind] for kind in ("person_name", "business_name", "text", "string", "code") if kind in first]
    return named[:1]


def _first(name: str, values: Mapping[str, Any], mask: Mask) -> str:
    return next(iter(texts_of(mask.value(name, values[name]))), "")


def transaction_name(transaction: Transaction) -> str:
    kind = transaction.kind
    return _DECIDED.get((kind, transaction.decision or "")) or TRANSACTIONS.get(
        kind, kind.replace("_", " ").capitalize()
    )


def chance(probability: float | None) -> str:
    if probability is None:
        return "no score"
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def answer_of(answer: Answer) -> str:
    """What became of a record that was sent."""
    warnings = answer.warnings if isinstance(answer, Outcome) else []
    return written(answer.outcome) + (f" Note: {'; '.join(warnings)}." if warnings else "")


def written(outcome: str) -> str:
    return _QUEUED if outcome == "queued" else _WRITES.get(outcome, "Done.")


def tone_of(outcome: str) -> str | None:
    """A warning, where the index does not now hold what was sent."""
    return "warn" if outcome in ("outdated", "held", "queued", "filtered") else None


def outcome_of(receipt: Decided, words: str) -> str:
    """`words` is for the decisions that took effect."""
    parts = [words] if receipt.done or receipt.deferred or receipt.withdrawn else []
    if receipt.proposed:
        waits = "It waits" if receipt.proposed == 1 else f"{receipt.proposed:,} decisions wait"
        parts.append(f"Proposed. {waits} for a second approver.")
    if receipt.queued:
        parts.append(_QUEUED)
    if receipt.refused:
        parts += [f"{len(receipt.refused):,} left as {'it was' if len(receipt.refused) == 1 else 'they were'}."]
        parts += _refusals(receipt)
    return " ".join(parts)


def tone_of_decisions(receipt: Decided) -> str | None:
    return "warn" if receipt.refused or receipt.queued else "info" if receipt.proposed else None


def _refusals(receipt: Decided) -> list[str]:
    """The commonest reasons, each with the first of its cases."""
    reasons, said = Counter("; ".join(refusal.reasons) for refusal in receipt.refused), []
    for reason, _ in reasons.most_common(_MOST_REASONS):
        numbers = [str(case.case_id) for case, why in receipt.left if why == reason]
        more = f" and {len(numbers) - _MOST_CASES:,} more" * (len(numbers) > _MOST_CASES)
        said.append(
            f"Case{'s' * (len(numbers) > 1)} {', '.join(numbers[:_MOST_CASES])}{more}: {reason}" if numbers else reason
        )
    return said + ["Others had other reasons."] * (len(reasons) > _MOST_REASONS)
