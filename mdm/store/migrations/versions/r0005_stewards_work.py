"""Stewards' recent and queued decisions, and counts of cleared rejects. Only a drawn match stays in the sample."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "mdm_cleared_rejects",
        sa.Column("transaction_id", ID, autoincrement=False, nullable=False),
        sa.Column("source", NAME, nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("rows", ID, nullable=False),
        sa.PrimaryKeyConstraint("transaction_id", "source", name=op.f("mdm_cleared_rejects_pk")),
    )
    op.create_table(
        "mdm_recent_decisions",
        sa.Column("steward", NAME, nullable=False),
        sa.Column("decided_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("token", sa.Text()),
        sa.Column("euids", sa.JSON(), nullable=False),
        sa.Column("kind", NAME),
        sa.Column("left_cases", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("steward", "decided_at", name=op.f("mdm_recent_decisions_pk")),
    )
    op.add_column("mdm_review_cases", sa.Column("ticket", ID))
    ended = sa.text("ended_by IS NOT NULL")
    op.create_index(
        "mdm_potential_duplicates_by_end", "mdm_potential_duplicates", ["ended_by"],
        postgresql_where=ended, sqlite_where=ended,
    )  # fmt: skip
    op.execute(
        "UPDATE mdm_match_reviews SET sampled = false WHERE match_id NOT IN"
        " (SELECT case_id FROM mdm_review_cases WHERE kind = 'assumed' AND sampled)"
    )
