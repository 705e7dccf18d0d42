"""Which pairs to ask somebody about, and what the answers have shown. Notebooks, the terminal and the pages share it.

A question is worth the chance that the matcher has the pair wrong, times the pairs of records that hang on it. That
chance starts from the pair's score and surroundings, and follows the answers to pairs that compare alike.
"""

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from math import log2, prod
from typing import NamedTuple

import numpy as np

from mdm.match.answers import fit_bits
from mdm.match.arrays import Floats
from mdm.match.bars import REASONS, Bar
from mdm.match.explanation import Explanation
from mdm.match.priors import priors
from mdm.match.scoring import probability
from mdm.model.counts import count_of

_PRIORS = priors("training")["questions"]
_LOOK_ALIKES = frozenset(reason for bar, reason in REASONS.items() if bar >= Bar.TWINS)
_CORRECTIONS = ("rival", "safeguard", "rule", "context")
_NON_MATCH_EVERY = 5
_RECENT = 20


class Question(NamedTuple):
    key: Hashable
    """The asker's own name for the pair."""
    merged: bool
    weight: float
    reason: str = ""
    """Why it is not merged."""
    sizes: tuple[int, int] = (1, 1)
    """The records on each side."""
    entities: tuple[int, ...] = ()
    evidence: float = 0
    """The weight against strangers alone."""
    levels: tuple[str, ...] = ()
    likelier: tuple[int, ...] = ()
    """For each of its entities, the partners that weigh more."""

    def explained(self, why: Explanation) -> "Question":
        steps = [step for step in why.steps if step.name not in _CORRECTIONS]
        levels = tuple(f"{step.name}: {step.level}" for step in steps[1:] if step.name != "overlap")
        return self._replace(evidence=sum(step.weight for step in steps), levels=levels)

    @property
    def bits(self) -> float:
        """For the same against different, before any answer."""
        if self.merged:
            return float(_PRIORS["merged"] + _PRIORS["merged_weight"] * self.weight)
        most = _PRIORS["most_bits"]
        return float(
            _PRIORS["apart"]
            + _PRIORS["weight"] * min(max(self.weight, -most), 3)
            + _PRIORS["evidence"] * min(max(self.evidence, -most), most)
            + _PRIORS["look_alike"] * (self.reason in _LOOK_ALIKES)
            + _PRIORS["size"] * log2(max(min(self.sizes), 1))
            + _PRIORS["likelier_partners"] * sum(log2(1 + count) for count in self.likelier)
        )

    @property
    def traits(self) -> list[tuple[bool, str]]:
        """What an answer to it says something about."""
        traits = ["any", f"held: {self.reason}", *self.levels]
        if self.entities:  # Of an answered case, a hub no longer knows the surroundings.
            traits += [f"size: {min(*self.sizes, 4).bit_length()}", f"first choice: {0 in self.likelier}"]
        return [(self.merged, trait) for trait in traits]


class Answered(NamedTuple):
    question: Question
    same: bool

    @property
    def overturned(self) -> bool:
        return self.same != self.question.merged


def among_each_other(questions: Sequence[Question]) -> list[Question]:
    """Tells each pair that is apart how many likelier partners its entities have."""
    partners: Counter[int] = Counter()
    found = [question for question in questions if question.merged]
    for question in sorted((each for each in questions if not each.merged), key=lambda each: -each.weight):
        found.append(question._replace(likelier=tuple(partners[entity] for entity in question.entities)))
        partners.update(question.entities)
    return found


def choose(open_questions: Sequence[Question], answers: Sequence[Answered], count: int) -> list[Question]:
    """The best first. No two are about one entity, as the first answer would change the second question."""
    same = _chances(open_questions, answers)
    wrong = np.where([question.merged for question in open_questions], 1 - same, same)
    worth = wrong * np.array([prod(question.sizes) for question in open_questions]) ** _PRIORS["stake"]
    waiting = np.argsort(-worth, kind="stable").tolist()
    chosen: list[Question] = []
    said = [answer.same for answer in answers]
    while waiting and len(chosen) < count:
        # Without likely non-matches, the answers could only ever raise the weights.
        is_due = len(said) >= _NON_MATCH_EVERY - 1 and all(said[1 - _NON_MATCH_EVERY :])
        best = next((place for place in waiting if not is_due or same[place] < 0.5), waiting[0])
        chosen.append(open_questions[best])
        said.append(bool(same[best] >= 0.5))
        taken = set(chosen[-1].entities)
        waiting = [place for place in waiting if place != best and taken.isdisjoint(open_questions[place].entities)]
    return chosen


def _chances(questions: Sequence[Question], answers: Sequence[Answered]) -> Floats:
    """Of each being the same."""
    asked = [answer.question for answer in answers]
    traits = sorted({trait for question in asked for trait in question.traits})
    has = np.array([[trait in held for trait in traits] for held in (set(each.traits) for each in asked)], float)
    shifts = fit_bits(
        has.reshape(len(asked), len(traits)),
        np.array([question.bits for question in asked]),
        np.array([answer.same for answer in answers]),
        np.full(len(traits), _PRIORS["spread"]),
    )
    shift = dict(zip(traits, shifts.tolist(), strict=True))
    return probability(np.array([each.bits + sum(shift.get(trait, 0) for trait in each.traits) for each in questions]))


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
