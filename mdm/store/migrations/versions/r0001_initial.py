"""The first tables."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "mdm_audit",
        sa.Column("entry_id", ID, autoincrement=False, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("actor", NAME, nullable=False),
        sa.Column("via", NAME, nullable=False),
        sa.Column("action", NAME, nullable=False),
        sa.Column("entity_type", NAME, nullable=True),
        sa.Column("what", sa.Text(), nullable=True),
        sa.Column("detail", sa.Text(), nullable=True),
        sa.Column("detail_digest", NAME, nullable=True),
        sa.Column("seal", NAME, nullable=False),
        sa.PrimaryKeyConstraint("entry_id", name=op.f("mdm_audit_pk")),
    )
    op.create_index("mdm_audit_by_action", "mdm_audit", ["action", "at"])
    op.create_index("mdm_audit_by_actor", "mdm_audit", ["actor", "at"])
    op.create_index("mdm_audit_by_time", "mdm_audit", ["at"])
    op.create_table(
        "mdm_audit_subjects",
        sa.Column("entry_id", ID, autoincrement=False, nullable=False),
        sa.Column("euid", NAME, nullable=False),
        sa.PrimaryKeyConstraint("entry_id", "euid", name=op.f("mdm_audit_subjects_pk")),
        sqlite_with_rowid=False,
    )
    op.create_index("mdm_audit_subjects_by_euid", "mdm_audit_subjects", ["euid", "entry_id"])
    op.create_table(
        "mdm_censuses",
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("taken_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("last_transaction", ID, nullable=False),
        sa.Column("seconds", sa.Double(), nullable=False),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("day", name=op.f("mdm_censuses_pk")),
    )
    op.create_table(
        "mdm_counters",
        sa.Column("counters_id", ID, autoincrement=False, nullable=False),
        sa.Column("last_entity", ID, nullable=False),
        sa.Column("last_record", ID, nullable=False),
        sa.Column("last_transaction", ID, nullable=False),
        sa.Column("last_event", ID, nullable=False),
        sa.PrimaryKeyConstraint("counters_id", name=op.f("mdm_counters_pk")),
    )
    op.create_table(
        "mdm_couriers",
        sa.Column("courier", NAME, nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("messages", ID, nullable=False),
        sa.Column("succeeded_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("failures", ID, nullable=False),
        sa.Column("failing_since", sa.DateTime(timezone=True), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("retry_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("courier", name=op.f("mdm_couriers_pk")),
    )
    op.create_table(
        "mdm_dead_letters",
        sa.Column("ticket", ID, autoincrement=False, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("command", sa.JSON(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=False),
        sa.Column("failed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("ticket", name=op.f("mdm_dead_letters_pk")),
    )
    op.create_table(
        "mdm_deliveries",
        sa.Column("delivery_id", ID, autoincrement=False, nullable=False),
        sa.Column("subscriber", NAME, nullable=False),
        sa.Column("channel", NAME, nullable=False),
        sa.Column("view", NAME, nullable=True),
        sa.Column("fields", sa.JSON(), nullable=False),
        sa.Column("masked", sa.JSON(), nullable=False),
        sa.Column("tries", ID, nullable=False),
        sa.Column("sent_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("acknowledged_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("delivery_id", name=op.f("mdm_deliveries_pk")),
    )
    op.create_table(
        "mdm_entities",
        sa.Column("entity_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("euid", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("survivor_id", ID, nullable=True),
        sa.ForeignKeyConstraint(["survivor_id"], ["mdm_entities.entity_id"], name=op.f("mdm_entities_survivor_id_fk")),
        sa.PrimaryKeyConstraint("entity_id", name=op.f("mdm_entities_pk")),
    )
    op.create_index(
        "mdm_entities_by_survivor",
        "mdm_entities",
        ["survivor_id"],
        postgresql_where=sa.text("survivor_id IS NOT NULL"),
        sqlite_where=sa.text("survivor_id IS NOT NULL"),
    )
    op.create_index("mdm_entities_one_per_euid", "mdm_entities", ["euid"], unique=True)
    op.create_table(
        "mdm_erasures",
        sa.Column("erasure_id", NAME, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.PrimaryKeyConstraint("erasure_id", name=op.f("mdm_erasures_pk")),
    )
    op.create_table(
        "mdm_golden_versions",
        sa.Column("entity_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, autoincrement=False, nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("origins", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("entity_id", "transaction_id", name=op.f("mdm_golden_versions_pk")),
    )
    op.create_table(
        "mdm_history_marks",
        sa.Column("follower", NAME, nullable=False),
        sa.Column("last_transaction", ID, nullable=False),
        sa.PrimaryKeyConstraint("follower", name=op.f("mdm_history_marks_pk")),
    )
    op.create_table(
        "mdm_loads",
        sa.Column("image", NAME, nullable=False),
        sa.Column("inputs", NAME, nullable=False),
        sa.Column("committed_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("image", name=op.f("mdm_loads_pk")),
    )
    op.create_table(
        "mdm_match_reviews",
        sa.Column("match_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("correct", sa.Boolean(), nullable=False),
        sa.Column("sampled", sa.Boolean(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("reviewed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("transaction_id", ID, nullable=True),
        sa.PrimaryKeyConstraint("match_id", name=op.f("mdm_match_reviews_pk")),
    )
    op.create_table(
        "mdm_models",
        sa.Column("model_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("config", sa.JSON(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("key_set", ID, nullable=True),
        sa.PrimaryKeyConstraint("model_id", name=op.f("mdm_models_pk")),
    )
    op.create_table(
        "mdm_password_links",
        sa.Column("digest", NAME, nullable=False),
        sa.Column("name", NAME, nullable=True),
        sa.Column("expires_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("mdm_password_links_pk")),
    )
    op.create_table(
        "mdm_proposals",
        sa.Column("proposal_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("proposer", NAME, nullable=False),
        sa.Column("proposed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("command", sa.JSON(), nullable=False),
        sa.Column("kind", NAME, nullable=True),
        sa.Column("case_id", ID, nullable=True),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("proposal_id", name=op.f("mdm_proposals_pk")),
    )
    op.create_index("mdm_proposals_one_per_case", "mdm_proposals", ["kind", "case_id"], unique=True)
    op.create_table(
        "mdm_queue",
        sa.Column("ticket", ID, autoincrement=False, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("command", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("ticket", name=op.f("mdm_queue_pk")),
    )
    op.create_table(
        "mdm_queue_state",
        sa.Column("queue_id", NAME, nullable=False),
        sa.Column("held_by", NAME, nullable=True),
        sa.Column("last_cleared", ID, nullable=False),
        sa.Column("last_ticket", ID, nullable=False),
        sa.PrimaryKeyConstraint("queue_id", name=op.f("mdm_queue_state_pk")),
    )
    op.create_table(
        "mdm_raised_alerts",
        sa.Column("alert", NAME, nullable=False),
        sa.Column("raised_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("alert", name=op.f("mdm_raised_alerts_pk")),
    )
    op.create_table(
        "mdm_record_keys",
        sa.Column("key", sa.BigInteger(), autoincrement=False, nullable=False),
        sa.Column("record_id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("model_id", sa.SmallInteger(), autoincrement=False, nullable=False),
        sa.PrimaryKeyConstraint("key", "record_id", "model_id", name=op.f("mdm_record_keys_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "mdm_record_versions",
        sa.Column("record_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, autoincrement=False, nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("survivor_id", ID, nullable=True),
        sa.PrimaryKeyConstraint("record_id", "transaction_id", name=op.f("mdm_record_versions_pk")),
    )
    op.create_table(
        "mdm_replay_marks",
        sa.Column("queue_id", NAME, nullable=False),
        sa.Column("last_ticket", ID, nullable=False),
        sa.PrimaryKeyConstraint("queue_id", name=op.f("mdm_replay_marks_pk")),
    )
    op.create_table(
        "mdm_review_cases",
        sa.Column("kind", NAME, nullable=False),
        sa.Column("case_id", ID, autoincrement=False, nullable=False),
        sa.Column("assignee", NAME, nullable=True),
        sa.Column("holder", NAME, nullable=True),
        sa.Column("held_until", sa.DateTime(timezone=True), nullable=True),
        sa.Column("sampled", sa.Boolean(), nullable=True),
        sa.Column("deferrer", NAME, nullable=True),
        sa.Column("deferred_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("note", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("kind", "case_id", name=op.f("mdm_review_cases_pk")),
    )
    op.create_index("mdm_review_cases_by_holder", "mdm_review_cases", ["holder"])
    op.create_table(
        "mdm_rewinds",
        sa.Column("event_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("rewound_to", ID, nullable=False),
        sa.PrimaryKeyConstraint("event_id", name=op.f("mdm_rewinds_pk")),
    )
    op.create_table(
        "mdm_rule_changes",
        sa.Column("first_transaction", ID, autoincrement=False, nullable=False),
        sa.Column("last_transaction", ID, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("details", sa.JSON(), nullable=False),
        sa.Column("reviews", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("first_transaction", name=op.f("mdm_rule_changes_pk")),
    )
    op.create_table(
        "mdm_sent",
        sa.Column("entity_id", ID, autoincrement=False, nullable=False),
        sa.Column("delivery_id", ID, autoincrement=False, nullable=False),
        sa.Column("position", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("with_values", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("entity_id", "delivery_id", "position", name=op.f("mdm_sent_pk")),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "mdm_sessions",
        sa.Column("digest", NAME, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("seen_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("reveal", NAME, nullable=True),
        sa.PrimaryKeyConstraint("digest", name=op.f("mdm_sessions_pk")),
    )
    op.create_table(
        "mdm_sign_in_attempts",
        sa.Column("name", NAME, nullable=False),
        sa.Column("address", NAME, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
    )
    op.create_table(
        "mdm_source_digests",
        sa.Column("source", NAME, nullable=False),
        sa.Column("part", ID, autoincrement=False, nullable=False),
        sa.Column("digests", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("source", "part", name=op.f("mdm_source_digests_pk")),
    )
    op.create_table(
        "mdm_source_positions",
        sa.Column("source", NAME, nullable=False),
        sa.Column("position", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("source", name=op.f("mdm_source_positions_pk")),
    )
    op.create_table(
        "mdm_subscriptions",
        sa.Column("subscriber", NAME, nullable=False),
        sa.Column("feed", ID, nullable=False),
        sa.Column("last_event", ID, nullable=False),
        sa.Column("last_transaction", ID, nullable=False),
        sa.Column("committed_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("rewound", NAME, nullable=True),
        sa.Column("snapshot", NAME, nullable=True),
        sa.Column("snapshot_after", ID, nullable=True),
        sa.Column("scope", NAME, nullable=False),
        sa.Column("unanswered", ID, nullable=False),
        sa.PrimaryKeyConstraint("subscriber", name=op.f("mdm_subscriptions_pk")),
    )
    op.create_table(
        "mdm_sync_runs",
        sa.Column("run_id", ID, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("started_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("ended_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("taken_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("first_transaction", ID, nullable=True),
        sa.Column("last_transaction", ID, nullable=True),
        sa.Column("approves", ID, nullable=True),
        sa.Column("counts", sa.JSON(), nullable=False),
        sa.Column("notes", sa.JSON(), nullable=False),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("pending", sa.JSON(), nullable=True),
        sa.PrimaryKeyConstraint("run_id", name=op.f("mdm_sync_runs_pk")),
        sqlite_autoincrement=True,
    )
    op.create_index("mdm_sync_runs_by_start", "mdm_sync_runs", ["started_at"])
    op.create_table(
        "mdm_tallies",
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("measure", NAME, nullable=False),
        sa.Column("day", sa.Date(), nullable=False),
        sa.Column("subject", NAME, nullable=False),
        sa.Column("count", ID, nullable=False),
        sa.PrimaryKeyConstraint("entity_type", "measure", "day", "subject", name=op.f("mdm_tallies_pk")),
    )
    op.create_table(
        "mdm_tokens",
        sa.Column("digest", NAME, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("role", NAME, nullable=False),
        sa.Column("systems", sa.JSON(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("revoked_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("digest", name=op.f("mdm_tokens_pk")),
    )
    op.create_index("mdm_tokens_by_name", "mdm_tokens", ["name"])
    op.create_table(
        "mdm_transactions",
        sa.Column("transaction_id", ID, autoincrement=False, nullable=False),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("committed_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("first_event", ID, nullable=True),
        sa.Column("last_event", ID, nullable=True),
        sa.PrimaryKeyConstraint("transaction_id", name=op.f("mdm_transactions_pk")),
    )
    op.create_index("mdm_transactions_by_time", "mdm_transactions", ["committed_at"])
    op.create_index(
        "mdm_transactions_of_status",
        "mdm_transactions",
        ["transaction_id"],
        postgresql_where=sa.text("kind IN ('deactivate', 'reactivate', 'delete')"),
        sqlite_where=sa.text("kind IN ('deactivate', 'reactivate', 'delete')"),
    )
    op.create_table(
        "mdm_users",
        sa.Column("name", NAME, nullable=False),
        sa.Column("label", sa.Text(), nullable=False),
        sa.Column("roles", sa.JSON(), nullable=False),
        sa.Column("password", sa.Text(), nullable=True),
        sa.Column("subject", NAME, nullable=True),
        sa.Column("disabled", sa.Boolean(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("signed_in_at", sa.DateTime(timezone=True), nullable=True),
        sa.PrimaryKeyConstraint("name", name=op.f("mdm_users_pk")),
    )
    op.create_index("mdm_users_one_per_subject", "mdm_users", ["subject"], unique=True)
    op.create_table(
        "mdm_golden_records",
        sa.Column("entity_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("origins", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["entity_id"], ["mdm_entities.entity_id"], name=op.f("mdm_golden_records_entity_id_fk")
        ),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_golden_records_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("entity_id", name=op.f("mdm_golden_records_pk")),
    )
    op.create_table(
        "mdm_judgements",
        sa.Column("judgement_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("verdict", NAME, nullable=False),
        sa.Column("ended_by", ID, nullable=True),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_judgements_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("judgement_id", name=op.f("mdm_judgements_pk")),
    )
    op.create_table(
        "mdm_records",
        sa.Column("record_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_id", ID, nullable=True),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("system", NAME, nullable=False),
        sa.Column("local_id", NAME, nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("survivor_id", ID, nullable=True),
        sa.Column("confirmed_at", sa.DateTime(timezone=True), nullable=True),
        sa.ForeignKeyConstraint(["entity_id"], ["mdm_entities.entity_id"], name=op.f("mdm_records_entity_id_fk")),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_records_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("record_id", name=op.f("mdm_records_pk")),
    )
    op.create_index("mdm_records_by_entity", "mdm_records", ["entity_id"])
    op.create_index("mdm_records_by_system", "mdm_records", ["system"])
    op.create_index("mdm_records_one_per_local_id", "mdm_records", ["local_id", "system", "entity_type"], unique=True)
    op.create_table(
        "mdm_rejects",
        sa.Column("reject_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_rejects_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("reject_id", name=op.f("mdm_rejects_pk")),
    )
    op.create_table(
        "mdm_assumed_matches",
        sa.Column("match_id", ID, autoincrement=False, nullable=False),
        sa.Column("record_id", ID, nullable=False),
        sa.Column("partner_id", ID, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("weight", sa.Double(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.Column("rule", sa.Text(), nullable=True),
        sa.Column("status", NAME, nullable=False),
        sa.Column("ended_by", ID, nullable=True),
        sa.ForeignKeyConstraint(
            ["partner_id"], ["mdm_records.record_id"], name=op.f("mdm_assumed_matches_partner_id_fk")
        ),
        sa.ForeignKeyConstraint(
            ["record_id"], ["mdm_records.record_id"], name=op.f("mdm_assumed_matches_record_id_fk")
        ),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_assumed_matches_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("match_id", name=op.f("mdm_assumed_matches_pk")),
    )
    op.create_index("mdm_assumed_matches_by_partner", "mdm_assumed_matches", ["partner_id"])
    op.create_index("mdm_assumed_matches_by_record", "mdm_assumed_matches", ["record_id"])
    op.create_index("mdm_assumed_matches_by_weight", "mdm_assumed_matches", ["weight", "match_id"])
    op.create_table(
        "mdm_child_rows",
        sa.Column("record_id", ID, autoincrement=False, nullable=False),
        sa.Column("child", NAME, nullable=False),
        sa.Column("position", ID, autoincrement=False, nullable=False),
        sa.Column("subtype", sa.Text(), nullable=True),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["record_id"], ["mdm_records.record_id"], name=op.f("mdm_child_rows_record_id_fk")),
        sa.PrimaryKeyConstraint("record_id", "child", "position", name=op.f("mdm_child_rows_pk")),
    )
    op.create_table(
        "mdm_events",
        sa.Column("event_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("entity_id", ID, nullable=True),
        sa.Column("record_id", ID, nullable=True),
        sa.Column("kind", NAME, nullable=False),
        sa.Column("other_id", ID, nullable=True),
        sa.ForeignKeyConstraint(["entity_id"], ["mdm_entities.entity_id"], name=op.f("mdm_events_entity_id_fk")),
        sa.ForeignKeyConstraint(["record_id"], ["mdm_records.record_id"], name=op.f("mdm_events_record_id_fk")),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_events_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("event_id", name=op.f("mdm_events_pk")),
    )
    op.create_index("mdm_events_by_entity", "mdm_events", ["entity_id"])
    op.create_index("mdm_events_by_record", "mdm_events", ["record_id"])
    op.create_index(
        "mdm_events_of_merges",
        "mdm_events",
        ["event_id"],
        postgresql_where=sa.text("kind IN ('merged', 'split')"),
        sqlite_where=sa.text("kind IN ('merged', 'split')"),
    )
    op.create_table(
        "mdm_held_updates",
        sa.Column("hold_id", ID, autoincrement=False, nullable=False),
        sa.Column("record_id", ID, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("weight", sa.Double(), nullable=False),
        sa.Column("updated_at", sa.DateTime(timezone=True), nullable=True),
        sa.Column("received_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.Column("ended_by", ID, nullable=True),
        sa.ForeignKeyConstraint(["record_id"], ["mdm_records.record_id"], name=op.f("mdm_held_updates_record_id_fk")),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_held_updates_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("hold_id", name=op.f("mdm_held_updates_pk")),
    )
    op.create_index("mdm_held_updates_by_record", "mdm_held_updates", ["record_id"])
    op.create_table(
        "mdm_judged_records",
        sa.Column("judgement_id", ID, autoincrement=False, nullable=False),
        sa.Column("record_id", ID, autoincrement=False, nullable=False),
        sa.Column("side", ID, nullable=False),
        sa.ForeignKeyConstraint(
            ["judgement_id"], ["mdm_judgements.judgement_id"], name=op.f("mdm_judged_records_judgement_id_fk")
        ),
        sa.ForeignKeyConstraint(["record_id"], ["mdm_records.record_id"], name=op.f("mdm_judged_records_record_id_fk")),
        sa.PrimaryKeyConstraint("judgement_id", "record_id", name=op.f("mdm_judged_records_pk")),
    )
    op.create_index("mdm_judged_records_by_record", "mdm_judged_records", ["record_id"])
    op.create_table(
        "mdm_locks",
        sa.Column("lock_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_id", ID, nullable=False),
        sa.Column("set_on", ID, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("field_group", NAME, nullable=False),
        sa.Column("record_id", ID, nullable=True),
        sa.Column("data", sa.JSON(), nullable=False),
        sa.Column("ended_by", ID, nullable=True),
        sa.ForeignKeyConstraint(["entity_id"], ["mdm_entities.entity_id"], name=op.f("mdm_locks_entity_id_fk")),
        sa.ForeignKeyConstraint(["record_id"], ["mdm_records.record_id"], name=op.f("mdm_locks_record_id_fk")),
        sa.ForeignKeyConstraint(
            ["transaction_id"], ["mdm_transactions.transaction_id"], name=op.f("mdm_locks_transaction_id_fk")
        ),
        sa.PrimaryKeyConstraint("lock_id", name=op.f("mdm_locks_pk")),
    )
    op.create_index("mdm_locks_by_entity", "mdm_locks", ["entity_id"])
    op.create_table(
        "mdm_potential_duplicates",
        sa.Column("duplicate_id", ID, autoincrement=False, nullable=False),
        sa.Column("entity_a", ID, nullable=False),
        sa.Column("entity_b", ID, nullable=False),
        sa.Column("record_a", ID, nullable=False),
        sa.Column("record_b", ID, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("weight", sa.Double(), nullable=True),
        sa.Column("probability", sa.Double(), nullable=True),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("status", NAME, nullable=False),
        sa.Column("ended_by", ID, nullable=True),
        sa.ForeignKeyConstraint(
            ["entity_a"], ["mdm_entities.entity_id"], name=op.f("mdm_potential_duplicates_entity_a_fk")
        ),
        sa.ForeignKeyConstraint(
            ["entity_b"], ["mdm_entities.entity_id"], name=op.f("mdm_potential_duplicates_entity_b_fk")
        ),
        sa.ForeignKeyConstraint(
            ["record_a"], ["mdm_records.record_id"], name=op.f("mdm_potential_duplicates_record_a_fk")
        ),
        sa.ForeignKeyConstraint(
            ["record_b"], ["mdm_records.record_id"], name=op.f("mdm_potential_duplicates_record_b_fk")
        ),
        sa.ForeignKeyConstraint(
            ["transaction_id"],
            ["mdm_transactions.transaction_id"],
            name=op.f("mdm_potential_duplicates_transaction_id_fk"),
        ),
        sa.PrimaryKeyConstraint("duplicate_id", name=op.f("mdm_potential_duplicates_pk")),
    )
    op.create_index("mdm_potential_duplicates_by_entity_a", "mdm_potential_duplicates", ["entity_a"])
    op.create_index("mdm_potential_duplicates_by_entity_b", "mdm_potential_duplicates", ["entity_b"])
    op.create_index("mdm_potential_duplicates_by_weight", "mdm_potential_duplicates", ["weight"])
    op.execute("INSERT INTO mdm_counters VALUES (1, 0, 0, 0, 0)")
