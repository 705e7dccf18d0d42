"""The mapping of a child list, run backwards."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic_core import to_json

from mdm.interfaces.updates.cells import CellMaker, Cells
from mdm.model.sources import ChildRows, Value
from mdm.quality.child_rows import NUMBER

Row = Mapping[str, str | None]


@dataclass(frozen=True)
class _Place:
    """Columns that hold one row or, with `each`, a column that holds any number."""

    entry: ChildRows
    maker: CellMaker

    @property
    def names(self) -> list[str]:
        return [self.entry.each] if self.entry.each else self.maker.names

    def fits(self, row: Row) -> bool:
        constants = ((name, value.constant) for name, value in self.entry.fields.items() if value.constant is not None)
        has_labels = all((row.get(name) or "").casefold() == text.casefold() for name, text in constants)
        return has_labels and any(row.get(name) for name in self.maker.values)

    def cells(self, rows: Sequence[Row]) -> Cells:
        made = [self.maker.cells(row) for row in rows]
        if not self.entry.each:
            return made[0] if made else dict.fromkeys(self.names)
        items = [cells["value"] if list(cells) == ["value"] else cells for cells in made]
        text = self.entry.separator.join(map(str, items)) if self.entry.separator else to_json(items).decode()
        return {self.entry.each: text if rows else None}


class ListColumns:
    """`most` is the number of rows for which an entry with `{n}` gets columns."""

    def __init__(
        self, entries: Sequence[ChildRows], most: int, maker_of: Callable[[Mapping[str, Value]], CellMaker]
    ) -> None:
        places = [_Place(entry, maker_of(entry.fields)) for each in entries for entry in _numbered(each, most)]
        # A row does not say which entry made it, so with one that cannot be undone, none can.
        is_whole = all(
            not place.entry.when
            and all(name in place.maker.values for name, v in place.entry.fields.items() if v.reads)
            for place in places
        )
        self._places = places if is_whole else []
        self.fields = list(dict.fromkeys(name for place in self._places for name in place.maker.values))
        self.names = list(dict.fromkeys(name for place in self._places for name in place.names))

    def cells(self, rows: Sequence[Row]) -> Cells:
        """Each row goes to the first place that it fits and that has room. One with no place is left out."""
        held: list[list[Row]] = [[] for _ in self._places]
        for row in rows:
            free = (
                into
                for place, into in zip(self._places, held, strict=True)
                if (place.entry.each or not into) and place.fits(row)
            )
            next(free, []).append(row)
        return {
            name: cell for place, its in zip(self._places, held, strict=True) for name, cell in place.cells(its).items()
        }


def _numbered(entry: ChildRows, most: int) -> Iterator[ChildRows]:
    if entry.each or not any(NUMBER in column for column in entry.reads):
        yield entry
        return
    for number in range(1, most + 1):
        fields = {
            name: value.model_copy(
                update={"columns": [column.replace(NUMBER, str(number)) for column in value.columns]}
            )
            for name, value in entry.fields.items()
        }
        yield entry.model_copy(update={"fields": fields})
