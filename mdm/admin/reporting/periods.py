"""The days that a report covers, and their tallies."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass
from datetime import date, timedelta
from typing import Literal, Self

from sqlalchemy import select

from mdm.model.errors import InputError
from mdm.store.database import Database
from mdm.store.tallies import tallies, today

Step = Literal["day", "week", "month"]

_USUAL_DAYS, _MOST_STEPS = {"day": 29, "week": 7 * 11, "month": 335}, 400


@dataclass(frozen=True)
class Period:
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

    def label(self, day: date) -> str:
        return f"{day:%Y-%m}" if self.step == "month" else day.isoformat()


def read_tallies(
    store: Database, entity_type: str, period: Period, measures: Collection[str]
) -> Counter[tuple[date, str, str]]:
    """By step, measure and subject."""
    query = select(tallies.c.day, tallies.c.measure, tallies.c.subject, tallies.c["count"]).where(
        tallies.c.entity_type == entity_type,
        tallies.c.measure.in_(measures),
        tallies.c.day.between(period.start, period.end),
    )
    counts = Counter[tuple[date, str, str]]()
    with store.glancing() as connection:
        for day, measure, subject, number in connection.execute(query):
            counts[_first_day(day, period.step), measure, subject] += number
    return counts


def _first_day(day: date, step: Step) -> date:
    return day.replace(day=1) if step == "month" else day - timedelta(day.weekday() * (step == "week"))
