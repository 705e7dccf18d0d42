"""Tables kept current in another database: the golden records, the cross-reference and any links."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from pydantic_core import to_json
from sqlalchemy.dialects.mysql import LONGTEXT
from sqlalchemy.schema import CreateColumn

from mdm.connectors.database import engine_for, explained
from mdm.interfaces.subscribers.channel import Channel, CopyLostError, DeliveryError
from mdm.interfaces.subscribers.messages import Message, MessageBatch
from mdm.model.errors import ConfigError
from mdm.model.subscribers import TableCopy

_DELETED_AT_ONCE = 500
_FEED = "mdm_feed"
_TEXT = sql.UnicodeText().with_variant(LONGTEXT, "mysql", "mariadb")  # Their TEXT ends at 64 kB.


class TablesChannel(Channel):
    def __init__(
        self,
        settings: TableCopy,
        fields: Sequence[str],
        folder: Path,
        groupings: Sequence[str] = (),
        *,
        links: bool = False,
    ) -> None:
        self._location, self._fields, self._folder = settings.location, fields, folder
        self._engine: sql.Engine | None = None
        self._ready = False
        schema, _, name = settings.table.rpartition(".")
        metadata = sql.MetaData(schema=schema or None)
        self._golden = sql.Table(
            name,
            metadata,
            sql.Column("euid", sql.String(64), primary_key=True),
            *(sql.Column(field, _TEXT) for field in fields),
            *(sql.Column(f"mdm_{grouping}_id", sql.String(64)) for grouping in groupings),
            sql.Column("mdm_version", sql.BigInteger),
            sql.Column("mdm_as_of", sql.DateTime),
            sql.Column(_FEED, sql.String(14)),
            mysql_charset="utf8mb4",
            mariadb_charset="utf8mb4",
        )
        self._xref = sql.Table(
            f"{name}_xref",
            metadata,
            sql.Column("system", sql.Unicode(100)),
            sql.Column("local_id", sql.Unicode(1000)),
            sql.Column("euid", sql.String(64), index=True),
            sql.Column(_FEED, sql.String(14)),
            sql.Index(f"ix_{name}_xref_local_id", "local_id", mysql_length=100, mariadb_length=100),
            mysql_charset="utf8mb4",
            mariadb_charset="utf8mb4",
        )
        self._links = sql.Table(
            f"{name}_links",
            metadata,
            sql.Column("euid", sql.String(64), primary_key=True),
            sql.Column("relation", sql.Unicode(100), primary_key=True),
            sql.Column("to_euid", sql.String(64), primary_key=True, index=True),
            sql.Column("to_entity_type", sql.Unicode(100)),
            *(sql.Column(day, sql.String(10)) for day in ("starts", "ends")),
            sql.Column("attributes", _TEXT),
            sql.Column(_FEED, sql.String(14)),
            mysql_charset="utf8mb4",
            mariadb_charset="utf8mb4",
        )
        self._tables = [self._golden, self._xref, *[self._links] * links]

    def send(self, batch: MessageBatch) -> None:
        kinds = {message["type"] for message in batch.messages}
        if kinds <= {"rewound", "review_decided"}:
            return
        self._engine = self._engine or self._connect()
        try:
            with self._engine.begin() as connection:
                if connection.dialect.name == "postgresql":
                    connection.exec_driver_sql("SET LOCAL lock_timeout = '30s'")
                if not self._ready:
                    self._prepare(connection, may_create="snapshot_begin" in kinds)
                self._apply(connection, batch.messages)
        except sql.exc.IntegrityError:  # Its message may quote the row.
            raise DeliveryError(
                f"{self._location.where}: a constraint that was added there refuses a change."
            ) from None
        except sql.exc.DBAPIError as error:
            raise explained(self._location, error) from None
        self._ready = True

    def close(self) -> None:
        if self._engine:
            self._engine.dispose()
        self._engine, self._ready = None, False

    def _connect(self) -> sql.Engine:
        url = self._location.database.get_secret_value() if self._location.database else ""
        if url.startswith("sqlite:///"):  # As a source, it would be opened read-only.
            return sql.create_engine(f"sqlite:///{self._folder / url.removeprefix('sqlite:///')}", hide_parameters=True)
        return engine_for(self._location, self._folder)

    def _prepare(self, connection: sql.Connection, *, may_create: bool) -> None:
        inspector, tables = sql.inspect(connection), self._tables
        columns = {
            table: {column["name"].lower() for column in inspector.get_columns(table.name, table.schema)}
            for table in tables
            if inspector.has_table(table.name, table.schema)
        }
        for table, names in columns.items():
            if _FEED not in names:
                raise ConfigError(
                    f"The table {table.fullname} was not made by this hub, and its rows would be lost. Name a new one."
                )
        if len(columns) < len(tables) and not may_create:
            raise CopyLostError
        for table in tables:
            if table not in columns:
                table.create(connection)
                continue
            quoted = connection.dialect.identifier_preparer.format_table(table)
            for column in (column for column in table.columns if column.name.lower() not in columns[table]):
                connection.exec_driver_sql(f"ALTER TABLE {quoted} ADD {CreateColumn(column).compile(connection)}")
        # PostgreSQL deletes nothing from a published table that has no key. For MySQL, this key would be too long.
        xref = self._xref
        if connection.dialect.name == "postgresql" and not inspector.get_pk_constraint(xref.name, xref.schema)["name"]:
            quoted = connection.dialect.identifier_preparer.format_table(xref)
            connection.exec_driver_sql(f'ALTER TABLE {quoted} ADD PRIMARY KEY (euid, "system", local_id)')

    def _apply(self, connection: sql.Connection, messages: Sequence[Message]) -> None:
        latest = {message["euid"]: message for message in messages if "records" in message}
        euids, present = list(latest), [row for row in latest.values() if row["golden"] is not None]
        rows = {
            self._golden: [self._row(euid) for euid in present],
            self._xref: [
                name | {"euid": euid["euid"], _FEED: euid["feed"]} for euid in present for name in euid["records"]
            ],
            self._links: [
                link | {"attributes": _cell(link["attributes"]), "euid": each["euid"], _FEED: each["feed"]}
                for each in present
                for link in each.get("relationships", ())
            ],
        }
        for table in self._tables:
            for start in range(0, len(euids), _DELETED_AT_ONCE):
                connection.execute(table.delete().where(table.c.euid.in_(euids[start : start + _DELETED_AT_ONCE])))
            if rows[table]:
                connection.execute(table.insert(), rows[table])
            # Only now, so that readers never find the table empty while a snapshot is being sent.
            for end in (message for message in messages if message["type"] == "snapshot_end"):
                connection.execute(table.delete().where(table.c[_FEED] != end["feed"]))

    def _row(self, message: Message) -> dict[str, Any]:
        as_of = message["time"] and datetime.fromisoformat(message["time"]).replace(tzinfo=None)
        values = {field: _cell(message["golden"].get(field)) for field in self._fields}
        values |= {f"mdm_{grouping}_id": lasting_id for grouping, lasting_id in message.get("groups", {}).items()}
        return values | {
            "euid": message["euid"],
            "mdm_version": message["version"],
            "mdm_as_of": as_of,
            _FEED: message["feed"],
        }


def _cell(value: Any) -> str | None:
    """PostgreSQL's text cannot hold NUL, and one such value would stop the feed."""
    return value.replace("\0", "") if isinstance(value, str) else None if value is None else to_json(value).decode()
