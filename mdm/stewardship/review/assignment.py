"""Who has which case: handing out, assigning and putting off."""

import random
from collections.abc import Collection, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from mdm.services.live.errors import NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.stewardship.review.teaching import teaching_cases
from mdm.store import schema
from mdm.store.cases import Case, CaseFilter, Cases, Kind, is_free, is_unopened, mark_cases, release_cases
from mdm.store.database import Connection
from mdm.store.rows import change_rows, highest
from mdm.store.schema import review_cases

LEASE = timedelta(minutes=15)
"""How long a case stays with a steward who opened it and went away."""
_AT_ONCE = 20
_DRAWS = 500


def find_case(cases: Cases, kind: Kind, case_id: int) -> Case:
    if not (found := cases.numbered(kind, [case_id])):
        raise NotFoundError("There is no such case.")
    return found[0]


class Assignments:
    def __init__(self, live: LiveIndex, entity_type: str, steward: str, former: Collection[str] = ()) -> None:
        self._live, self._database = live, live.database
        self._entity_type, self._steward, self._former = entity_type, steward, former

    def cases(self, connection: Connection) -> Cases:
        return Cases(connection, self._entity_type, self._steward, self._former)

    def next_case(self, wanted: CaseFilter) -> Case | None:
        """The first case that nobody else has, and the steward's own before the rest. It is then the steward's."""
        if wanted.sort == "sample" and wanted.kind == "assumed":
            return self._draw()
        if wanted.sort == "teaching":
            with self._live.reader(self._entity_type) as reader:
                found = teaching_cases(self.cases(reader.connection), reader, _AT_ONCE)
            return next(filter(self.claim, found), None)
        for selection in [wanted.model_copy(update={"show": "mine"}), wanted] if wanted.show == "open" else [wanted]:
            while True:
                with self._database.reading() as connection:
                    found = self.cases(connection).free(selection, _AT_ONCE)
                if not found:
                    break
                if case := next(filter(self.claim, found), None):
                    return case
        return None

    def claim(self, case: Case, **marks: Any) -> bool:
        """False if another steward has it. A steward has one case open at a time."""
        lease = {"holder": self._steward, "held_until": datetime.now(UTC) + LEASE}
        with self._database.writing() as connection:
            won = mark_cases(connection, case.kind, [case.case_id], lease | marks, is_free(self._steward, self._former))
        if won:
            # Apart from the claim, so that two stewards who swap cases cannot lock each other out.
            with self._database.writing() as connection:
                release_cases(connection, self._steward, but=case)
        return bool(won)

    def reopened(self, kind: Kind, case_id: int) -> Case | None:
        """Hands back a case whose decision was undone."""
        with self._database.reading() as connection:
            cases = self.cases(connection)
            case = cases.reopened(old := find_case(cases, kind, case_id))
        if case:
            self.claim(case, assignee=old.assignee)
        return case

    def assign(self, kind: Kind, ids: Sequence[int], assignee: str | None, take_over: bool = False) -> int:
        """How many it assigned. A case that another steward has open is left with them, unless it is taken over."""
        provided = None if take_over else is_unopened(self._steward, self._former)
        with self._database.writing() as connection:
            return mark_cases(connection, kind, ids, {"assignee": assignee, "holder": None}, provided)

    def defer(self, kind: Kind, ids: Sequence[int], note: str | None, at: datetime) -> None:
        marks = {"deferrer": self._steward, "deferred_at": at, "holder": None} | ({"note": note} if note else {})
        with self._database.writing() as connection:
            mark_cases(connection, kind, ids, marks)

    def annotate(self, kind: Kind, case_id: int, note: str) -> None:
        with self._database.writing() as connection:
            mark_cases(connection, kind, [case_id], {"note": note})

    def resume(self, deferred_at: datetime) -> int:
        resumed = {"deferrer": None, "deferred_at": None}
        with self._database.writing() as connection:
            return change_rows(connection, review_cases, resumed, deferrer=self._steward, deferred_at=deferred_at)

    def _draw(self) -> Case | None:
        """Any assumed match that has no verdict, with equal chances.

        Those that were drawn before and still lack one come first, or the hard ones would drop out of the sample."""
        with self._database.reading() as connection:
            cases, population = (
                self.cases(connection),
                range(1, highest(connection, schema.assumed_matches.c.match_id) + 1),
            )
            found = cases.drawn(_AT_ONCE) + cases.numbered(
                "assumed", random.sample(population, min(_DRAWS, len(population)))
            )
        for case in found:
            is_waiting = case.proposal_id or case.is_queued or case.deferrer
            if case.is_open and not is_waiting and self.claim(case, sampled=True):
                return case.model_copy(update={"sampled": True})
        return None
