"""Who has which case: handing out, assigning and putting off."""

import random
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from mdm.services.live.errors import NotFoundError
from mdm.store import schema
from mdm.store.cases import Case, CaseFilter, Cases, Kind, mark_cases, release_cases
from mdm.store.database import Database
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
    def __init__(self, database: Database, entity_type: str, steward: str) -> None:
        self._database, self._entity_type, self._steward = database, entity_type, steward

    def next_case(self, wanted: CaseFilter) -> Case | None:
        """The first case that nobody else has, and the steward's own before the rest. It is then the steward's."""
        if wanted.sort == "sample" and wanted.kind == "assumed":
            return self._draw()
        for selection in [wanted.model_copy(update={"show": "mine"}), wanted] if wanted.show == "open" else [wanted]:
            while True:
                with self._database.reading() as connection:
                    found = Cases(connection, self._entity_type, self._steward).free(selection, _AT_ONCE)
                if not found:
                    break
                if case := next(filter(self.claim, found), None):
                    return case
        return None

    def claim(self, case: Case, **marks: Any) -> bool:
        """False if another steward has it. A steward has one case open at a time."""
        lease = {"holder": self._steward, "held_until": datetime.now(UTC) + LEASE}
        with self._database.writing() as connection:
            won = mark_cases(connection, case.kind, [case.case_id], lease | marks, free_for=self._steward)
        if won:
            # Apart from the claim, so that two stewards who swap cases cannot lock each other out.
            with self._database.writing() as connection:
                release_cases(connection, self._steward, but=case)
        return bool(won)

    def reopened(self, kind: Kind, case_id: int) -> Case | None:
        """Hands back a case whose decision was undone."""
        with self._database.reading() as connection:
            cases = Cases(connection, self._entity_type, self._steward)
            case = cases.reopened(old := find_case(cases, kind, case_id))
        if case:
            self.claim(case, sampled=old.sampled, assignee=old.assignee)
        return case

    def assign(self, kind: Kind, ids: Sequence[int], assignee: str | None) -> None:
        """Takes the cases from whoever has them."""
        with self._database.writing() as connection:
            mark_cases(connection, kind, ids, {"assignee": assignee, "holder": None})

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
        """Any assumed match, with equal chances. A draw that already has a verdict counts with that verdict: passing
        it over would flatter the matcher, since stewards look at the weakest matches first."""
        with self._database.reading() as connection:
            population = range(1, highest(connection, schema.assumed_matches.c.match_id) + 1)
            drawn = random.sample(population, min(_DRAWS, len(population)))
            cases = Cases(connection, self._entity_type, self._steward).numbered("assumed", drawn)
        for place, case in enumerate(cases):
            if case.is_open and not case.proposal_id and not case.deferrer and self.claim(case, sampled=True):
                passed = [earlier.case_id for earlier in cases[:place]]
                with self._database.writing() as connection:
                    change_rows(connection, schema.match_reviews, {"sampled": True}, match_id=passed)
                return case
        return None
