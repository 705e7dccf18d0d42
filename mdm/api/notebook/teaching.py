"""Questions and answers in a notebook."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from mdm.api.notebook.views import Pair, Row
from mdm.match.arrays import Ints
from mdm.match.scoring import probability
from mdm.model.errors import InputError
from mdm.pipelines.matching.run import MatchRun
from mdm.resolve.accuracy import Accuracy
from mdm.resolve.questions import Answered, Progress, Question, choose
from mdm.services.matching.labels import JudgedPairs
from mdm.services.matching.results import MatchResults

_KEYS = {"s": "same", "d": "different", "u": "unsure"}


@dataclass(frozen=True)
class Lessons:
    untaught: Ints
    """Each row's entity before any answer."""
    answers: tuple[Answered, ...] = ()
    passed: frozenset[tuple[int, int]] = frozenset()
    """The pairs of rows that were answered as unsure."""

    def choose(self, questions: list[Question], count: int) -> list[Question]:
        if not (isinstance(count, int) and count > 0):
            raise InputError("The count of questions must be a whole number from 1.")
        return choose(self._open(questions), self.answers, count)

    def after(self, results: MatchResults, questions: list[Question], judged: JudgedPairs) -> "Lessons":
        ids, rows = results.match.ids, np.arange(len(results.entity))
        asked = {_rows_of(question): question for question in questions}
        answers = [
            Answered(asked.get((a, b)) or Question((a, b), bool(results.entity[a] == results.entity[b]), 0), same)
            for a, b, same in zip(*(column.tolist() for column in judged.numbered(ids, rows, True)), strict=True)
        ]
        unsure = replace(judged, rows=judged.unsure).numbered(ids, rows, True)
        passed = self.passed | set(zip(unsure.left.tolist(), unsure.right.tolist(), strict=True))
        return Lessons(self.untaught, (*self.answers, *answers), passed)

    def progress(self, results: MatchResults, questions: list[Question]) -> str:
        change = Accuracy.of(results.entity, self.untaught)
        return (
            f"{Progress.of(self.answers, bool(self._open(questions)))} With what the model has learnt, "
            f"{change.claimed - change.right:,} pairs of records are joined, and {change.real - change.right:,} parted."
        )

    def _open(self, questions: list[Question]) -> list[Question]:
        return [question for question in questions if _rows_of(question) not in self.passed]


def _rows_of(question: Question) -> tuple[int, int]:
    a, b = cast(tuple[int, int], question.key)
    return min(a, b), max(a, b)


def question_table(run: MatchRun, questions: list[Question], row: Callable[[int], Row]) -> pl.DataFrame:
    a, b = (pl.Series([_rows_of(question)[side] for question in questions], dtype=pl.Int64) for side in (0, 1))
    values = {
        f"record_{side}": pl.Series([" | ".join([*row(number).values()][2:]) for number in rows], dtype=pl.String)
        for side, rows in (("a", a), ("b", b))
    }
    return run.sides(a, b).with_columns(
        probability=pl.Series(probability(np.array([question.weight for question in questions])).round(6)),
        decision=pl.Series([None] * len(questions), dtype=pl.String),
        **values,
    )


def ask(
    questions: pl.DataFrame, explain: Callable[[tuple[str, str], tuple[str, str]], Pair]
) -> tuple[pl.DataFrame, bool]:
    """The questions that were answered, and whether the user wants more."""
    show, decisions = getattr(builtins, "display", print), []  # A notebook has `display`.
    for row in questions.iter_rows(named=True):
        show(explain((row["system_a"], row["local_id_a"]), (row["system_b"], row["local_id_b"])))
        while (key := input("(s)ame, (d)ifferent, (u)nsure or (q)uit? ").strip().lower()[:1]) not in (*_KEYS, "q"):
            pass
        if key == "q":
            break
        decisions.append(_KEYS[key])
    answered = questions.head(len(decisions)).with_columns(decision=pl.Series(decisions, dtype=pl.String))
    return answered, 0 < len(decisions) == len(questions)
