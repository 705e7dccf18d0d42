"""The bulk loader's flat format: `GID|SystemCode|LocalID|UpdateDate|UserID|fields#$child$child#$child`.

`#` starts each child type and `$` each child. `~` makes the next character plain text.

A record with another number of fields is rejected, though the last one may be left out. Dates that keep to the stated
format become ISO 8601. The options are:

- `object`: the structure. By default, `object.xml` beside the file.
- `system`: the code whose records this source takes. By default, all.
- `other_systems`: the codes that other sources take. A record with a code in neither option is rejected.
- `date_format` and `time_format`: Java patterns. By default, the structure's `dateformat` and `HH:mm:ss`.
- `record_delimiter`: what ends a record, such as `$$$`. By default a line end, which is written `\\n`.

`mdm export flat --out people.txt` takes the last three too, and writes the structure to `people.object.xml`. With
`object` it follows that structure instead. It places the fields as a flat source maps them, or else by name, and lists
those that have no place.
"""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from json.encoder import encode_basestring
from pathlib import Path

import polars as pl

from mdm.connectors.object_structure import FILE_NAME, ObjectField, ObjectStructure, strptime_format
from mdm.connectors.options import listed, take
from mdm.connectors.records import LONGEST_RECORD, too_long
from mdm.connectors.table import Batch, Table, Unreadable, check_width, column_names, trimmed, without_oversized
from mdm.connectors.text_file import NOT_TEXT, TextFile, is_text, unreadable
from mdm.model.errors import InputError
from mdm.model.rows import BLANKS, POSITION

GID, SYSTEM, LOCAL_ID, UPDATED, USER = HEAD = ("GID", "SystemCode", "LocalID", "UpdateDate", "UserID")
TIME_FORMAT = "HH:mm:ss"
PIECE = 1 << 21
_OPTIONS = ("object", "system", "other_systems", "date_format", "time_format", "record_delimiter", "encoding")
# While a record is split, an escaped mark is held as a surrogate, which no text has.
_HELD = {mark: chr(0xD800 + number) for number, mark in enumerate("~|#$\n\r")}
_RESTORED = {ord(held): mark for mark, held in _HELD.items()}
_ANY_HELD = re.compile("[\ud800-\ud805]")


def spelt_delimiter(text: str | None) -> str:
    return (text or "\n").replace("\\n", "\n").replace("\\r", "\r").replace("\\t", "\t")


@dataclass(frozen=True)
class _Shape:
    width: int
    children: list[list[str]]
    """For each child type, the JSON that goes before each field's value."""
    system: str | None
    other_systems: list[str]


def read(path: Path, options: Mapping[str, str]) -> Table:
    named, system, others, date_format, time_format, delimiter, encoding = take(path, "flat", options, *_OPTIONS)
    structure, file = ObjectStructure.read(Path(named or path.with_name(FILE_NAME))), TextFile.at(path, encoding)
    columns = column_names([*HEAD, *(field.name for field in structure.fields), *structure.children])
    check_width(path, len(columns))
    width = len(HEAD) + len(structure.fields)
    keys = [[f"{encode_basestring(field.name)}:" for field in fields] for fields in structure.children.values()]
    shape = _Shape(width, keys, system, listed(others))
    date_format = date_format or structure.date_format
    formats = strptime_format(date_format), strptime_format(date_format, time_format or TIME_FORMAT)
    fields = [*(ObjectField(name, "date" if name == UPDATED else "") for name in HEAD), *structure.fields]
    dates = [column for column, field in zip(columns, fields, strict=False) if field.type == "date"]

    def batches() -> Iterator[Batch]:
        for first, records in _records(file, spelt_delimiter(delimiter)):
            rows, rejected = _split_all(first, records, shape)
            frame = pl.DataFrame(rows, {**dict.fromkeys(columns, pl.String), POSITION: pl.Int64}, orient="row")
            yield without_oversized(
                Batch(trimmed(frame).with_columns(_iso(name, *formats) for name in dates), rejected)
            )

    return Table(columns, batches(), file.notes, lists=frozenset(columns[width:]))


def _iso(column: str, date_format: str, time_format: str) -> pl.Expr:
    """A date that keeps to the stated format can no longer be misread. Any other stays as it came."""
    text = pl.col(column)
    if "%Y" not in date_format:
        return text
    moment = text.str.to_datetime(time_format.replace(".%f", "%.f"), strict=False, time_unit="us")
    day = text.str.to_date(date_format, strict=False)
    return pl.coalesce(
        pl.when(moment.dt.year() >= 1000).then(moment.dt.strftime("%Y-%m-%d %H:%M:%S%.f")),
        pl.when(day.dt.year() >= 1000).then(day.cast(pl.String)),
        text,
    ).alias(column)


def _records(file: TextFile, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    number, rest = 1, ""
    ends = delimiter.replace("\r\n", "\n").replace("\r", "\n")
    for piece in file.pieces(PIECE):
        text, rest = rest + piece, ""
        if "~" in text:
            text = re.sub(r"~([~|#$\n])", lambda found: _HELD[found[1]], text)
        *records, rest = text.split(ends)
        if len(rest) > LONGEST_RECORD:
            raise too_long(file.path, number + len(records))
        yield number, records
        number += len(records)
    yield number, [rest]


def _split_all(first: int, records: list[str], shape: _Shape) -> tuple[list[list[object]], list[Unreadable]]:
    rows, rejected = [], []
    for number, record in enumerate(records, first):
        if not record or record.isspace():
            continue
        parent, *children = record.split("#")
        values = parent.split("|")
        system = values[1].strip() if len(values) > 1 else ""
        if system in shape.other_systems:
            continue
        try:
            held = not record.isascii() and _ANY_HELD.search(record)
            if not is_text(record.translate(_RESTORED) if held else record):
                raise InputError(NOT_TEXT)
            if shape.system and system != shape.system:
                raise InputError("its system code is in neither of the options 'system' and 'other_systems'")
            # A last empty field may be left out, but with more missing no one can tell which they are.
            if not shape.width - 1 <= len(values) <= shape.width and not _only_blanks_over(values, shape.width):
                raise InputError(f"the row has {len(values)} fields where the object structure has {shape.width}")
            if "".join(children[len(shape.children) :]).strip():
                raise InputError("the row has more child types than the object structure; write a plain # as ~#")
            values = [value.translate(_RESTORED) for value in values] if held else values
            cells: list[object] = [*values[: shape.width], *[None] * (shape.width - len(values))]
            cells += [_child_list(text, keys, bool(held)) for text, keys in zip(children, shape.children, strict=False)]
            rows.append([*cells, *[None] * (len(shape.children) - len(children)), number])
        except InputError as error:
            original = record.translate({held: f"~{mark}" for held, mark in _RESTORED.items()})
            rejected.append(unreadable(number, original, str(error)))
    return rows, rejected


def _only_blanks_over(values: list[str], width: int) -> bool:
    return len(values) > width and not "".join(values[width:]).strip()


def _child_list(text: str, keys: list[str], held: bool) -> str | None:
    """What `list_text` gives, at a third of the cost."""
    before, *children = text.split("$")
    if before.strip():
        raise InputError("a child does not start with $; write a plain # as ~#")
    objects = []
    for child in children:
        values = child.split("|")
        if not len(keys) - 1 <= len(values) <= len(keys) and child.strip() and not _only_blanks_over(values, len(keys)):
            raise InputError(f"a child has {len(values)} fields where the object structure has {len(keys)}")
        values = [value.translate(_RESTORED) for value in values] if held else values
        pairs = zip(keys, values, strict=False)
        if members := [key + encode_basestring(kept) for key, value in pairs if (kept := value.strip(BLANKS))]:
            objects.append(f"{{{','.join(members)}}}")
    return f"[{','.join(objects)}]" if objects else None
