"""Who has which case: handing out, assigning and putting off."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, func, or_, select

from mdm.stewardship.review.cases import Case, CaseFilter, Cases, Kind, is_free
from mdm.store import schema
from mdm.store.database import Database
from mdm.store.schema import review_cases
from mdm.store.statements import upsert

LEASE = timedelta(minutes=15)
"""How long a case stays with a steward who opened it and went away."""
_AT_ONCE = 20
_DRAWS = 500


class Dealer:
    def __init__(self, database: Database, entity_type: str, steward: str) -> None:
        self._database, self._entity_type, self._steward = database, entity_type, steward

    def next_case(self, wanted: CaseFilter) -> Case | None:
        """The first case that nobody else has, and the steward's own before the rest. It is then the steward's."""
        if wanted.sort == "sample" and wanted.kind == "assumed":
            return self._draw()
        for own in [wanted.model_copy(update={"show": "mine"}), wanted] if wanted.show == "open" else [wanted]:
            while True:
                with self._database.reading() as connection:
                    found = Cases(connection, self._entity_type, self._steward).free(own, _AT_ONCE)
                if not found:
                    break
                if case := next(filter(self.claim, found), None):
                    return case
        return None

    def claim(self, case: Case, **marks: Any) -> bool:
        """False if another steward has it. A steward has one case open at a time."""
        own = review_cases.c
        allowed = is_free(self._steward) & or_(own.assignee.is_(None), own.assignee == self._steward)
        lease = {"holder": self._steward, "held_until": datetime.now(UTC) + LEASE}
        with self._database.writing() as connection:
            won = _set(connection, case.kind, [case.case_id], lease | marks, allowed)
        if won:
            # Apart from the claim, so that two stewards who swap cases cannot lock each other out.
            others = (own.holder == self._steward) & ((own.kind != case.kind) | (own.case_id != case.case_id))
            with self._database.writing() as connection:
                connection.execute(review_cases.update().where(others).values(holder=None))
        return bool(won)

    def reopened(self, kind: Kind, case_id: int) -> Case | None:
        """Hands back a case whose decision was undone."""
        with self._database.reading() as connection:
            cases = Cases(connection, self._entity_type, self._steward)
            case = cases.reopened(old := cases.one(kind, case_id))
        if case:
            self.claim(case, sampled=old.sampled, assignee=old.assignee)
        return case

    def assign(self, kind: Kind, ids: Sequence[int], assignee: str | None) -> None:
        """Takes the cases from whoever has them."""
        with self._database.writing() as connection:
            _set(connection, kind, ids, {"assignee": assignee, "holder": None})

    def defer(self, kind: Kind, ids: Sequence[int], note: str | None, at: datetime) -> None:
        marks = {"deferrer": self._steward, "deferred_at": at, "holder": None} | ({"note": note} if note else {})
        with self._database.writing() as connection:
            _set(connection, kind, ids, marks)

    def annotate(self, kind: Kind, case_id: int, note: str) -> None:
        with self._database.writing() as connection:
            _set(connection, kind, [case_id], {"note": note})

    def resume(self, deferred_at: datetime) -> int:
        own = review_cases.c
        query = review_cases.update().where(own.deferrer == self._steward, own.deferred_at == deferred_at)
        with self._database.writing() as connection:
            return connection.execute(query.values(deferrer=None, deferred_at=None)).rowcount

    def _draw(self) -> Case | None:
        """Any assumed match, with equal chances. A draw that already has a verdict counts with that verdict: passing
        it over would flatter the matcher, since stewards look at the weakest matches first."""
        numbers, reviews = schema.assumed_matches.c.match_id, schema.match_reviews
        with self._database.reading() as connection:
            population = range(1, (connection.scalar(select(func.max(numbers))) or 0) + 1)
            drawn = random.sample(population, min(_DRAWS, len(population)))
            cases = Cases(connection, self._entity_type, self._steward).numbered("assumed", drawn)
        for place, case in enumerate(cases):
            if case.is_open and not case.proposal_id and not case.deferrer and self.claim(case, sampled=True):
                passed = reviews.c.match_id.in_([own.case_id for own in cases[:place]])
                with self._database.writing() as connection:
                    connection.execute(reviews.update().where(passed).values(sampled=True))
                return case
        return None


def _set(
    connection: Connection,
    kind: Kind,
    ids: Sequence[int],
    values: dict[str, Any],
    provided: ColumnElement[bool] | None = None,
) -> int:
    if not ids:
        return 0
    rows = upsert(connection, review_cases).values(
        [{"kind": kind, "case_id": number, **values} for number in sorted(set(ids))]
    )
    query = rows.on_conflict_do_update(index_elements=["kind", "case_id"], set_=values, where=provided)
    return len(connection.execute(query.returning(review_cases.c.case_id)).all())
