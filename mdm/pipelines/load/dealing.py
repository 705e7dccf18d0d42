"""Gets each partition of a job the values of its records, while no process has more than a few slices of them.

The leading machine says which rows each partition wants. A part takes a group of standardized slices, and leaves a
piece for each partition. The partition's own part then puts its pieces together.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.records import Records, Selection, assembled, located
from mdm.match.shelf import Kept, Shelf
from mdm.match.systems import RecordSystems
from mdm.match.value_files import Arrays, as_arrays, from_arrays, read_arrays, write_arrays
from mdm.match.values import joined_values
from mdm.pipelines.load.parts import PartContext, flush

VALUES = "values.npz"
_LEAST_GROUPS, _LARGEST_GROUP = 8, 4
"""Each group leaves a file for each partition, so many slices go in groups of several."""


def standardized_file(part: int) -> str:
    return f"standardize-{part}/{VALUES}"


@dataclass(frozen=True)
class Dealing:
    job: str
    """The one whose partitions are dealt to."""
    slices: int
    slice_records: int

    @property
    def name(self) -> str:
        return f"deal-to-{self.job}"

    @property
    def groups(self) -> list[range]:
        size = min(max(self.slices // _LEAST_GROUPS, 1), _LARGEST_GROUP)
        return [range(first, min(first + size, self.slices)) for first in range(0, self.slices, size)]

    @property
    def inputs(self) -> list[str]:
        """Of its own parts."""
        return [*map(self._wanted_file, range(len(self.groups))), *map(standardized_file, range(self.slices))]

    def outputs(self, partitions: int) -> list[str]:
        """All that the partitions read."""
        pieces = (self._piece_file(group, number) for group in range(len(self.groups)) for number in range(partitions))
        return [*map(self._partition_file, range(partitions)), *pieces]

    def order(self, folder: Path, records: Records, partitions: Iterable[tuple[Ints, Arrays]]) -> None:
        """Each partition is the numbers of its records, and whatever else its part needs."""
        starts = [group.start * self.slice_records for group in self.groups] + [len(records)]
        shelf, wanted = Shelf(True, folder), [list[Kept[Ints]]() for _ in self.groups]
        for number, (numbers, arrays) in enumerate(partitions):
            places, within = located(records.order.take(numbers), starts)
            for group, of_group in enumerate(wanted):
                of_group.append(shelf.put(within.get(group, places[:0])))
            systems = {"systems": records.systems.code.take(numbers), "system_names": np.array(records.systems.names)}
            write_arrays(
                file := folder / self._partition_file(number), arrays | systems | {"numbers": numbers, "places": places}
            )
            flush(file)
        for group, of_group in enumerate(wanted):
            write_arrays(file := folder / self._wanted_file(group), {str(n): rows() for n, rows in enumerate(of_group)})
            flush(file)

    def deal(self, context: PartContext, group: int) -> None:
        slices = [from_arrays(read_arrays(context.file(standardized_file(part)))) for part in self.groups[group]]
        values = {name: joined_values([each[name] for each in slices]) for name in slices[0]}
        slices.clear()
        for number, rows in read_arrays(context.file(self._wanted_file(group))).items():
            piece = {name: held.of_records(rows) for name, held in values.items()}
            write_arrays(context.out / f"{number}.npz", as_arrays(piece))

    def receive(
        self, file: Callable[[str], Path], number: int, exclusive_sets: Mapping[str, int]
    ) -> tuple[Selection, Arrays]:
        """A partition's records, and what else was ordered for it."""
        arrays = read_arrays(file(self._partition_file(number)))
        pieces = [from_arrays(read_arrays(file(self._piece_file(group, number)))) for group in range(len(self.groups))]
        values = {name: assembled([piece[name] for piece in pieces], arrays["places"]) for name in pieces[0]}
        systems = RecordSystems(arrays["system_names"].tolist(), arrays["systems"], exclusive_sets)
        return Selection(arrays["numbers"], values, systems), arrays

    def _wanted_file(self, group: int) -> str:
        return f"wanted-to-{self.job}-{group}.npz"

    def _partition_file(self, number: int) -> str:
        return f"partition-to-{self.job}-{number}.npz"

    def _piece_file(self, group: int, number: int) -> str:
        return f"{self.name}-{group}/{number}.npz"
