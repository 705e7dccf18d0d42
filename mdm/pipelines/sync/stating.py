"""Carrying out what HL7 and FHIR files state, with the commands of the live feed.

Each statement is carried out once, so a file that is read again does not overrule what a steward has decided since.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import polars as pl

from mdm.model.rows import POSITION
from mdm.pipelines.intake.statements import Statement
from mdm.pipelines.sync.digests import add_digests, digest_texts, forgetting, read_digests
from mdm.pipelines.sync.runs import Run
from mdm.pipelines.sync.stored import Stored
from mdm.services.live.commands import COMMAND, Command
from mdm.services.live.writer import Writer
from mdm.store.database import Connection, Database

_MOST_LISTED = 20
_DONE = {
    "merge": "records merged", "link": "links made", "unlink": "links unmade",
    "deactivate": "records deactivated", "reactivate": "records reactivated",
}  # fmt: skip


@dataclass
class Stated:
    done: Counter[str] = field(default_factory=Counter)
    """By kind."""
    merges: int = 0
    """Of entities."""
    unknown: int = 0
    refused: list[str] = field(default_factory=list)

    def notes(self) -> list[str]:
        done = ", ".join(f"{label}: {self.done[kind]:,}" for kind, label in _DONE.items() if self.done[kind])
        notes = [f"As the files say, {done}."] * bool(done) + self.refused[:_MOST_LISTED]
        if (more := len(self.refused) - _MOST_LISTED) > 0:
            notes.append(f"Others that were refused: {more:,}.")
        return notes + [f"Merges and links of records that the index lacks: {self.unknown:,}."] * bool(self.unknown)


@dataclass(frozen=True)
class Stating:
    """Works inside the writer's database transaction."""

    writer: Writer
    database: Database
    entity_type: str
    actor: str
    reason: str
    run: Run | None = None
    """In a sync, a record that others have written since the files were is not deleted or deactivated."""

    def carry_out(self, statements: Sequence[Statement]) -> Stated:
        """A merge or link of a record that is not there yet waits for the next reading of its file."""
        stated, fresh = Stated(), self._fresh(statements)
        held, sent = self._held(fresh), list[tuple[Statement, Command]]()
        waiting = {each for each in fresh if each.other_id and not all(end in held for end in each.ends)}
        for statement in fresh:
            record = None if statement in waiting else held.get(statement.ends[0])
            if record and (statement.other_id or not self._is_later(record["as_of"])):
                sent.append((statement, self._command(statement, record)))
        for (statement, _), outcome in zip(sent, self.writer.apply([command for _, command in sent]), strict=True):
            stated.merges += len(outcome.retired)
            if outcome.refusal:
                where = f"{statement.source}, line {statement.position:,}"
                stated.refused.append(f"{where}: the {statement.kind} was refused. {' '.join(outcome.reasons)}")
            elif outcome.transaction_id and outcome.outcome != "unchanged":
                stated.done[statement.kind] += 1
        stated.unknown = len(waiting)
        self._remember([statement for statement in fresh if statement not in waiting])
        return stated

    def _is_later(self, time: datetime) -> bool:
        run = self.run
        return bool(run and run.taken_at and time > run.taken_at and time != run.started_at)

    def _fresh(self, statements: Sequence[Statement]) -> list[Statement]:
        fresh = set[Statement]()
        for book, (some, ids) in self._by_book(statements).items():
            is_known = ids.is_in(read_digests(self.writer.connection, book)["id"].implode())
            fresh |= {each for each, known in zip(some, is_known, strict=True) if known == (each.kind == "reactivate")}
        return [statement for statement in statements if statement in fresh]

    def _remember(self, statements: Sequence[Statement]) -> None:
        connection = self.writer.connection
        for book, (some, ids) in self._by_book(statements).items():
            stays = pl.Series([statement.kind != "reactivate" for statement in some])
            add_digests(connection, book, pl.DataFrame({"id": ids, "digest": stays.cast(pl.UInt64)}))
        for source in {statement.source for statement in statements}:  # A row that comes back is news.
            gone = [each.local_id for each in statements if (each.source, each.kind) == (source, "delete")]
            add_digests(connection, source, forgetting(digest_texts(pl.Series(gone, dtype=pl.String))))

    def _by_book(self, statements: Sequence[Statement]) -> dict[str, tuple[list[Statement], pl.Series]]:
        """With their digests, by the name under which those are kept beside the digests of sources' rows."""
        books: dict[str, dict[Statement, str]] = defaultdict(dict)
        for statement in statements:
            if statement.kind in ("deactivate", "reactivate"):
                books[_inactive(statement.source)][statement] = statement.local_id
            else:
                books[f"{self.entity_type}/statements"][statement] = statement.key
        return {book: ([*keys], digest_texts(pl.Series([*keys.values()]))) for book, keys in books.items()}

    def _held(self, statements: Sequence[Statement]) -> dict[tuple[str, str], dict[str, Any]]:
        local_ids = defaultdict(set)
        for system, local_id in (end for statement in statements for end in statement.ends if all(end)):
            local_ids[system].add(local_id)
        held: dict[tuple[str, str], dict[str, Any]] = {}
        for system, wanted in local_ids.items():
            found = Stored(self.database, self.writer.connection, self.entity_type, system).look_up(
                pl.Series([*wanted])
            )
            found = found.filter(pl.col("status") != "deleted")["local_id", "as_of", "received_at", "confirmed_at"]
            held |= {(system, row["local_id"]): row for row in found.iter_rows(named=True)}
        return held

    def _command(self, statement: Statement, held: dict[str, Any]) -> Command:
        record, other = ({"system": system, "local_id": local_id} for system, local_id in statement.ends)
        arguments: dict[str, Any]
        if statement.kind == "merge":
            arguments = {"kind": "merge_records", **record, "survivor": statement.other_id, "by_source": True}
        elif statement.other_id:
            arguments = {"kind": f"{statement.kind}_records", "record": record, "other": other}
        else:  # It is dated as the record is, so that a write which waits in the queue still counts as newer.
            arguments = {"kind": statement.kind, **record, "received_at": held["confirmed_at"] or held["received_at"]}
        common = {"entity_type": self.entity_type, "actor": self.actor, "reason": self.reason}
        return COMMAND.validate_python(arguments | common)


def reactivations(
    connection: Connection, source: str, system: str, rows: pl.DataFrame, stated: Sequence[Statement]
) -> Iterator[Statement]:
    """Of the records that the source had deactivated, and that its `rows` of digests now have as active."""
    inactive = {statement.local_id for statement in stated if statement.kind == "deactivate"}
    again = rows.join(read_digests(connection, _inactive(source)), on="id", how="semi").unique("local_id", keep="last")
    for position, local_id in again.select(POSITION, "local_id").rows():
        if local_id not in inactive:
            yield Statement("reactivate", source, position, system, local_id)


def _inactive(source: str) -> str:
    return f"{source}/inactive"
