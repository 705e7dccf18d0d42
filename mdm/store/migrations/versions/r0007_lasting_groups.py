"""Lasting ids of households and other groups. They are given out when the groups are first read."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def upgrade() -> None:
    op.create_table(
        "mdm_group_members",
        sa.Column("entity_id", ID, autoincrement=False, nullable=False),
        *(sa.Column(name, NAME, nullable=False) for name in ("grouping", "entity_type", "lasting_id")),
        sa.PrimaryKeyConstraint("entity_id", "grouping", name=op.f("mdm_group_members_pk")),
    )
    op.create_index("mdm_group_members_by_group", "mdm_group_members", ["lasting_id"])
    op.create_table(
        "mdm_group_events",
        sa.Column("change_id", ID, autoincrement=False, nullable=False),
        *(sa.Column(name, ID, nullable=False) for name in ("transaction_id", "entity_id")),
        *(sa.Column(name, NAME, nullable=False) for name in ("entity_type", "grouping", "lasting_id", "kind")),
        sa.PrimaryKeyConstraint("change_id", name=op.f("mdm_group_events_pk")),
    )
    op.create_index("mdm_group_events_by_group", "mdm_group_events", ["lasting_id"])
