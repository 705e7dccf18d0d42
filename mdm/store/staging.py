"""PostgreSQL: fills and indexes copies of the tables side by side, then swaps them in within one short transaction.

Until the swap, readers see an empty index. After a failure the copies are dropped; after a kill, the next load or `mdm
reset` drops them.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import polars as pl
import psycopg
from sqlalchemy import Connection, Table, text

from mdm.store.database import Database, DatabaseError
from mdm.store.postgresql import copy_in, driver_of, lift_time_limits
from mdm.store.published_views import GRANTS, OPTIONS, PUBLISHED

Batches = Callable[[Table], Iterable[pl.DataFrame]]

_CONNECTIONS = 4
_LOCK = 0x6D646E
_TABLES = "CAST(:tables AS regclass[])"

# Whatever an administrator has attached, a swap must keep: views, triggers, policies, publications and the like.
_ENCUMBERED = text(f"""
    SELECT NOT has_database_privilege(current_database(), 'CREATE')
    OR EXISTS (
        SELECT FROM pg_class WHERE oid = ANY({_TABLES}) AND (
            pg_get_userbyid(relowner) <> current_user OR relkind <> 'r' OR relrowsecurity OR relreplident <> 'd'
            OR reloptions IS NOT NULL OR reltablespace <> 0 OR obj_description(oid, 'pg_class') IS NOT NULL
            OR relnamespace <> (SELECT oid FROM pg_namespace WHERE nspname = current_schema())
        )
    )
    OR EXISTS (SELECT FROM pg_attribute WHERE attrelid = ANY({_TABLES}) AND (attacl IS NOT NULL OR attidentity <> ''))
    OR EXISTS (SELECT FROM pg_constraint WHERE confrelid = ANY({_TABLES}) AND conrelid <> ALL({_TABLES}))
    OR EXISTS (SELECT FROM pg_publication_tables WHERE tablename = ANY(CAST(:names AS text[])))
    OR EXISTS (
        SELECT FROM pg_depend WHERE refclassid = 'pg_class'::regclass AND refobjid = ANY({_TABLES})
        AND classid <> ALL('{{pg_constraint, pg_class, pg_type, pg_attrdef}}'::regclass[])
        AND NOT (classid = 'pg_rewrite'::regclass AND objid IN (
            SELECT rule.oid FROM pg_rewrite AS rule JOIN pg_class ON pg_class.oid = ev_class
            WHERE ev_class IN ({PUBLISHED}) AND pg_get_userbyid(relowner) = current_user
        ))
    )
""")
_VIEWS = text(f"SELECT quote_ident(relname), pg_get_viewdef(oid) FROM pg_class WHERE oid IN ({PUBLISHED})")
_SET_PATH = text("SELECT set_config('search_path', :path, true)")
_HOME = text("SELECT quote_ident(nspname), oid::bigint FROM pg_namespace WHERE nspname = current_schema()")
_STRUCTURE = text("""
    SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', conrelid::regclass, conname, pg_get_constraintdef(oid))
    FROM pg_constraint WHERE conrelid = CAST(:table AS regclass) AND contype IN ('p', 'u', 'x')
    UNION ALL SELECT pg_get_indexdef(indexrelid, 0, true) FROM pg_index WHERE indrelid = CAST(:table AS regclass)
    AND NOT EXISTS (SELECT FROM pg_constraint WHERE conindid = indexrelid AND contype <> 'f')
""")
_REFERENCES = text("""
    SELECT quote_ident(conname), pg_get_constraintdef(oid) FROM pg_constraint
    WHERE conrelid = CAST(:table AS regclass) AND contype = 'f'
""")
_SEQUENCES = text(f"""
    SELECT objid::regclass::text, format('%s.%I', attrelid::regclass, attname)
    FROM pg_depend JOIN pg_sequence ON seqrelid = objid
    JOIN pg_attribute ON (attrelid, attnum) = (refobjid, refobjsubid)
    WHERE classid = 'pg_class'::regclass AND refobjid = ANY({_TABLES})
""")


def can_stage(connection: Connection, tables: Sequence[Table]) -> bool:
    names = [table.name for table in tables]
    return not connection.scalar(_ENCUMBERED, {"tables": names, "names": names})


class Staging:
    """Statements name no schema: with the staging schema first in the search path, they mean the copies."""

    def __init__(self, database: Database, guard: Connection, tables: Sequence[Table], home: str, name: str) -> None:
        self._database, self._guard, self._tables, self._home, self._name = database, guard, tables, home, name
        self._busy: set[psycopg.Connection[Any]] = set()
        self._stopped = False

    def fill(self, batches: Batches, progress: Callable[[str], None]) -> None:
        with self._database.reading() as connection:
            structure = {t: connection.scalars(_STRUCTURE, {"table": t.name}).all() for t in self._tables}
            references = {t: connection.execute(_REFERENCES, {"table": t.name}).all() for t in self._tables}

        def load(table: Table) -> None:
            with self._session() as connection:
                like = f"LIKE {self._home}.{table.name} INCLUDING ALL EXCLUDING INDEXES"
                _run(connection, f"CREATE TABLE {table.name} ({like})")
                copy_in(connection, table, self._until_stopped(batches(table)), new=True)
                _run(connection, *structure[table], f"ANALYZE {table.name}")

        def validate(table: Table) -> None:
            with self._session() as connection:
                for name, _ in references[table]:
                    _run(connection, f"ALTER TABLE {table.name} VALIDATE CONSTRAINT {name}")

        self._side_by_side(partial(load, table) for table in self._tables)
        progress("restoring foreign keys, and validating them")
        with self._session() as connection:  # Adding one locks both its tables; validating it does not.
            for table, reference in references.items():
                for name, definition in reference:
                    _run(connection, f"ALTER TABLE {table.name} ADD CONSTRAINT {name} {definition} NOT VALID")
        self._side_by_side(partial(validate, table) for table in self._tables if references[table])

    def publish(self, connection: Connection) -> None:
        _run(self._guard, "SELECT")  # Fails if the turn was lost with its connection: the copies may be another load's.
        names = [table.name for table in self._tables]
        views = connection.execute(_VIEWS).all()
        lock_tables(connection, [*(view for view, _ in views), *names])
        # The hub's own views are pointed at the copies, and so keep their grants and whatever is built on them.
        path = connection.scalar(text("SHOW search_path"))
        connection.execute(_SET_PATH, {"path": f"{self._name}, {path}"})
        _run(connection, *(f"CREATE OR REPLACE VIEW {self._home}.{view} {OPTIONS} AS {query}" for view, query in views))
        connection.execute(_SET_PATH, {"path": path})
        grants = connection.scalars(GRANTS, {"tables": names}).all()
        sequences = connection.execute(_SEQUENCES, {"tables": names}).all()
        _run(
            connection,
            *(f"ALTER SEQUENCE {sequence} OWNED BY NONE" for sequence, _ in sequences),
            f"DROP TABLE {', '.join(names)}",
            *(f"ALTER TABLE {self._name}.{name} SET SCHEMA {self._home}" for name in names),
            *(f"ALTER SEQUENCE {sequence} OWNED BY {column}" for sequence, column in sequences),
            *grants,
            f"DROP SCHEMA {self._name}",
        )

    @contextmanager
    def _session(self) -> Iterator[Connection]:
        with self._database.writing(bulk=True) as connection:
            self._busy.add(driver := driver_of(connection))
            try:
                lift_time_limits(connection)
                _run(
                    connection,
                    f"SELECT set_config('search_path', '{self._name}, ' || current_setting('search_path'), true)",
                    "SET LOCAL maintenance_work_mem = '256MB'",
                    "SET LOCAL work_mem = '64MB'",
                )
                yield connection
            finally:
                self._busy.discard(driver)

    def _until_stopped(self, batches: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
        for batch in batches:
            if self._stopped:
                raise DatabaseError("The load was stopped.")
            yield batch

    def _side_by_side(self, steps: Iterable[Callable[[], None]]) -> None:
        with ThreadPoolExecutor(_CONNECTIONS) as pool:
            futures = [pool.submit(step) for step in steps]
            try:
                for future in as_completed(futures):
                    future.result()
            except BaseException:  # An index may take minutes to build, so the others are not waited for.
                self._stopped = True
                running = [future for future in futures if not future.cancel()]
                while wait(running, timeout=0.2).not_done:
                    for driver in list(self._busy):
                        with suppress(psycopg.Error):
                            driver.cancel_safe()
                raise


@contextmanager
def staging(database: Database, tables: Sequence[Table]) -> Iterator[Staging]:
    """One at a time in a database. What was not published is dropped at the end or, after a kill, by the next."""
    with database.writing() as guard:
        home, name = _take_turn(guard)

        def run(*statements: str) -> None:
            with database.writing() as connection:
                _run(connection, f"DROP SCHEMA IF EXISTS {name} CASCADE", *statements)

        run(f"CREATE SCHEMA {name}")
        try:
            yield Staging(database, guard, tables, home, name)
        except BaseException:
            with suppress(DatabaseError):
                run()
            raise


def drop_leftovers(connection: Connection) -> None:
    _run(connection, f"DROP SCHEMA IF EXISTS {_take_turn(connection)[1]} CASCADE")


def _take_turn(connection: Connection) -> tuple[str, str]:
    """Gives the index's schema and the staging schema."""
    home, number = connection.execute(_HOME).one()
    lift_time_limits(connection)
    _run(connection, f"SELECT pg_advisory_xact_lock({_LOCK << 32 | number})")
    return home, f"mdm_staging_{number}"


def lock_tables(connection: Connection, names: Sequence[str]) -> None:
    """Gives way to readers until all the tables are free, so that neither side is ended for a deadlock."""
    while True:
        with suppress(psycopg.errors.LockNotAvailable), connection.begin_nested():
            _run(connection, "SET LOCAL lock_timeout = '200ms'", f"LOCK TABLE {', '.join(names)}")
            _run(connection, "SET LOCAL lock_timeout = 0")
            return
        time.sleep(0.2)


def _run(connection: Connection, *statements: str) -> None:
    for statement in statements:
        driver_of(connection).execute(statement)
