"""Standardizes an attribute of every record in a frame."""

from collections.abc import Iterator, Mapping

import polars as pl

from mdm.model.attributes import Attribute, Origin
from mdm.standardize.distinct import mapped
from mdm.standardize.kinds import KINDS, Rules
from mdm.standardize.merging import ColumnFields
from mdm.standardize.reader import Context
from mdm.standardize.rulebook import Rulebook, label

Group = tuple[Context, pl.DataFrame]
"""Rows that are read alike."""


def standardize_columns(rulebook: Rulebook, records: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
    schema = pl.Schema({"record": pl.UInt32(), "subtype": pl.String(), **KINDS[attribute.kind].schema})
    pieces = []
    for origin in attribute.origins:
        if records.is_empty() or (origin.child and not _has_rows(records, origin.child)):
            continue
        rows = _rows(records, origin)
        found = [
            values
            for usual, system_rows in _by_system(rulebook, rows, attribute, origin)
            for context, group in _by_country(rulebook, system_rows, attribute, usual, "_country", "_line")
            for values in _read_following_country(rulebook, group, attribute, context)
        ]
        if len(found) > 1:
            found = [pl.concat(found, how="diagonal").sort("_row", maintain_order=True)]
        pieces += [_conformed(values, schema) for values in found]
    if len(pieces) > 1:
        return pl.concat(pieces).sort("record", maintain_order=True)
    return pieces[0] if pieces else pl.DataFrame(schema=schema)


def _has_rows(records: pl.DataFrame, child: str) -> bool:
    return child in records and bool(records[child].list.len().sum())


def _rows(records: pl.DataFrame, origin: Origin) -> pl.DataFrame:
    """A row per record, or per child row, with a column for each type of field."""
    system = pl.col("system") if "system" in records else pl.lit("")
    rows = records.with_row_index("_record").with_columns(_system=system)
    telling = {"_country": origin.country, "_line": origin.line}
    if origin.child:
        inherited = {alias: name for alias, name in telling.items() if origin.inherits and name and name in rows}
        rows = rows.select("_record", "_system", origin.child, **inherited).explode(origin.child).unnest(origin.child)
        telling = {alias: alias for alias in inherited} if origin.inherits else telling
    names = [*origin.fields.items(), ("subtype", origin.subtype), *telling.items()]
    texts = {alias: pl.col(name).cast(pl.String) for alias, name in names if name and name in rows}
    rows = rows.select("_system", record="_record", **texts).with_row_index("_row")
    return rows.with_columns(subtype=mapped(rows["subtype"], label)) if "subtype" in rows else rows


def _by_system(rulebook: Rulebook, rows: pl.DataFrame, attribute: Attribute, origin: Origin) -> Iterator[Group]:
    default = rulebook.context("", attribute, origin)
    others: dict[Context, list[str]] = {}
    for system in rulebook.systems:
        if (context := rulebook.context(system, attribute, origin)) != default:
            others.setdefault(context, []).append(system)
    for context, systems in others.items():
        among = rows["_system"].is_in(systems).fill_null(False)
        yield context, rows.filter(among)
        rows = rows.filter(~among)
    yield default, rows


def _by_country(
    rulebook: Rulebook, rows: pl.DataFrame, attribute: Attribute, context: Context, country: str, line: str = ""
) -> Iterator[Group]:
    columns = (rows.get_column(name, default=None) for name in (country, line))
    is_told = not rows.is_empty() and (country in rows or line in rows)
    codes = rulebook.whereabouts(context.locale).of_records(*columns) if is_told else None
    if codes is None or not codes.count():
        yield context, rows
        return
    codes = codes.fill_null(context.locale.code)
    contexts = {code: rulebook.in_country(context, attribute.kind, code) for code in codes.unique().sort()}
    if len(set(contexts.values())) == 1:
        yield contexts.popitem()[1], rows
        return
    for (code,), group in sorted(rows.with_columns(_code=codes).partition_by("_code", as_dict=True).items()):
        yield contexts[code], group.drop("_code")


def _read_following_country(
    rulebook: Rulebook, rows: pl.DataFrame, attribute: Attribute, context: Context
) -> list[pl.DataFrame]:
    """An address line that names another country is read again, by that country's rules."""
    found = _read(rulebook, rows, attribute, context)
    if attribute.kind != "address" or len(found) != 1:
        return found
    pieces = []
    for named, values in _by_country(rulebook, found[0], attribute, context, "country"):
        if named == context:
            pieces.append(values)
        else:
            pieces += _read(rulebook, rows.join(values.select("_row"), on="_row", how="semi"), attribute, named)
    return pieces


def _read(rulebook: Rulebook, rows: pl.DataFrame, attribute: Attribute, context: Context) -> list[pl.DataFrame]:
    rules = KINDS[attribute.kind]
    keys = rows.select(name for name in ("_row", "record", "subtype") if name in rows)
    fields = [name for name in rows.columns if name not in keys and name[0] != "_" and rows[name].count()]
    if not fields:
        return []
    if attribute.standardizer:
        inputs = rows.select(fields).unique(maintain_order=True)
        values = _through_plugin(rulebook, inputs, attribute, context)
        numbered = rows.join(inputs.with_row_index("_input"), on=fields, nulls_equal=True, maintain_order="left")
        return [numbered.select(*keys.columns, "_input").join(values, on="_input", maintain_order="left_right")]
    parts = {field: rulebook.reader(attribute, context, field).many(rows[field]) for field in fields}
    merged = rules.merge(ColumnFields(parts), context.locale) if rules.merge else [parts[fields[0]].to_dict()]
    return [usable for value in merged if (usable := _usable(keys, value, rules)) is not None]


def _through_plugin(rulebook: Rulebook, inputs: pl.DataFrame, attribute: Attribute, context: Context) -> pl.DataFrame:
    found, reader = [], rulebook.row_reader(attribute, context)
    for number, row in enumerate(inputs.iter_rows(named=True)):
        texts = {field: text for field, text in row.items() if text is not None}
        found += [{"_input": number, **value} for value in reader.read(texts)]
    return pl.DataFrame(found, schema={"_input": pl.UInt32(), **KINDS[attribute.kind].schema})


def _usable(keys: pl.DataFrame, value: Mapping[str, pl.Series | None], rules: Rules) -> pl.DataFrame | None:
    parts = {part: column for part, column in value.items() if column is not None and part in rules.schema}
    essentials = [pl.col(part).is_not_null() for part in rules.essentials if part in parts]
    return keys.with_columns(**parts).filter(pl.any_horizontal(essentials)) if essentials else None


def _conformed(values: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    absent = {name: pl.lit(None, dtype) for name, dtype in schema.items() if name not in values}
    return values.with_columns(**absent).select(schema.names())
