"""The entities that look wrong. With no mark, an index is examined from its first event."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "mdm_suspects",
        sa.Column("entity_id", ID, autoincrement=False, nullable=False),
        sa.Column("transaction_id", ID, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("record_a", ID, nullable=False),
        sa.Column("record_b", ID, nullable=False),
        sa.Column("records", ID, nullable=False),
        sa.Column("risk", sa.Double(), nullable=False),
        sa.Column("reason", sa.Text(), nullable=False),
        sa.Column("status", NAME, nullable=False),
        sa.PrimaryKeyConstraint("entity_id", name=op.f("mdm_suspects_pk")),
    )
    op.create_table(
        "mdm_suspect_marks",
        sa.Column("entity_type", NAME, nullable=False),
        sa.Column("model_id", ID, nullable=False),
        sa.Column("last_event", ID, nullable=False),
        sa.PrimaryKeyConstraint("entity_type", name=op.f("mdm_suspect_marks_pk")),
    )
