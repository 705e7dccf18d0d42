"""Finds a column under any spelling of its name. The very name wins, and then the last that is like it."""

from collections.abc import Callable, Collection, Mapping

from mdm.model.rows import folded


def find_column(name: str, columns: Collection[str]) -> str | None:
    return name if name in columns else {folded(column): column for column in columns}.get(folded(name))


def cells_of(row: Mapping[str, str | None]) -> Callable[[str], str | None]:
    """A column that the row lacks is empty."""
    spellings: dict[str, str | None] = {}

    def cell(column: str) -> str | None:
        if column in row:
            return row[column]
        if not spellings:
            spellings.update({folded(name): text for name, text in row.items()})
        return spellings.get(folded(column))

    return cell
