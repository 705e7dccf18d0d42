"""The live master index of one hub."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, suppress
from datetime import UTC, datetime
from itertools import islice
from typing import Any, Self

from mdm.match.explanation import Explanation
from mdm.model.errors import MdmError
from mdm.services.batching import Gatherer
from mdm.services.hub import Hub
from mdm.services.live import entities, evidence, history, probing
from mdm.services.live.block_list import Bar
from mdm.services.live.commands import Command
from mdm.services.live.drafting import LARGE_RUN, Draft
from mdm.services.live.errors import NotFoundError
from mdm.services.live.garbage import collector_paused
from mdm.services.live.outcomes import Impact, Outcome
from mdm.services.live.plugins import load_plugins
from mdm.services.live.reader import Reader
from mdm.services.live.rules import UNSTORED, Rulebook, Rules
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.live.views import (
    AssumedMatch,
    Candidate,
    EntityView,
    Event,
    HeldUpdate,
    Judgement,
    PotentialDuplicate,
    RecordView,
    Transaction,
    TransactionDetail,
)
from mdm.services.live.writer import RUN, Writer, next_run
from mdm.store.counters import read_standing
from mdm.store.database import Connection, Database
from mdm.store.history_queries import moment_at
from mdm.store.live_queries import open_rows
from mdm.store.live_rows import DuplicateRow, HoldRow

Values = Mapping[str, Any]


class LiveIndex:
    """Open one for each process, and share it between threads."""

    def __init__(self, hub: Hub, database: Database | None = None) -> None:
        self.hub = hub
        self.database = database or Database(hub.database_url)
        if not database:
            bring_up_to_date(hub, self.database)
        self._rulebook = Rulebook(hub)
        self.bar = Bar(hub)
        self._gathered = Gatherer[Command, Outcome](self.apply)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.database.engine.dispose()

    def write(self, command: Command) -> Outcome:
        """Commits one command, with those that other threads send meanwhile. Raises its refusal."""
        return self._gathered(command).or_raise()

    def apply(self, commands: Sequence[Command], connection: Connection | None = None) -> list[Outcome]:
        """Applies commands in order and in one database transaction, with the result of sending them one by one.

        One that is refused says so in its outcome, and the rest go on. With a connection from `database.writing()`,
        they commit or roll back with whatever else the caller does there.
        """
        if connection:
            return self.writer(connection).apply(commands)
        with self.writing(commands) as writer:
            return writer.apply(commands)

    @contextmanager
    def writing(self, expected: Sequence[Command] = ()) -> Iterator[Writer]:
        """A turn at writing, and its database transaction. The `expected` commands are worked out before the turn."""
        with collector_paused() if len(expected) >= LARGE_RUN else nullcontext():
            draft = self.draft(expected)
            with self.database.writing() as connection:
                yield self.writer(connection, draft)

    def draft(self, commands: Sequence[Command]) -> Draft | None:
        """Works out as many of the first commands as share a change set, while other writers go on."""
        commands = [command for command, out in zip(commands, self.bar.barred(commands), strict=True) if not out]
        if not commands:
            return None
        backend = self.database.backend
        # Whatever goes wrong here goes wrong again under the lock, where it is answered.
        with self.database.reading() as connection, collector_paused(), suppress(MdmError):
            rules = self._rulebook.rules(connection, commands[0].entity_type)
            if rules.model.model_id != UNSTORED:
                load_plugins(rules)
                with backend.using_indexes(connection, to_the_end=True):
                    return Draft(connection, backend, rules, next_run(commands))
        return None

    def writer(self, connection: Connection, draft: Draft | None = None) -> Writer:
        """Waits for other writers, and keeps them out until the caller's transaction ends."""
        return Writer(self.hub, self.database, connection, self._rulebook, self.bar, draft)

    def follow_ledger(self) -> None:
        """For those who ask `bar` without a turn at writing."""
        with self.database.glancing() as connection:
            self.bar.follow(connection, read_standing(connection, self.database.backend).ledger_edition)

    def rehearse(self, commands: Iterable[Command]) -> Impact:
        """What the commands would do. Nothing is kept, but other writers wait meanwhile."""
        impact, rest = Impact(), iter(commands)
        with self.writing() as writer, writer.connection.begin_nested() as trial:
            while run := list(islice(rest, RUN)):
                impact.add(writer.apply(run))
            trial.rollback()
        return impact

    def rules(self, entity_type: str, connection: Connection | None = None) -> Rules:
        """With a connection, as its transaction sees them."""
        if connection:
            return self._rulebook.rules(connection, entity_type)
        with self.database.glancing() as connection:
            return self._rulebook.rules(connection, entity_type)

    @contextmanager
    def reader(self, entity_type: str) -> Iterator[Reader]:
        """The index at one moment."""
        with self.database.reading() as connection:
            yield Reader(connection, self.database.backend, self._rulebook.rules(connection, entity_type))

    def match(self, entity_type: str, values: Values, system: str | None = None, limit: int = 10) -> list[Candidate]:
        """The likeliest entities, best first. `values` are in the system's columns, or else by field."""
        with self.database.glancing() as connection:  # The candidates' entities come whole, from one statement.
            reader = Reader(connection, self.database.backend, self._rulebook.rules(connection, entity_type))
            return probing.probe(reader, [probing.as_version(reader.rules, values, system)], limit)[0]

    def keys(self, entity_type: str, values: Values, system: str | None = None) -> list[int]:
        """Two records are compared if they share a key."""
        rules = self.rules(entity_type)
        rules.find_keys([version := probing.as_version(rules, values, system)])
        return sorted(rules.comparing(version.keys or ()))

    def record(self, entity_type: str, system: str, local_id: str) -> RecordView:
        with self.reader(entity_type) as reader:
            record = reader.record(system, local_id)
            if record.version.status == "deleted":
                raise NotFoundError("That record has been deleted.")
            return entities.record_view(reader, record.version, record.entity)

    def entity(self, entity_type: str, euid: str, as_of: datetime | None = None) -> EntityView:
        """A retired EUID leads to its survivor. A time with no zone is in UTC."""
        with self.reader(entity_type) as reader:
            entity = reader.entity(euid)
            if as_of:
                time = as_of if as_of.tzinfo else as_of.replace(tzinfo=UTC)
                time = min(max(time, datetime(1970, 1, 1, tzinfo=UTC)), datetime(9999, 1, 1, tzinfo=UTC))
                return entities.heir_at(reader, entity, moment_at(reader.connection, time))
            for view in entities.present(reader, [euid]).values():
                return view
            raise NotFoundError(entities.fate_of(reader, entity))

    def entities(self, entity_type: str, euids: Collection[str]) -> dict[str, EntityView]:
        """By the EUID asked for. Those that lead nowhere are left out."""
        with self.reader(entity_type) as reader:
            return entities.present(reader, euids)

    def events(self, entity_type: str | None = None, after: int = 0, limit: int = 1000) -> tuple[list[Event], int]:
        """The next events in commit order, and the cursor to go on from."""
        with self.database.reading() as connection:
            if entity_type is not None:
                self._rulebook.rules(connection, entity_type)
            return history.read_events(connection, entity_type, after, limit)

    def history(self, entity_type: str, euid: str, before: int | None = None, limit: int = 100) -> list[Transaction]:
        """Newest first. Pass the last one's id as `before` for more."""
        with self.reader(entity_type) as reader:
            return history.transactions_of(reader, euid, before, limit)

    def former_euid(self, entity_type: str, euid: str, time: datetime) -> str | None:
        with self.reader(entity_type) as reader:
            return history.former_euid(reader, euid, time)

    def transaction(self, entity_type: str, transaction_id: int) -> TransactionDetail:
        with self.reader(entity_type) as reader:
            return history.transaction_detail(reader, transaction_id)

    def potential_duplicates(self, entity_type: str, after: int = 0, limit: int = 100) -> list[PotentialDuplicate]:
        """The open ones, by id."""
        with self.reader(entity_type) as reader:
            stored = reader.rules.model.model_id
            rows = open_rows(reader.connection, DuplicateRow, entity_type, after, limit) if stored else []
            return evidence.duplicate_views(reader, rows)

    def held_updates(self, entity_type: str, after: int = 0, limit: int = 100) -> list[HeldUpdate]:
        """The open ones, by id."""
        with self.reader(entity_type) as reader:
            stored = reader.rules.model.model_id
            rows = open_rows(reader.connection, HoldRow, entity_type, after, limit) if stored else []
            return evidence.hold_views(reader, rows)

    def assumed_matches(self, entity_type: str, euid: str) -> list[AssumedMatch]:
        with self.reader(entity_type) as reader:
            return evidence.matches_in(reader, euid)

    def match_sides(self, entity_type: str, match_id: int) -> tuple[list[RecordView], list[RecordView]]:
        """The two sets of records that undoing an assumed match would leave."""
        with self.reader(entity_type) as reader:
            return evidence.match_sides(reader, match_id)

    def judgements(self, entity_type: str, euid: str) -> list[Judgement]:
        with self.reader(entity_type) as reader:
            return evidence.judgements_on(reader, euid)

    def compare(self, entity_type: str, euid: str, other: str) -> Explanation:
        with self.reader(entity_type) as reader:
            return evidence.compare_entities(reader, euid, other)

    def explain(
        self, entity_type: str, pairs: Sequence[tuple[Sequence[RecordView], Sequence[RecordView]]]
    ) -> list[Explanation]:
        """The score of each two sets of records, which need not be stored ones."""
        sides = [([*map(entities.version_of, a)], [*map(entities.version_of, b)]) for a, b in pairs]
        return self.rules(entity_type).explain(sides)

    def preview_merge(self, entity_type: str, euid: str, other: str) -> EntityView:
        with self.reader(entity_type) as reader:
            return evidence.merged_view(reader, euid, other)

    def preview(self, entity_type: str, records: Sequence[RecordView]) -> EntityView:
        """The entity that any records would make, with no EUID and no locks."""
        with self.reader(entity_type) as reader:
            return evidence.imagined_view(reader, records)
