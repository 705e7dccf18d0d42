"""Lets the queue see that its database has gone back, and keep the tickets that it skipped then."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.add_column("mdm_queue_state", sa.Column("lineage", NAME, nullable=True))
    op.add_column("mdm_queue_state", sa.Column("skipped", sa.JSON(), nullable=True))
