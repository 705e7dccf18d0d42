"""Hides the erasures' digests and their key from roles that may only read, who could test a guess against them."""

from alembic import op

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE mdm_ledger ENABLE ROW LEVEL SECURITY")
        op.execute(
            "CREATE POLICY mdm_ledger_writers ON mdm_ledger "
            "USING (has_table_privilege('mdm_ledger'::regclass, 'INSERT') "
            "OR has_table_privilege('mdm_counters'::regclass, 'UPDATE'))"  # As every writer of the index may.
        )
