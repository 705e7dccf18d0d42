"""Adds the ledger, the inbound messages seen, the lineage and a missing key. Drops update times in the future."""

from datetime import UTC, datetime, timedelta

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")
INSTANT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("mdm_counters", sa.Column("lineage", NAME, nullable=True))
    op.add_column("mdm_counters", sa.Column("ledger_edition", NAME, nullable=True))
    op.rename_table("mdm_sign_in_attempts", "mdm_old_attempts")  # SQLite cannot add a key to a table.
    op.create_table(
        "mdm_sign_in_attempts",
        sa.Column("attempt_id", ID, nullable=False),
        sa.Column("name", NAME, nullable=False),
        sa.Column("address", NAME, nullable=False),
        sa.Column("at", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("attempt_id", name=op.f("mdm_sign_in_attempts_pk")),
    )
    op.execute("INSERT INTO mdm_sign_in_attempts (name, address, at) SELECT name, address, at FROM mdm_old_attempts")
    op.drop_table("mdm_old_attempts")
    op.create_table(
        "mdm_ledger",
        sa.Column("entry_id", NAME, nullable=False),
        sa.Column("register", NAME, nullable=False),
        sa.Column("changed_at", INSTANT, nullable=False),
        sa.Column("entry", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("entry_id", name=op.f("mdm_ledger_pk")),
    )
    op.create_table(
        "mdm_inbound_messages",
        sa.Column("digest", NAME, nullable=False),
        sa.Column("copies", ID, nullable=False),
        sa.Column("stored_at", INSTANT, nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("mdm_inbound_messages_pk")),
    )
    op.create_index("mdm_inbound_messages_by_time", "mdm_inbound_messages", ["stored_at"])
    for name in ("mdm_records", "mdm_held_updates"):
        table = sa.table(name, time := sa.column("updated_at", INSTANT))
        op.execute(table.update().where(time > datetime.now(UTC) + timedelta(days=1)).values(updated_at=None))
