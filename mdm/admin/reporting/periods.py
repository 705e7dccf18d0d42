"""The days that a report covers, and their tallies."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Literal, Self

from mdm.admin.reporting.tallying import midnight
from mdm.model.errors import InputError
from mdm.store.database import Database
from mdm.store.tallies import tallies_of, today

Step = Literal["day", "week", "month"]

_USUAL_DAYS, _MOST_STEPS = {"day": 29, "week": 7 * 11, "month": 335}, 400


@dataclass(frozen=True)
class ReportPeriod:
    """In UTC, with both ends included. Weeks start on Monday."""

    start: date
    end: date
    step: Step

    @classmethod
    def of(cls, step: Step = "day", start: date | None = None, end: date | None = None) -> Self:
        end = end or today()
        if not all(1970 <= day.year < 9999 for day in (start or end, end)):
            raise InputError("Give dates from the year 1970 on.")
        period = cls(start or _first_day(end - timedelta(_USUAL_DAYS[step]), step), end, step)
        if period.start > period.end:
            raise InputError("The first day is after the last. Swap them.")
        if (period.end - period.start).days > _MOST_STEPS * {"day": 1, "week": 7, "month": 30}[step]:
            raise InputError(f"A report covers at most {_MOST_STEPS} {step}s. Choose fewer, or a longer step.")
        return period

    @property
    def steps(self) -> list[date]:
        """The first day of each."""
        days = (self.start + timedelta(number) for number in range((self.end - self.start).days + 1))
        return sorted({_first_day(day, self.step) for day in days})

    @property
    def times(self) -> tuple[datetime, datetime]:
        """Its first moment, and the first that follows it."""
        return midnight(self.start), midnight(self.end + timedelta(1))

    def label(self, day: date) -> str:
        return f"{day:%Y-%m}" if self.step == "month" else day.isoformat()


def read_tallies(
    store: Database, entity_type: str, period: ReportPeriod, measures: Collection[str]
) -> Counter[tuple[date, str, str]]:
    """By step, measure and subject."""
    counts = Counter[tuple[date, str, str]]()
    with store.glancing() as connection:
        for day, measure, subject, number in tallies_of(connection, entity_type, measures, period.start, period.end):
            counts[_first_day(day, period.step), measure, subject] += number
    return counts


def _first_day(day: date, step: Step) -> date:
    return day.replace(day=1) if step == "month" else day - timedelta(day.weekday() * (step == "week"))
