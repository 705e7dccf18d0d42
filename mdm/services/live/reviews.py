"""How potential duplicates follow a change: one is open for each doubted pair of entities that is still alike enough.

The rule knows entities and records only by number, so single writes, bulk additions and plans all share it.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import NamedTuple

from mdm.match.bars import REASONS, Bar
from mdm.match.links import Links
from mdm.match.scoring import Scores, in_doubt, probability
from mdm.model.matching import Matching
from mdm.store.live_rows import DuplicateRow

Pair = tuple[int, int]
"""Two entities, the older first."""

_GREW = "alike since a later change"


class Score(NamedTuple):
    weight: float
    probability: float
    reason: str


class Doubt(NamedTuple):
    """Two records whose entities a steward should compare."""

    record_a: int
    record_b: int
    transaction_id: int
    score: Score | None = None
    """None if it has yet to be worked out."""


class ScoringModel(NamedTuple):
    entity_type: str
    model_id: int
    settings: Matching


class Membership(NamedTuple):
    """The entities as the change leaves them."""

    entity_of: Callable[[int], int | None]
    """None for a record that is not active."""
    first_record: Callable[[int], int | None]
    """The oldest active record of the entity that this one now leads to."""
    weigh: Callable[[Sequence[Pair]], Scores]
    """With the bars of judgements and duplicate-free systems."""


def scores_of(scores: Scores | Links) -> list[Score | None]:
    """As they are stored. A weight that is not a number gives None."""
    columns = zip(scores.weight.tolist(), probability(scores.weight).tolist(), scores.bar.tolist(), strict=True)
    return [
        None if weight != weight else Score(round(weight, 2), round(chance, 6), REASONS[bar])
        for weight, chance, bar in columns
    ]


@dataclass(slots=True, eq=False)
class _Review:
    record_a: int
    record_b: int
    transaction_id: int
    score: Score | None = None
    row: DuplicateRow | None = None
    was_torn: bool = False


class OpenReviews:
    """The open potential duplicates that a writer has read or raised."""

    def __init__(self) -> None:
        self._by_entity: dict[int, dict[DuplicateRow, None]] = defaultdict(dict)

    def add(self, rows: Iterable[DuplicateRow]) -> None:
        for row in rows:
            self._by_entity[row.entity_a][row] = self._by_entity[row.entity_b][row] = None

    def of(self, entity_ids: Iterable[int]) -> list[DuplicateRow]:
        found = {
            row: None
            for number in entity_ids
            for row in self._by_entity.get(number, ())
            if row.ended_by is None and number in (row.entity_a, row.entity_b)
        }
        return list(found)

    def follow(
        self, model: ScoringModel, now: Membership, changed: Mapping[int, int], doubts: Iterable[Doubt]
    ) -> list[DuplicateRow]:
        """`changed` gives the transaction that changed each entity. Returns the rows that are closed, scored or new.

        A new one has the number 0, and the caller numbers it.
        """
        reviews: dict[Pair, _Review] = {}

        def review_of(a: int, b: int, transaction_id: int) -> _Review | None:
            (older, a), (newer, b) = sorted(((now.entity_of(a) or 0, a), (now.entity_of(b) or 0, b)))
            if not older or not newer or older == newer:
                return None
            latest = max(transaction_id, changed.get(older, 0), changed.get(newer, 0))
            return reviews.setdefault((older, newer), _Review(a, b, latest))

        heirs: dict[DuplicateRow, list[_Review]] = {}
        for row in sorted(self.of(changed), key=lambda row: row.duplicate_id):
            ends = product(_stand_ins(now, row.entity_a, row.record_a), _stand_ins(now, row.entity_b, row.record_b))
            heirs[row] = [review for a, b in ends if (review := review_of(a, b, _cause(row, changed)))]
            for review in heirs[row]:
                review.was_torn |= row.reason == REASONS[Bar.AMBIGUOUS]
        for doubt in doubts:
            if review := review_of(doubt.record_a, doubt.record_b, doubt.transaction_id):
                review.score = doubt.score if review.transaction_id == doubt.transaction_id else None
        _rescore(model, now, {pair: review for pair, review in reviews.items() if review.score is None})
        for pair, review in reviews.items():  # A pair that is open already keeps its number.
            review.row = (
                next((row for row in self.of(pair[1:]) if row.entity_a == pair[0]), None) if review.score else None
            )
        kept_rows, closed = {review.row for review in reviews.values()}, []
        for row in (row for row in heirs if row not in kept_rows):
            if free := [review for review in heirs[row] if review.score and not review.row]:
                free[0].row = row
            else:
                row.ended_by, row.status = _cause(row, changed), "moot"
                closed.append(row)
        self.add(kept := [_row(model, pair, each, each.score) for pair, each in reviews.items() if each.score])
        return [*closed, *kept]


def _cause(row: DuplicateRow, changed: Mapping[int, int]) -> int:
    return max(changed.get(row.entity_a, 0), changed.get(row.entity_b, 0))


def _stand_ins(now: Membership, entity_id: int, record_id: int) -> list[int]:
    """Where one side's records are now: the one that the review named, and the rest if that has left them."""
    first = now.first_record(entity_id)
    return [record_id] if first is None or now.entity_of(first) == now.entity_of(record_id) else [first, record_id]


def _rescore(model: ScoringModel, now: Membership, reviews: Mapping[Pair, _Review]) -> None:
    if not reviews:
        return
    scores, settings = now.weigh(list(reviews)), model.settings
    doubtful = (scores.weight >= settings.duplicate_threshold.bits) & (scores.bar <= Bar.CONFLICT)
    linkable = (scores.weight >= settings.match_threshold.bits) & (scores.bar == Bar.NONE)
    torn = linkable & [review.was_torn for review in reviews.values()]
    scores.bar[torn] = Bar.AMBIGUOUS
    scores.weight[torn] = in_doubt(scores.weight[torn], scores.bar[torn], settings)
    grown = linkable & ~torn
    for review, score, is_open, has_grown in zip(reviews.values(), scores_of(scores), doubtful, grown, strict=True):
        if score and has_grown:
            score = score._replace(reason=_GREW)
        review.score = score if is_open else None


def _row(model: ScoringModel, pair: Pair, review: _Review, score: Score) -> DuplicateRow:
    row = review.row or DuplicateRow(
        duplicate_id=0, transaction_id=review.transaction_id, entity_type=model.entity_type,
        entity_a=0, entity_b=0, record_a=0, record_b=0, model_id=0, weight=None, probability=None, reason=None,
    )  # fmt: skip
    row.entity_a, row.entity_b, row.record_a, row.record_b = *pair, review.record_a, review.record_b
    row.weight, row.probability, row.reason, row.model_id = *score, model.model_id
    return row
