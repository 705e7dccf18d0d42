"""Each steward's latest decisions, so that one can be undone after its notice has gone."""

from datetime import datetime

from pydantic import BaseModel

from mdm.stewardship.review.deciding import Decided
from mdm.store.cases import Kind
from mdm.store.database import Database
from mdm.store.rows import change_rows, delete_rows, put_row, read_column, read_rows
from mdm.store.schema import recent_decisions

KEPT = 100
_MOST_EUIDS = 3


class RecentDecision(BaseModel):
    decided_at: datetime
    outcome: str
    token: str | None
    """For `Decisions.undo`."""
    euids: list[str]
    """The first few that it concerned."""
    kind: Kind | None
    left_cases: list[int]


class RecentDecisions:
    def __init__(self, database: Database, entity_type: str, steward: str) -> None:
        self._database, self._whose = database, {"steward": steward, "entity_type": entity_type}

    def read(self) -> list[RecentDecision]:
        """Newest first."""
        with self._database.reading() as connection:
            rows = read_rows(connection, recent_decisions, **self._whose)
        return [RecentDecision.model_validate(row) for row in reversed(rows)]

    def add(self, receipt: Decided, outcome: str) -> None:
        """One that can neither be undone nor left a case behind is not worth listing."""
        if not (receipt.token or receipt.left):
            return
        decision = RecentDecision(
            decided_at=receipt.at,
            outcome=outcome,
            token=receipt.token,
            euids=[*dict.fromkeys(done.euid for done in receipt.done if done.euid)][:_MOST_EUIDS],
            kind=receipt.left[0][0].kind if receipt.left else None,
            left_cases=[case.case_id for case, _ in receipt.left if case.kind == receipt.left[0][0].kind],
        )
        with self._database.writing() as connection:
            put_row(connection, recent_decisions, self._whose | decision.model_dump())
            times = sorted(read_column(connection, recent_decisions.c.decided_at, **self._whose))
            delete_rows(connection, recent_decisions, **self._whose, decided_at=times[:-KEPT])

    def undone(self, token: str) -> None:
        with self._database.writing() as connection:
            change_rows(connection, recent_decisions, {"token": None}, **self._whose, token=token)
