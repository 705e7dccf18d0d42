"""Writes the bulk loader's flat format."""

from collections.abc import Iterable, Mapping
from typing import BinaryIO

import polars as pl

from mdm.connectors.flat import TIME_FORMAT, spelt_delimiter
from mdm.connectors.object_structure import ObjectField, ObjectStructure, strptime_format
from mdm.model.errors import ConfigError
from mdm.model.rows import folded


def unplaced(schema: pl.Schema, structure: ObjectStructure) -> list[str]:
    """The fields and child lists for which the structure has no place."""
    places = {folded(name) for name in (*(field.name for field in structure.fields), *structure.children)}
    lost = [name for name in schema if folded(name) not in places]
    for child, fields in structure.children.items():
        name, members = _child(schema, child)
        taken = {folded(field.name) for field in fields}
        lost += [f"{name}.{member}" for member in members if folded(member) not in taken]
    return lost


def write_flat(
    frames: Iterable[pl.DataFrame], structure: ObjectStructure, file: BinaryIO, options: Mapping[str, str]
) -> int:
    """Each frame has `gid`, `system`, `local_id`, `updated_at` and `data`, a struct of fields and child lists."""
    delimiter, date_format = spelt_delimiter(options.get("record_delimiter")), options.get("date_format")
    day = strptime_format(date_format := date_format or structure.date_format)
    moment = strptime_format(date_format, options.get("time_format", TIME_FORMAT)).replace("%f", "%3f")
    count = 0
    for frame in frames:
        data = frame["data"].struct.unnest()
        head = frame.select(
            pl.col("gid").cast(pl.String),
            _escaped(pl.col("system", "local_id")),
            _escaped(pl.col("updated_at").dt.strftime(moment)),
            user=pl.lit(""),
        ).select(pl.concat_str(pl.all(), separator="|"))
        pieces = [
            head.to_series(),
            pl.lit("|"),
            _row(structure.fields, {name: pl.col(name) for name in data.columns}, day),
        ]
        for child, fields in structure.children.items():
            name, members = _child(data.schema, child)
            pieces.append(pl.lit("#"))
            if members:
                row = _row(fields, {member: pl.element().struct[member] for member in members}, day)
                pieces.append(pl.col(name).list.eval("$" + row).list.join("").fill_null(""))
        lines = data.select(pl.concat_str(pieces)).to_series()
        if delimiter.strip("\r\n") and (lines + delimiter[:-1]).str.contains(delimiter, literal=True).any():
            raise ConfigError("A record holds the record delimiter, or ends with its start. Choose another one.")
        file.write((lines + delimiter).str.join("").item().encode())
        count += len(lines)
    return count


def _child(schema: pl.Schema, child: str) -> tuple[str, list[str]]:
    for name, kind in schema.items():
        if folded(name) == folded(child) and isinstance(kind, pl.List) and isinstance(kind.inner, pl.Struct):
            return name, [member.name for member in kind.inner.fields]
    return child, []


def _row(fields: list[ObjectField], values: dict[str, pl.Expr], date_format: str) -> pl.Expr:
    by_name, cells = {folded(name): value for name, value in values.items()}, []
    for field in fields:
        value = values.get(field.name, by_name.get(folded(field.name), pl.lit(None, pl.String)))
        if field.type == "date":
            day = value.str.to_date("%Y-%m-%d", strict=False).dt.strftime(date_format)
            value = pl.when(value.str.contains(r"^[1-9][0-9]{3}-[0-9]{2}-[0-9]{2}$")).then(day).fill_null(value)
        cells.append(_escaped(value))
    return pl.concat_str(cells, separator="|")


def _escaped(text: pl.Expr) -> pl.Expr:
    return text.fill_null("").str.replace_all(r"\r\n?", "\n").str.replace_all(r"[~|#$\n]", "~$0")
