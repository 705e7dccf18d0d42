"""What differs between the databases."""

from collections.abc import Collection, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, Any, Protocol

from sqlalchemy import URL, Connection, Engine, Select, Table

if TYPE_CHECKING:
    import polars as pl


class Backend(Protocol):
    """Met by the modules `sqlite` and `postgresql`."""

    def make_engine(self, url: URL, patience: float | None = None) -> Engine:
        """`patience` is the most seconds to wait for a lock."""

    def writing_alone(self, url: URL, patience: float | None) -> AbstractContextManager[None]:
        """Goes round a writing transaction and its commit."""

    def lineage(self, connection: Connection) -> str:
        """SQL for a text that differs once a standby or a copy has taken the database's place. Null if unknown."""

    def lock_schema(self, connection: Connection) -> None:
        """Keeps other migrations out until the transaction ends."""

    def constraints_lifted(self, connection: Connection, tables: Sequence[Table]) -> AbstractContextManager[None]:
        """Drops constraints and indexes, then restores and validates them. On failure, a rollback restores them."""

    def appending(self, connection: Connection) -> AbstractContextManager[None]:
        """For a mass of rows into an index that is being read. The caller answers for the foreign keys."""

    def copy_in(self, connection: Connection, table: Table, batches: Iterable["pl.DataFrame"]) -> None: ...

    def copy_out(self, connection: Connection, query: Select[Any], schema: "pl.Schema") -> "pl.DataFrame":
        """Runs a query for numbers and text."""

    def using_indexes(self, connection: Connection, *, to_the_end: bool = False) -> AbstractContextManager[None]:
        """Within it, rows are found by index even in a table that the planner believes to be tiny.

        `to_the_end` of the transaction saves a trip to the server.
        """

    def in_one_trip(self, connection: Connection) -> AbstractContextManager[None]:
        """For small writes. They are sent without waiting for each other, and a failure is raised at the end."""

    def write_rows(self, connection: Connection, table: Table, rows: Sequence[Sequence[Any]], replace: bool) -> None:
        """Whole rows, with JSON as text. With `replace`, each takes the place of the row that has its key."""

    def drop_keys(self, connection: Connection, rows: Sequence[tuple[int, int, int]]) -> None:
        """Each is a key, a record id and a model id. There is at least one."""

    def streaming(
        self, connection: Connection, query: Select[Any], wanted: Collection[int]
    ) -> AbstractContextManager[Iterable[Sequence[Any]]]:
        """The rows of a query with `among`, each as soon as it is found. Meanwhile the connection does nothing else."""

    def key_holders(
        self, connection: Connection, keys: Collection[int], model_id: int, most: int
    ) -> list[tuple[int, int]]:
        """(key, record id) for the newest records that hold each key."""

    def empty(self, connection: Connection, tables: Sequence[Table]) -> None: ...

    def compact(self, connection: Connection, tables: Sequence[str]) -> bool:
        """Outside a transaction, clears what is left of deleted rows. False if a reader still holds some."""

    def rewrite(self, connection: Connection, tables: Sequence[str]) -> str | None:
        """Outside a transaction, copies the tables to new files, where `compact` did not. Gives what stopped it."""

    def resume_numbering(self, connection: Connection, table: Table) -> None:
        """After rows were copied in, has a key that numbers itself go on above them."""

    def unenforced(self, connection: Connection, tables: Sequence[Table]) -> list[str]:
        """The constraints and indexes that exist but cannot be trusted."""

    def is_passing(self, error: BaseException) -> bool:
        """Whether the same work may succeed a little later."""

    def is_unwritable(self, error: BaseException) -> bool:
        """Whether no write can succeed, because the storage is full, failing or read-only."""

    def explain(self, error: BaseException) -> str:
        """A driver's error, without the row values that its own message may quote."""
