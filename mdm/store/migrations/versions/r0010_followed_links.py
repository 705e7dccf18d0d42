"""A copy of the golden links and hierarchies, and notices for subscribers. They are filled once a server runs."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")

# It is declared immutable so that it runs while a query is planned, which is when PostgreSQL decides to compile.
WITHOUT_JIT = """
    CREATE OR REPLACE FUNCTION mdm_without_jit() RETURNS boolean IMMUTABLE LANGUAGE sql
    AS $$ SELECT pg_catalog.set_config('jit', 'off', true) IS NOT NULL $$
"""


def _required(kind: sa.types.TypeEngine, *names: str) -> list[sa.Column]:  # type: ignore[type-arg]
    return [sa.Column(name, kind, autoincrement=False, nullable=False) for name in names]


def upgrade() -> None:
    op.create_table(
        "mdm_golden_links",
        *_required(ID, "from_entity"),
        *_required(NAME, "relation"),
        *_required(ID, "to_entity"),
        *_required(NAME, "from_entity_type"),
        sa.Column("record_id", ID),
        sa.Column("starts", NAME),
        sa.Column("ends", NAME),
        sa.Column("attributes", sa.Text),
        *_required(NAME, "rule"),
        *_required(ID, "since"),
        sa.Column("rival", ID),
        sa.Column("conflict", NAME),
        sa.PrimaryKeyConstraint("from_entity", "relation", "to_entity", name=op.f("mdm_golden_links_pk")),
    )
    op.create_index("mdm_golden_links_by_target", "mdm_golden_links", ["to_entity"])
    op.create_index("mdm_golden_links_by_record", "mdm_golden_links", ["record_id"])
    in_conflict = sa.text("conflict IS NOT NULL")
    op.create_index(
        "mdm_golden_links_in_conflict",
        "mdm_golden_links",
        ["from_entity_type"],
        postgresql_where=in_conflict,
        sqlite_where=in_conflict,
    )
    op.create_table(
        "mdm_ancestors",
        *_required(ID, "entity_id"),
        *_required(NAME, "relation"),
        *_required(ID, "depth", "ancestor_id", "ultimate"),
        *_required(NAME, "entity_type", "euid", "ancestor_euid"),
        sa.PrimaryKeyConstraint("entity_id", "relation", "depth", name=op.f("mdm_ancestors_pk")),
    )
    op.create_index("mdm_ancestors_by_euid", "mdm_ancestors", ["euid"])
    op.create_index("mdm_ancestors_by_ancestor", "mdm_ancestors", ["ancestor_id"])
    op.create_index("mdm_ancestors_by_ancestor_euid", "mdm_ancestors", ["ancestor_euid"])
    op.create_table(
        "mdm_follower_marks",
        *_required(NAME, "follower"),
        *_required(ID, "last_event", "last_transaction"),
        *_required(NAME, "edition", "day"),
        sa.PrimaryKeyConstraint("follower", name=op.f("mdm_follower_marks_pk")),
    )
    op.create_table(
        "mdm_notices",
        *_required(ID, "notice_id", "last_event", "entity_id"),
        *_required(NAME, "about"),
        sa.PrimaryKeyConstraint("notice_id", name=op.f("mdm_notices_pk")),
    )
    op.add_column("mdm_subscriptions", sa.Column("last_notice", ID))
    if op.get_bind().dialect.name == "postgresql":
        op.execute(WITHOUT_JIT)
