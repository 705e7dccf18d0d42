"""The SQL views that the hub has made in its database. It knows them by a mark, and touches no other."""

from collections.abc import Mapping
from hashlib import sha256

from sqlalchemy import Connection, inspect, text
from sqlalchemy.exc import DBAPIError

from mdm.model.errors import MdmError
from mdm.store.view_sql import identifier

MARK = "Published from mdm.yaml"
# Without the barrier, a reader's own function could be shown the rows that the filter leaves out.
OPTIONS = "WITH (security_barrier)"
PUBLISHED = f"""
    SELECT oid FROM pg_class WHERE relkind = 'v' AND obj_description(oid, 'pg_class') ^@ '{MARK}'
    AND relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
"""

_MARKS = {
    "postgresql": text(f"SELECT relname, obj_description(oid, 'pg_class') FROM pg_class WHERE oid IN ({PUBLISHED})"),
    "sqlite": text(f"SELECT name, sql FROM sqlite_master WHERE type = 'view' AND instr(sql, '{MARK}')"),
}
GRANTS = text("""
    SELECT format(
        'GRANT %s ON %s TO %s%s', privilege_type, oid::regclass,
        CASE grantee WHEN 0 THEN 'PUBLIC' ELSE grantee::regrole::text END,
        CASE WHEN is_grantable THEN ' WITH GRANT OPTION' END
    ) FROM pg_class, aclexplode(relacl) WHERE oid = ANY(CAST(:tables AS regclass[])) AND grantee <> relowner
""")


def outdated(connection: Connection, wanted: Mapping[str, str]) -> list[str]:
    """The views to make, change or drop. `wanted` has each one's query."""
    marks = _marks(connection)
    changed = [name for name, query in wanted.items() if _mark(query) not in marks.get(name, "")]
    return [*(name for name in marks if name not in wanted), *changed]


def publish(connection: Connection, name: str, query: str | None) -> None:
    """With no query, drops the view. One that is changed keeps its grants."""
    view, ours = identifier(name), name in _marks(connection)
    if not ours and query and inspect(connection).has_table(name):
        raise MdmError(f"The database has a table or view {name} of its own. Rename it, or the view in mdm.yaml.")
    if connection.dialect.name == "sqlite":
        _run(connection, *[f"DROP VIEW {view}"] * ours)
        _run(connection, *([f"CREATE VIEW {view} /* {_mark(query)} */ AS {query}"] if query else []))
        return
    # A report that runs for long must not hold back, behind this, everyone else who reads the view.
    _run(connection, "SET LOCAL lock_timeout = '5s'")
    if query is None:
        _drop(connection, name)
        return
    create = f"CREATE OR REPLACE VIEW {view} {OPTIONS} AS {query}", f"COMMENT ON VIEW {view} IS '{_mark(query)}'"
    try:
        with connection.begin_nested():
            _run(connection, *create)
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != "42P16":  # Its columns have changed.
            raise
        grants = connection.scalars(GRANTS, {"tables": [view]}).all()
        _drop(connection, name)
        _run(connection, *create, *grants)


def _drop(connection: Connection, name: str) -> None:
    try:
        _run(connection, f"DROP VIEW IF EXISTS {identifier(name)}")
    except DBAPIError as error:
        if getattr(error.orig, "sqlstate", None) != "2BP01":
            raise
        raise MdmError(
            f"{name} still shows what it did, because other objects in the database depend on it. "
            "Drop those, and run `mdm view publish`."
        ) from None


def _marks(connection: Connection) -> dict[str, str]:
    return dict(connection.execute(_MARKS[connection.dialect.name]).all())


def _mark(query: str) -> str:
    return f"{MARK} ({sha256(query.encode()).hexdigest()[:16]})"


def _run(connection: Connection, *statements: str) -> None:
    for statement in statements:
        connection.exec_driver_sql(statement, execution_options={"no_parameters": True})
