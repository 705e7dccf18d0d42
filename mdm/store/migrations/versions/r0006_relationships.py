"""Links between records, and stewards' decisions on them. No earlier hub has a reference, so they start empty."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"

ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")
NAME = sa.Text().with_variant(sa.Text(collation="C"), "postgresql")


def _ids(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, ID, autoincrement=False, nullable=False) for name in names]


def _names(*names: str, nullable: bool = False) -> list[sa.Column[Any]]:
    return [sa.Column(name, NAME, nullable=nullable) for name in names]


def _create(table: str, columns: list[sa.Column[Any]], key: list[str], **referred: str) -> None:
    references = (
        sa.ForeignKeyConstraint([column], [f"{other}.{column}"], name=op.f(f"{table}_{column}_fk"))
        for column, other in referred.items()
    )
    op.create_table(table, *columns, *references, sa.PrimaryKeyConstraint(*key, name=op.f(f"{table}_pk")))


def upgrade() -> None:
    key = ["record_id", "transaction_id", "position"]
    columns = [
        *_ids(*key),
        *_names("relation", "field", "to_type"),
        *_names("to_system", "to_by", nullable=True),
        *_names("to_id"),
        *_names("from_type", "from_system", "from_by", "from_id", "starts", "ends", nullable=True),
        sa.Column("attributes", sa.JSON()),
    ]
    _create("mdm_references", columns, key, record_id="mdm_records")
    op.create_index("mdm_references_by_target", "mdm_references", ["to_id", "record_id"])
    named = sa.text("from_id IS NOT NULL")
    op.create_index(
        "mdm_references_by_origin", "mdm_references", ["from_id"], postgresql_where=named, sqlite_where=named
    )

    columns = [*_ids("record_id", "transaction_id"), *_names("field", "value")]
    _create("mdm_record_identifiers", columns, ["record_id", "transaction_id", "field"], record_id="mdm_records")
    op.create_index("mdm_record_identifiers_by_value", "mdm_record_identifiers", ["value"])

    columns = [
        *_ids("decision_id", "transaction_id"),
        *_names("relation", "verdict"),
        *_names("starts", "ends", nullable=True),
        sa.Column("attributes", sa.JSON()),
        sa.Column("ended_by", ID),
    ]
    _create("mdm_relationship_decisions", columns, ["decision_id"], transaction_id="mdm_transactions")

    key = ["decision_id", "record_id"]
    _create(
        "mdm_related_records",
        _ids(*key, "side"),
        key,
        decision_id="mdm_relationship_decisions",
        record_id="mdm_records",
    )
    op.create_index("mdm_related_records_by_record", "mdm_related_records", ["record_id"])
