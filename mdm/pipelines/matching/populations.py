"""Files that share no entity are matched apart, so that adding an unrelated file changes no cluster of another."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np

from mdm.match.arrays import Ints, distinct, inverse, pack, where_true
from mdm.match.links import Links
from mdm.resolve.components import components
from mdm.resolve.resolver import Resolution
from mdm.services.matching.bulk import BulkMatch


@dataclass(frozen=True)
class Population:
    """Systems that share entities, and the match of their records alone."""

    match: BulkMatch
    resolution: Resolution
    records: Ints
    """For each of its records, the number that it has in the match of all systems."""


def populations(
    whole: BulkMatch, resolution: Resolution, train: Callable[[Ints], BulkMatch], pool: Executor
) -> Iterator[Population]:
    """None where all systems are connected. `train` takes some records of the whole, in the order of their rows."""
    systems = whole.records.systems
    joined = np.zeros((len(systems.names),) * 2, bool)
    joined[systems.code, systems.code[resolution.label]] = True
    root, _ = components(len(systems.names), *joined.nonzero())
    for population in distinct(root) if root.any() else ():
        by_row = inverse(whole.order)
        records = by_row[root.take(systems.code.take(by_row)) == population]
        match = train(records)
        yield Population(match, match.resolve(match.matcher.score(pool), pool), records.take(match.order))


def side_by_side(parts: Sequence[Population], whole: Resolution) -> Resolution:
    """The populations' results as one. The doubts between two populations are those of the whole."""
    label, population = np.empty((2, len(whole.label)), whole.label.dtype)
    for number, part in enumerate(parts):
        lowest = np.full(len(part.records), len(label))
        np.minimum.at(lowest, part.resolution.label, part.records)
        label[part.records], population[part.records] = lowest.take(part.resolution.label), number

    across = whole.duplicates.take(where_true(population[whole.duplicates.left] != population[whole.duplicates.right]))
    a, b = label.take(across.left), label.take(across.right)
    across = across.take(np.unique(pack(np.minimum(a, b), np.maximum(a, b)), return_index=True)[1])
    return Resolution(
        label,
        Links.joined([part.resolution.merges.renumbered(part.records) for part in parts]),
        Links.joined([across, *(part.resolution.duplicates.renumbered(part.records) for part in parts)]),
        np.concatenate([part.resolution.near_misses for part in parts]),
    )
