"""A model names the code that derived its keys, and keeps the values that have become generic since it was frozen."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.add_column("mdm_models", sa.Column("edition", sa.Text(), nullable=True))
    op.add_column("mdm_models", sa.Column("later_generic", sa.Text(), nullable=True))
