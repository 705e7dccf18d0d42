"""The records of a bulk match under its model. Any few of them score as they would among all."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mdm.match.arrays import Digests, Ints, distinct
from mdm.match.census import find_borrowed
from mdm.match.evidence import Evidence, gather_evidence
from mdm.match.keys import KeyMaker
from mdm.match.model import MatchModel
from mdm.match.records import Records, Selected, Selection
from mdm.model.attributes import Attribute


@dataclass(frozen=True)
class Excerpt:
    """Some records, ready to be compared. In the evidence, each goes by its place in `numbers`."""

    numbers: Ints
    evidence: Evidence

    @classmethod
    def of(
        cls,
        selection: Selection,
        attributes: Sequence[Attribute],
        model: MatchModel,
        borrowed: Mapping[str, Digests] | None,
        pool: Executor | None,
    ) -> "Excerpt":
        numbers, values, systems = selection
        return cls(numbers, gather_evidence(attributes, values, systems, model, pool, borrowed=borrowed))

    @cached_property
    def keys(self) -> KeyMaker:
        return KeyMaker(self.evidence)

    def places(self, records: Ints) -> Ints:
        """The numbers must be in order."""
        if not len(self.numbers) or self.numbers[-1] == len(self.numbers) - 1:
            return records
        return self.numbers.searchsorted(records.astype(self.numbers.dtype))


Excerpted = Callable[[Executor | None], Excerpt]


class Corpus:
    def __init__(self, records: Records, model: MatchModel) -> None:
        self.records, self.model = records, model
        self.borrowed = None if records.fit else find_borrowed(records, model)
        """Records that are all at hand show this by themselves."""
        self._whole: Excerpt | None = None

    def whole(self, pool: Executor | None = None) -> Excerpt:
        """All the records, whatever the room."""
        self._whole = self._whole or self._excerpt(self.records.whole, pool)
        return self._whole

    def excerpts(self, wanted: Iterable[Ints], pool: Executor | None = None) -> list[Excerpted]:
        """For each list of distinct records, a way to get an excerpt that has them."""
        if self.records.fit:
            return [self.whole for _ in wanted]
        return [partial(self._excerpt, selected) for selected in self.records.select(wanted, pool)]

    def excerpt(self, *records: Ints, pool: Executor | None = None) -> Excerpt:
        return (
            self.whole(pool) if self.records.fit else self.excerpts([distinct(np.concatenate(records))], pool)[0](pool)
        )

    def slices(self, pool: Executor | None = None, keys_only: bool = False) -> Iterator[Excerpt]:
        """Every record once. Their numbers are in no order."""
        if self.records.fit:
            yield self.whole(pool)
            return
        for numbers, values, systems in self.records.slices():
            yield Excerpt(
                numbers, gather_evidence(self.records.attributes, values, systems, self.model, pool, keys_only)
            )

    def _excerpt(self, selected: Selected, pool: Executor | None) -> Excerpt:
        return Excerpt.of(selected(pool), self.records.attributes, self.model, self.borrowed, pool)
