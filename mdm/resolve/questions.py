"""Which pairs to ask somebody about, and what the answers have shown. Notebooks, the terminal and the pages share it.

A question is worth the chance that the matcher has the pair wrong, times the pairs of records that hang on it. That
chance starts from the weight, and follows the answers to questions of the same sort.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from mdm.model.counts import count_of

_BAND = 3
"""Bits."""
_PRIOR_ANSWERS = 4
_LEAST, _MOST = 0.15, 0.7
"""How often a review may be taken for a match before any answer, since its probability can be far off."""
_DOUBT = 3
"""A merge's weight is divided by this, since a wrong model gives its false merges high weights too."""
_REPEAT = 0.8
"""Each question of one sort makes the next in the same batch worth this share, as they teach the same lesson."""
_STAKE = 0.6
"""The power of the stake that counts. Two large entities that are one have mostly merged already."""
_NON_MATCH_EVERY = 4
_RECENT = 20


class Question(NamedTuple):
    key: Hashable
    """The asker's own name for the pair."""
    merged: bool
    weight: float
    reason: str = ""
    """Why it is not merged."""
    stake: int = 1
    """The pairs of records that the answer settles."""
    entities: tuple[int, ...] = ()

    @property
    def sort(self) -> tuple[bool, str, int]:
        return self.merged, self.reason, int(self.weight // _BAND)

    @property
    def expected_wrong(self) -> float:
        if self.merged:
            return float(1 / (1 + 2 ** min(self.weight / _DOUBT, 60)))
        return float(min(max(1 / (1 + 2 ** min(-self.weight, 60)), _LEAST), _MOST))


class Answered(NamedTuple):
    question: Question
    same: bool

    @property
    def overturned(self) -> bool:
        return self.same != self.question.merged


def choose(open_questions: Sequence[Question], answers: Sequence[Answered], count: int) -> list[Question]:
    """The best first. No two are about one entity, as the first answer would change the second question."""
    asked = Counter(answer.question.sort for answer in answers)
    wrong = Counter(answer.question.sort for answer in answers if answer.overturned)

    def worth(question: Question) -> float:
        sort = question.sort
        chance = (_PRIOR_ANSWERS * question.expected_wrong + wrong[sort]) / (_PRIOR_ANSWERS + asked[sort])
        return float(chance * question.stake**_STAKE)

    waiting = [(worth(question), question.sort, question) for question in open_questions]
    chosen: list[Question] = []
    picked: Counter[tuple[bool, str, int]] = Counter()
    while waiting and len(chosen) < count:
        # Without likely non-matches, the answers could only ever raise the weights.
        is_due = (len(answers) + len(chosen) + 1) % _NON_MATCH_EVERY == 0
        among = [entry for entry in waiting if entry[2].weight < 0] if is_due else []
        _, sort, best = max(among or waiting, key=lambda entry: entry[0] * _REPEAT ** picked[entry[1]])
        chosen.append(best)
        picked[sort] += 1
        taken = set(best.entities)
        waiting = [entry for entry in waiting if entry[2] is not best and taken.isdisjoint(entry[2].entities)]
    return chosen


@dataclass(frozen=True)
class Progress:
    answers: int
    joined: int
    """Answers that joined what the matcher had left apart."""
    parted: int
    is_settled: bool
    """More answers would no longer help."""

    @classmethod
    def of(cls, answers: Sequence[Answered], any_open: bool) -> "Progress":
        """`answers` are in the order given."""
        turned = Counter(answer.same for answer in answers if answer.overturned)
        quiet = len(answers) >= _RECENT and sum(answer.overturned for answer in answers[-_RECENT:]) <= 1
        return cls(len(answers), turned[True], turned[False], quiet or not any_open)

    def __str__(self) -> str:
        done = f"{count_of(self.answers, 'answer')} so far: {self.joined:,} joined what the matcher had left apart, "
        done += f"and {self.parted:,} parted what it had merged."
        if self.is_settled:
            return f"{done} More would hardly help: no question is left, or the last {_RECENT} changed next to nothing."
        return f"{done} More are likely to help."
