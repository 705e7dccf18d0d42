"""The cases that wait for a steward, filtered and in order."""

from collections.abc import Collection, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, Select, Subquery, and_, desc, exists, func, literal, null, or_, select
from sqlalchemy import case as sql_case

from mdm.model.matching import Threshold
from mdm.store import schema
from mdm.store.queue import replay_marks
from mdm.store.rows import highest, read_column, read_value
from mdm.store.schema import review_cases
from mdm.store.statements import one_of, upsert
from mdm.store.suspects import is_current

Kind = Literal["duplicate", "assumed", "held", "suspect"]
KINDS: tuple[Kind, ...] = ("duplicate", "suspect", "assumed", "held")

FEW_RECORDS = 20_000
"""Up to this size, a system's cases are found from its records. A larger one's turn up soon enough among all."""
# Compiling, or starting workers, takes longer than these queries run. A cached plan would read every case.
_PLANNING = (
    "SELECT set_config('jit', 'off', true), set_config('max_parallel_workers_per_gather', '0', true),"
    " set_config('plan_cache_mode', 'force_custom_plan', true)"
)
_waiting = schema.proposals.alias().c


class CaseFilter(BaseModel, frozen=True):
    kind: Kind = "duplicate"
    system: str = ""
    reason: str = ""
    least: float | None = Field(None, ge=0, le=100)
    most: float | None = Field(None, ge=0, le=100)
    """The bounds of the probability, in percent."""
    show: Literal["open", "mine", "unassigned", "assigned", "later"] = "open"
    sort: Literal["riskiest", "safest", "newest", "oldest", "sample", "teaching"] = "riskiest"
    """`sample` hands out assumed matches at random, and `teaching` whichever case would teach the matcher most."""

    @property
    def most_counted(self) -> int:
        """A filter by system has to look up each case's records."""
        return 500 if self.system else 10_000


class Case(BaseModel):
    kind: Kind
    case_id: int
    """For a suspect, its entity's."""
    record_a: int
    record_b: int
    """For a held update, both are its record."""
    entity_a: int | None
    entity_b: int | None
    """Only for a potential duplicate."""
    weight: float | None
    """For a suspect, its risk."""
    reason: str | None
    status: str
    ended_by: int | None
    is_open: bool
    assignee: str | None
    holder: str | None
    held_until: datetime | None
    sampled: bool | None
    deferrer: str | None
    note: str | None
    proposal_id: int | None
    is_queued: bool
    """A decision on it waits for the queue's replay."""

    @property
    def probability(self) -> float | None:
        return None if self.weight is None or self.kind == "suspect" else Threshold(weight=self.weight).chance

    @property
    def working(self) -> str | None:
        """Who has it open now."""
        return self.holder if self.held_until and self.held_until > datetime.now(UTC) else None

    def other_than(self, steward: str) -> str | None:
        """Who else has it, whether open or assigned."""
        return next((name for name in (self.working, self.assignee) if name and name != steward), None)


class Cases:
    """One entity type's cases, as one steward sees them. Those of `former` stewards count as nobody's."""

    def __init__(self, connection: Connection, entity_type: str, steward: str, former: Collection[str] = ()) -> None:
        self._connection, self._steward, self._former = connection, steward, former
        self._assignee = _unless(review_cases.c.assignee, former)
        self._is_queued = func.coalesce(review_cases.c.ticket, 0) > highest(connection, replay_marks.c.last_ticket)
        # Read first, since the planner would take a join with the models to leave hardly any cases.
        self._models = frozenset(read_column(connection, schema.models.c.model_id, entity_type=entity_type))
        self._few: dict[str, Sequence[int] | None] = {}
        if connection.dialect.name == "postgresql":
            connection.exec_driver_sql(_PLANNING)

    def page(self, wanted: CaseFilter, offset: int, limit: int) -> list[Case]:
        return self._read(self._ordered(wanted).offset(offset).limit(limit))

    def free(self, wanted: CaseFilter, limit: int) -> list[Case]:
        """Those that may be handed to the steward."""
        return self._read(self._ordered(wanted, is_free(self._steward, self._former)).limit(limit))

    def drawn(self, limit: int) -> list[Case]:
        """The assumed matches of the random sample that still await a verdict, and may be handed to the steward."""
        rows, query = self._filtered(CaseFilter(kind="assumed"), is_free(self._steward, self._former))
        sample = select(review_cases.c.case_id).filter_by(kind="assumed", sampled=True).correlate(None)
        return self._read(query.where(rows.c.case_id.in_(sample)).order_by(rows.c.case_id).limit(limit))

    def decided(self, limit: int) -> list[tuple[Case, bool]]:
        """The latest potential duplicates and assumed matches with a verdict, oldest first, and whether it is same."""
        rows, duplicates = self._all("duplicate")
        duplicates = duplicates.add_columns((rows.c.status == "same").label("same"), rows.c.ended_by.label("made"))
        duplicates = duplicates.where(rows.c.status.in_(("same", "different")))
        (rows, links), verdicts = self._all("assumed"), schema.match_reviews.alias()
        links = links.add_columns(verdicts.c.correct.label("same"), verdicts.c.transaction_id.label("made"))
        links = links.join(verdicts, verdicts.c.match_id == rows.c.case_id)
        found = [
            row
            for query in (duplicates, links)
            for row in self._connection.execute(query.order_by(desc("made")).limit(limit)).mappings()
        ]
        found.sort(key=lambda row: row["made"] or 0)
        return [(Case.model_validate(row), bool(row["same"])) for row in found[-limit:]]

    def homes(self, record_ids: Collection[int]) -> dict[int, tuple[int, int]]:
        """Each record's entity, and how many active records that has."""
        record, fellow = schema.records.c, schema.records.alias().c
        size = select(func.count()).where(fellow.entity_id == record.entity_id, fellow.status == "active")
        query = select(record.record_id, record.entity_id, size.scalar_subquery())
        rows = self._connection.execute(query.where(one_of(record.record_id, [*record_ids])))
        return {record_id: (entity_id, count) for record_id, entity_id, count in rows}

    def count(self, wanted: CaseFilter) -> int:
        """Stops at one more than `most_counted`."""
        rows, query = self._filtered(wanted)
        some = query.with_only_columns(rows.c.case_id).limit(wanted.most_counted + 1).subquery()
        return self._connection.scalar(select(func.count()).select_from(some)) or 0

    def numbered(self, kind: Kind, ids: Sequence[int]) -> list[Case]:
        """Whether open or not, in the order asked for."""
        rows, query = self._all(kind)
        found = {case.case_id: case for case in self._read(query.where(rows.c.case_id.in_(ids)))}
        return [found[number] for number in dict.fromkeys(ids) if number in found]

    def reopened(self, case: Case) -> Case | None:
        """The open case about the same records. Undoing a decision may bring one back under a new number."""
        rows, query = self._all(case.kind)
        if case.kind == "duplicate":
            ends = (case.entity_a, case.entity_b)
            query = query.where(rows.c.entity_a.in_(ends), rows.c.entity_b.in_(ends))
        elif case.kind == "suspect":
            query = query.where(rows.c.case_id == case.case_id)
        else:
            query = query.where(rows.c.record_a == case.record_a, rows.c.record_b == case.record_b)
        return next(iter(self._read(query.where(_is_open(case.kind, rows)))), None)

    def _read(self, query: Select[Any]) -> list[Case]:
        return [Case.model_validate(row) for row in self._connection.execute(query).mappings()]

    def _all(self, kind: Kind) -> tuple[Subquery, Select[Any]]:
        rows, cases, proposed = _rows(kind, self._models), review_cases.c, schema.proposals.c
        state = (
            self._assignee.label("assignee"),
            _unless(cases.holder, self._former).label("holder"),
            self._is_queued.label("is_queued"),
            cases.held_until,
            cases.sampled,
            cases.deferrer,
            cases.note,
            proposed.proposal_id,
        )
        query = select(literal(kind).label("kind"), rows, _is_open(kind, rows).label("is_open"), *state)
        query = query.select_from(rows)
        query = query.outerjoin(review_cases, and_(cases.kind == kind, cases.case_id == rows.c.case_id))
        return rows, query.outerjoin(schema.proposals, and_(proposed.kind == kind, proposed.case_id == rows.c.case_id))

    def _filtered(self, wanted: CaseFilter, *marks: ColumnElement[bool]) -> tuple[Subquery, Select[Any]]:
        """`marks` are further conditions on the cases that a steward has touched."""
        rows, query = self._all(wanted.kind)
        case_row = review_cases.c
        shown: dict[str, ColumnElement[bool]] = {
            "open": case_row.deferrer.is_(None),
            "later": case_row.deferrer.is_not(None),
            "mine": and_(case_row.deferrer.is_(None), case_row.assignee == self._steward),
            "assigned": self._assignee.is_not(None),
            "unassigned": and_(case_row.deferrer.is_(None), self._assignee.is_(None)),
        }
        # Subqueries, in place of conditions on the joined tables. PostgreSQL would take those to leave hardly any rows,
        # and so would sort every case where it could read the first few from an index.
        waits = exists().where(_waiting.kind == wanted.kind, _waiting.case_id == rows.c.case_id)
        fits = and_(~self._is_queued, shown[wanted.show], *marks)
        unfit = exists().where(case_row.kind == wanted.kind, case_row.case_id == rows.c.case_id, fits.is_not(True))
        query = query.where(_is_open(wanted.kind, rows), ~waits, ~unfit.correlate_except(review_cases))
        if wanted.show in ("later", "mine", "assigned"):  # No case that is untouched is any of these.
            touched = select(case_row.case_id).where(case_row.kind == wanted.kind, shown[wanted.show]).correlate(None)
            query = query.where(rows.c.case_id.in_(touched))
        if wanted.reason:
            query = query.where(rows.c.reason == wanted.reason)
        if wanted.least:
            query = query.where(rows.c.weight >= _bits(wanted.least))
        if wanted.most is not None and wanted.most < 100:
            query = query.where(rows.c.weight <= _bits(wanted.most))
        if wanted.system:
            query = query.where(self._has_record_of(wanted.system, rows))
        return rows, query

    def _has_record_of(self, system: str, rows: Subquery) -> ColumnElement[bool]:
        records, sides = schema.records.c, (rows.c.record_a, rows.c.record_b)
        if system not in self._few:
            # As a range in order, so that the index is used even for a large system whose records came last.
            of_system = (
                select(records.record_id)
                .where(records.system >= system, records.system <= system)
                .order_by(records.system)
            )
            ids = self._connection.scalars(of_system.limit(FEW_RECORDS + 1)).all()
            self._few[system] = ids if len(ids) <= FEW_RECORDS else None
        if (few := self._few[system]) is not None:
            return or_(*(one_of(side, few) for side in sides))
        return or_(
            *(select(records.system).where(records.record_id == side).scalar_subquery() == system for side in sides)
        )

    def _ordered(self, wanted: CaseFilter, *marks: ColumnElement[bool]) -> Select[Any]:
        rows, query = self._filtered(wanted, *marks)
        if wanted.show == "later":
            query = query.order_by(review_cases.c.deferred_at)
        if wanted.sort in ("newest", "oldest"):
            return query.order_by(rows.c.case_id.desc() if wanted.sort == "newest" else rows.c.case_id)
        # The riskiest is where the index is likeliest to be wrong: a strong pair left apart, or a weak one joined.
        falling = (wanted.kind in ("duplicate", "suspect")) != (wanted.sort == "safest")
        if falling and wanted.kind == "assumed":  # The index, read backwards.
            return query.order_by(rows.c.weight.desc(), rows.c.case_id.desc())
        return query.order_by(rows.c.weight.desc() if falling else rows.c.weight, rows.c.case_id)


def is_free(steward: str, former: Collection[str]) -> ColumnElement[bool]:
    """Nobody else has the case, whether open or assigned."""
    assignee = review_cases.c.assignee
    return or_(assignee.is_(None), assignee.in_([steward, *former])) & is_unopened(steward, former)


def is_unopened(steward: str, former: Collection[str]) -> ColumnElement[bool]:
    """Nobody else has the case open."""
    marks = review_cases.c
    return or_(marks.holder.is_(None), marks.holder.in_([steward, *former]), marks.held_until <= datetime.now(UTC))


def _unless(name: ColumnElement[str], former: Collection[str]) -> ColumnElement[str]:
    return sql_case((name.in_(former), null()), else_=name) if former else name


def _is_open(kind: Kind, rows: Subquery) -> ColumnElement[bool]:
    if kind != "assumed":
        return rows.c.status == "open"
    return and_(rows.c.status == "active", ~exists().where(schema.match_reviews.c.match_id == rows.c.case_id))


def _bits(percent: float) -> float:
    return Threshold(probability=min(max(percent / 100, 1e-12), 1 - 1e-12)).bits


@lru_cache(64)  # Making its columns takes longer than most queries of them run.
def _rows(kind: Kind, models: frozenset[int]) -> Subquery:
    """Each kind's table, in the columns of `Case`."""
    columns: tuple[ColumnElement[Any], ...]
    if kind == "duplicate":
        row = schema.potential_duplicates.c
        columns = (row.duplicate_id, row.record_a, row.record_b, row.entity_a, row.entity_b, row.reason)
    elif kind == "suspect":
        row = schema.suspects.c
        columns = (row.entity_id, row.record_a, row.record_b, null(), null(), row.reason)
    elif kind == "assumed":
        row = schema.assumed_matches.c
        columns = (row.match_id, row.record_id, row.partner_id, null(), null(), row.rule)
    else:
        row = schema.held_updates.c
        columns = (row.hold_id, row.record_id, row.record_id, null(), null(), null())
    names = ("case_id", "record_a", "record_b", "entity_a", "entity_b", "reason")
    named = (column.label(name) for column, name in zip(columns, names, strict=True))
    if kind == "suspect":  # One that has changed waits to be examined again.
        status = sql_case((is_current(row.entity_id, row.transaction_id), row.status), else_="moot")
        query = select(*named, row.risk.label("weight"), status.label("status"), null().label("ended_by"))
    else:
        query = select(*named, row.weight, row.status, row.ended_by)
    return query.where(row.model_id.in_(sorted(models))).subquery()


def mark_cases(
    connection: Connection,
    kind: Kind,
    ids: Sequence[int],
    marks: dict[str, Any],
    provided: ColumnElement[bool] | None = None,
) -> int:
    """How many were marked. A case that a steward has touched before is marked only if it meets `provided`."""
    if not ids:
        return 0
    rows = [{"kind": kind, "case_id": number, **marks} for number in sorted(set(ids))]
    query = upsert(connection, review_cases).values(rows)
    query = query.on_conflict_do_update(index_elements=["kind", "case_id"], set_=marks, where=provided)
    return len(connection.execute(query.returning(review_cases.c.case_id)).all())


def is_queued(connection: Connection, kind: Kind, case_id: int) -> bool:
    ticket = read_value(connection, review_cases.c.ticket, kind=kind, case_id=case_id)
    return bool(ticket and ticket > highest(connection, replay_marks.c.last_ticket))


def release_cases(connection: Connection, steward: str, but: Case) -> None:
    marks = review_cases.c
    others = (marks.holder == steward) & ((marks.kind != but.kind) | (marks.case_id != but.case_id))
    connection.execute(review_cases.update().where(others).values(holder=None))
