"""Several files, pages or sheets as one table."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain

import polars as pl

from mdm.connectors.spool import Spool
from mdm.connectors.table import Batch, Table
from mdm.model.rows import POSITION, folded

_MOST_NOTES = 20


def combine_nested(name: object, read: Callable[[set[str]], Iterable[tuple[str, Table]]]) -> Table:
    """`read` takes the columns known to be lists. It runs again if a part took one of them for a single value."""
    lists, singles = set[str](), set[str]()

    def parts() -> Iterator[tuple[str, Table]]:
        for label, table in read(lists):
            singles.update(set(table.columns) - table.lists if table.sparse else ())
            lists.update(table.lists)
            yield label, table

    table = combine(name, parts())
    if any(f"{single}.".startswith(f"{listed}.") for single in singles for listed in lists):
        table = combine(name, read(lists))
    if table.sparse and table.lists:
        table.options["lists"] = ", ".join(sorted(table.lists))
    return table


def combine(name: object, parts: Iterable[tuple[str, Table]]) -> Table:
    """Columns are lined up by name, and positions run on from part to part. There must be at least one part.

    Pages, whose rows no one looks up by position, have no label.
    """
    spool, spellings = Spool(name), dict[str, str]()
    notes, starts, lists, open_ends = list[str](), list[str](), set[str](), list[int]()
    rest = iter(parts)
    first, last = next(rest), 0
    for label, table in chain([first], rest):
        known = {column: spellings.setdefault(folded(column), column) for column in table.columns}
        if len(set(known.values())) < len(known):
            known = {column: column for column in table.columns}
        if spool.filled and not table.sparse and set(known.values()) != set(spool.filled):
            notes.append(f"{label or name} has other columns than {first[0] or 'its first page'}.")
        offset = last
        starts += [f"{offset:,} to those of {label}"] * bool(offset and label)
        for batch in chain([Batch(table.schema.to_frame())], table.batches):
            rows = batch.rows.rename(known).with_columns(pl.col(POSITION) + offset)
            unreadable = [row._replace(position=row.position + offset) for row in batch.unreadable]
            last = max([last, *rows[POSITION].tail(1), *(row.position for row in unreadable)])
            spool.add(Batch(rows, unreadable))
        notes += table.notes
        open_ends += [position + offset for position in table.open_ends]
        lists |= {known[column] for column in table.lists}
    if starts:
        more = ", and so on" * (len(starts) > _MOST_NOTES)
        notes.insert(0, f"{name} is read as one table. Its row positions add {', '.join(starts[:_MOST_NOTES])}{more}.")
    notes = list(dict.fromkeys(notes))
    notes[_MOST_NOTES:] = [f"{name}: {len(notes) - _MOST_NOTES:,} more notes are left out."] * (
        len(notes) > _MOST_NOTES
    )
    batches = spool.batches({column: column for column in spool.filled})
    return Table(list(spool.filled), batches, notes, first[1].options, frozenset(lists), first[1].sparse, open_ends)
