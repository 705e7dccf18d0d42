"""The permission that each operation of the HTTP API needs. A route that is not listed cannot be added."""

from collections.abc import Mapping

from mdm.model.access import Permission

FOR_PARTNERS = ("list_views", "download_view", "page_view", "get_view_entity", "search_view", "search_view_text")
"""A partner's token has no permission. It opens these, for its own view."""

_OPERATIONS: Mapping[Permission | None, tuple[str, ...]] = {
    None: ("check_health", "fhir_capabilities"),
    Permission.MONITOR: ("get_openapi", "get_metrics", "get_status", "get_queue", "get_ticket", "list_subscribers"),
    Permission.READ: (
        "get_record", "get_entity", "match", "get_keys", "look_up", "search", "search_text",
        "standardize_record", "score_records",
        "list_events", "list_history", "get_transaction",
        "list_assumed_matches", "list_judgements", "compare_entities", "preview_merge",
        *FOR_PARTNERS, "list_queries", "run_query", "post_query",
        "fhir_read", "fhir_read_version", "fhir_search", "fhir_search_by_form", "fhir_match",
        "fhir_pix", "fhir_pix_by_body",
    ),
    Permission.WRITE: (
        "put_record", "delete_record", "deactivate_record", "reactivate_record", "write_batch",
        "fhir_create", "fhir_update", "fhir_update_where",
    ),
    Permission.STEWARD: (
        "merge_entities", "unmerge_entity", "split_entity", "merge_records", "unmerge_record",
        "lock_value", "unlock_value", "undo_match", "confirm_match", "undo_transaction",
        "list_potential_duplicates", "decide_duplicate", "list_held_updates", "decide_held_update",
        "list_dead_letters", "resend_dead_letter", "discard_dead_letter", "list_sent_messages",
    ),
    Permission.OPERATE: ("hold_queue", "replay_queue", "snapshot_subscriber", "rewind_subscriber", "retry_subscriber"),
    Permission.ERASE: (
        "erase_entity", "export_entity", "list_erasures", "get_erasure", "lift_erasure",
        "place_legal_hold", "list_legal_holds", "release_legal_hold",
    ),
}  # fmt: skip

NEEDED = {operation: permission for permission, operations in _OPERATIONS.items() for operation in operations}
"""By the name of the route's function, which is also its OpenAPI `operationId`. None is public."""

TWO_PERSON = frozenset({
    "merge_entities", "unmerge_entity", "split_entity", "merge_records", "unmerge_record",
    "undo_match", "confirm_match", "undo_transaction", "decide_duplicate", "decide_held_update",
})  # fmt: skip
"""Refused where the entity type has `second_approver`, which a token cannot give."""
