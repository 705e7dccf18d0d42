"""Where in the database an entity's data lies. Every table is named here, with what an erasure does to it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from mdm.admin.erasure import finding, rewriting, waiting_mentions
from mdm.admin.erasure.frequencies import uncount
from mdm.admin.erasure.likeness import ERASED
from mdm.admin.erasure.subject import Subject
from mdm.store import subject_rows
from mdm.store.database import Connection, Table
from mdm.store.rejects import delete_rejects_where

Step = Callable[[Subject, Connection, Table], int]
"""Changes a table, and gives the number of rows that it changed."""
Finder = Callable[[Subject, Connection, Table], subject_rows.Condition]


@dataclass(frozen=True)
class SubjectRows:
    """The entity's own rows. They are in the export of all that is held on it."""

    find: Finder
    blank: Mapping[str, Any] | None = None
    """The columns to overwrite. None deletes the rows, and an empty mapping leaves them, as they are only numbers."""

    def __call__(self, subject: Subject, connection: Connection, table: Table) -> int:
        if self.blank == {}:
            return 0
        return subject_rows.blank_rows(connection, table, self.find(subject, connection, table), self.blank)


class _RejectedRows(SubjectRows):
    def __call__(self, subject: Subject, connection: Connection, table: Table) -> int:
        return delete_rejects_where(connection, self.find(subject, connection, table))


def _of_records(*columns: str) -> Finder:
    return lambda subject, _, table: subject_rows.any_of(table, columns, subject.record_ids)


def _of_entities(*columns: str) -> Finder:
    return lambda subject, _, table: subject_rows.any_of(table, columns, subject.entity_ids)


_EMPTY: dict[str, Any] = {"data": {}}
_WRITES: list[Step] = [SubjectRows(finding.commands), rewriting.redact_commands, waiting_mentions.in_commands]

PLACES: dict[str, list[Step]] = {
    "mdm_rejects": [_RejectedRows(finding.rejects), waiting_mentions.in_rejects],
    "mdm_dead_letters": [*_WRITES, rewriting.redacting("problem")],
    "mdm_queue": _WRITES,
    "mdm_proposals": [SubjectRows(finding.proposals), rewriting.redact_commands],
    "mdm_review_cases": [SubjectRows(subject_rows.cases), rewriting.redacting("note")],
    "mdm_recent_decisions": [rewriting.redacting("outcome")],
    "mdm_held_updates": [SubjectRows(finding.held_updates, _EMPTY)],
    "mdm_transactions": [
        SubjectRows(subject_rows.transactions, {}),
        SubjectRows(finding.reasons, {"reason": ERASED}),
        rewriting.redact_reasons,
    ],
    "mdm_golden_records": [SubjectRows(_of_entities("entity_id"))],
    "mdm_golden_versions": [SubjectRows(_of_entities("entity_id"), _EMPTY | {"origins": {}}), rewriting.others_golden],
    "mdm_locks": [SubjectRows(subject_rows.locks, _EMPTY)],
    "mdm_child_rows": [SubjectRows(_of_records("record_id"))],
    "mdm_references": [SubjectRows(subject_rows.versions)],
    "mdm_record_identifiers": [SubjectRows(subject_rows.versions)],
    "mdm_relationship_decisions": [
        SubjectRows(subject_rows.relationship_decisions, {"starts": None, "ends": None, "attributes": None})
    ],
    "mdm_related_records": [SubjectRows(_of_records("record_id"), {})],
    "mdm_follower_marks": [subject_rows.outdate_links],  # First, to wait for a follower that is writing.
    "mdm_golden_links": [SubjectRows(subject_rows.golden_links, {"starts": None, "ends": None, "attributes": None})],
    "mdm_ancestors": [SubjectRows(_of_entities("entity_id"), {})],
    "mdm_record_keys": [rewriting.other_models_keys],
    "mdm_models": [uncount],
    "mdm_source_digests": [rewriting.source_digests],
    "mdm_record_versions": [SubjectRows(subject_rows.versions, _EMPTY)],
    "mdm_records": [SubjectRows(_of_records("record_id"), {}), subject_rows.blank_records],
    "mdm_audit": [SubjectRows(subject_rows.audit_details, {"detail": None})],
    "mdm_ledger": [],  # A legal hold's reason is blanked in the folder's ledger, which this table follows.
    "mdm_entities": [SubjectRows(_of_entities("entity_id"), {})],
    "mdm_events": [SubjectRows(subject_rows.events, {})],
    "mdm_assumed_matches": [SubjectRows(_of_records("record_id", "partner_id"), {})],
    "mdm_potential_duplicates": [SubjectRows(subject_rows.duplicates, {})],
    "mdm_suspects": [SubjectRows(_of_entities("entity_id"))],
    "mdm_group_members": [SubjectRows(_of_entities("entity_id"))],
    "mdm_group_events": [SubjectRows(_of_entities("entity_id"), {"lasting_id": "", "kind": "erased"})],
    "mdm_judgements": [SubjectRows(subject_rows.judgements, {})],
    "mdm_judged_records": [SubjectRows(_of_records("record_id"), {})],
}  # fmt: skip
"""In order: a row is found while the values that lead to it are still there."""

IMPERSONAL = {
    # Numbers, EUIDs and counts.
    "mdm_counters", "mdm_loads", "mdm_match_reviews", "mdm_source_positions", "mdm_sync_runs", "mdm_queue_state",
    "mdm_replay_marks", "mdm_audit_subjects", "mdm_history_marks", "mdm_tallies", "mdm_censuses", "mdm_raised_alerts",
    "mdm_erasures", "mdm_rewinds", "mdm_rule_changes", "mdm_subscriptions", "mdm_deliveries", "mdm_sent",
    "mdm_couriers", "mdm_suspect_marks", "mdm_cleared_rejects", "mdm_inbound_messages", "mdm_notices",
    # The hub's own users and programs.
    "mdm_users", "mdm_sessions", "mdm_password_links", "mdm_sign_in_attempts", "mdm_tokens",
}  # fmt: skip
