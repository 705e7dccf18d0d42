"""Questions and answers in a notebook."""

import builtins
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
import polars as pl

from mdm.api.notebook.views import Pair, Row
from mdm.match.arrays import Ints, pack, where_true
from mdm.match.scoring import probability
from mdm.model.errors import InputError
from mdm.pipelines.matching.run import MatchRun
from mdm.resolve.accuracy import Accuracy
from mdm.resolve.questions import Answered, Progress, Question, choose
from mdm.services.matching.labels import PAIR, SAME_ENTITY, WEAK_LINK, JudgedPairs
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
        return choose(self._open(questions), self.answers, checked_count(count))

    def after(self, results: MatchResults, questions: list[Question], judged: JudgedPairs) -> "Lessons":
        ids, rows = results.match.ids, np.arange(len(results.entity))
        asked = {_rows_of(question): question for question in questions}
        answers = [
            Answered(asked.get((a, b)) or Question((a, b), bool(results.entity[a] == results.entity[b]), 0), same)
            for a, b, same in zip(*(column.tolist() for column in judged.numbered(ids, rows, True)[:3]), strict=True)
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


def checked_count(count: int) -> int:
    if not (isinstance(count, int) and count > 0):
        raise InputError("The count of questions must be a whole number from 1.")
    return count


def _rows_of(question: Question) -> tuple[int, int]:
    a, b = cast(tuple[int, int], question.key)
    return min(a, b), max(a, b)


def question_table(run: MatchRun, questions: list[Question], row: Callable[[int], Row]) -> pl.DataFrame:
    table = _as_asked(run, questions)
    values = {
        f"record_{side}": pl.Series(
            [" | ".join([*row(_rows_of(question)[place]).values()][2:]) for question in questions], dtype=pl.String
        )
        for place, side in enumerate("ab")
    }
    chance = pl.Series(probability(table["weight"].to_numpy()).round(6))
    return table.with_columns(probability=chance, decision=pl.lit(None, pl.String), **values)


def with_answers(earlier: JudgedPairs | None, new: JudgedPairs, run: MatchRun, asked: list[Question]) -> JudgedPairs:
    """As in a hub, `same` for two entities that were up for review covers all their records."""
    results, names = run.results, run.results.match.ids
    rows = new.rows.update(_as_asked(run, asked).select(*PAIR, "weight", "reason"), on=PAIR)
    rows = rows.with_columns(pl.col("weight") - results.match.model.calibration)
    labels = new.numbered(names, np.arange(len(names)), whole=True)
    a, b = results.entity.take(labels.left), results.entity.take(labels.right)
    reviews = results.duplicates()
    reviewed = np.isin(pack(np.minimum(a, b), np.maximum(a, b)), pack(*reviews["entity_a", "entity_b"].to_numpy().T))
    records = pl.DataFrame({"entity": results.entity}).with_row_index("row")
    shown = records[np.concatenate([side[labels.same & reviewed] for side in (labels.left, labels.right)])]
    fellows = shown.join(records, on="entity", maintain_order="left").filter(pl.col("row") != pl.col("row_right"))
    implied = run.sides(fellows["row"], fellows["row_right"]).select(*PAIR, reason=pl.lit(SAME_ENTITY), same=True)
    rows = pl.concat([implied, *([earlier.rows] if earlier else []), rows], how="diagonal")
    # Nothing is implied of an entity that holds two records judged different.
    parted = names[where_true(np.isin(results.entity, a[~labels.same & (a == b)]))]
    is_parted = pl.struct(system="system_a", local_id="local_id_a").is_in(parted.to_struct().implode())
    return replace(new, rows=rows.filter(~(is_parted & pl.col("reason").eq_missing(SAME_ENTITY))))


def _as_asked(run: MatchRun, questions: list[Question]) -> pl.DataFrame:
    a, b = (pl.Series([_rows_of(question)[side] for question in questions], dtype=pl.Int64) for side in (0, 1))
    return run.sides(a, b).with_columns(
        weight=pl.Series([question.weight for question in questions], dtype=pl.Float64).round(2),
        reason=pl.Series([question.reason or WEAK_LINK for question in questions], dtype=pl.String),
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
