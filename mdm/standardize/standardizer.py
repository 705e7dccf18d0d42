"""Standardizes the attributes of records, in bulk and one at a time."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import polars as pl

from mdm.model.attributes import Attribute, Origin
from mdm.model.config import HubConfig
from mdm.model.fields import FieldType
from mdm.standardize.conventions import Conventions, column_name
from mdm.standardize.kinds import KINDS, Rules
from mdm.standardize.locale import Locales
from mdm.standardize.merging import ColumnFields, RecordFields
from mdm.standardize.plugin import run_plugin
from mdm.standardize.reader import Context, Parts, Reader, distinct
from mdm.standardize.text import MAX_LENGTH, words

_BY_COUNTRY = ("address", "phone")
"""Kinds whose locale a record's country picks. A date is spelt as its system spells dates, wherever one lives."""


class Standardizer:
    """Safe to share between threads."""

    def __init__(self, config: HubConfig, conventions: Conventions) -> None:
        self._config = config
        self._conventions = conventions
        self._locales = Locales(conventions.word_lists)
        self._readers: dict[tuple[Context, str], Reader] = {}
        self._country_fields = {
            (attribute.name, *origin.fields.values()): country
            for entity in config.entity_types.values()
            if (country := next((name for name, field in entity.fields.items() if field.type == "country"), None))
            for attribute in entity.attributes
            for origin in attribute.origins
            if attribute.kind == "phone" and not origin.child
        }

    def record(self, record: Mapping[str, Any], attribute: Attribute) -> list[Parts]:
        """One record's values: `subtype`, and every part of the kind."""
        rules, values = KINDS[attribute.kind], []
        system = record.get("system")
        for origin in attribute.origins:
            for row in (record.get(origin.child) or ()) if origin.child else (record,):
                row = row or {}
                texts = {
                    field: str(text) for field, name in origin.fields.items() if (text := row.get(name)) is not None
                }
                context = self._context(system, attribute, origin)
                if country := self._country_field(attribute, origin):
                    context = self._abroad(context, row.get(country))
                found = self._read_row(texts, attribute, context)
                if attribute.kind == "address" and found:
                    named = self._abroad(context, found[0].get("country"))
                    found = found if named == context else self._read_row(texts, attribute, named)
                subtype = _subtype(row.get(origin.subtype) if origin.subtype else None)
                values += [{"subtype": subtype, **{part: value.get(part) for part in rules.schema}} for value in found]
        return values

    def attribute(self, records: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
        """A row per usable value, in order of record: `record`, `subtype`, and every part of the kind."""
        schema = pl.Schema({"record": pl.UInt32(), "subtype": pl.String(), **KINDS[attribute.kind].schema})
        pieces = []
        for origin in attribute.origins:
            rows = self._rows(records, attribute, origin)
            found = [
                values
                for context, group in self._groups(rows, attribute, origin)
                for values in self._read_following_country(group, attribute, context)
            ]
            if len(found) > 1:
                found = [pl.concat(found, how="diagonal").sort("_row", maintain_order=True)]
            pieces += [_conformed(values, schema) for values in found]
        if len(pieces) > 1:
            return pl.concat(pieces).sort("record", maintain_order=True)
        return pieces[0] if pieces else pl.DataFrame(schema=schema)

    def typed(self, text: str, attribute: Attribute, country: str | None = None) -> dict[str, str]:
        """The parts of a value that one field holds whole, as they were typed."""
        context = self._abroad(self._context(None, attribute, attribute.origins[0]), country)
        return self._reader(attribute, context, attribute.kind).typed(text)

    def _context(self, system: str | None, attribute: Attribute, origin: Origin) -> Context:
        conventions, settings = self._conventions, self._config.systems.get(system or "")
        code = conventions.locales.get(system or "") or (settings and settings.locale) or conventions.locale
        order = None
        if attribute.kind in ("birth_date", "date"):
            inferred = conventions.date_orders.get(system or "", {}).get(column_name(origin, next(iter(origin.fields))))
            order = inferred or (settings.date_order if settings else None)
        return Context(self._locales[code], conventions.pivot_year, order, attribute.issuer)

    def _country_field(self, attribute: Attribute, origin: Origin) -> str | None:
        if attribute.kind not in _BY_COUNTRY:
            return None
        return origin.fields.get("country") or self._country_fields.get((attribute.name, *origin.fields.values()))

    def _abroad(self, context: Context, country: str | None) -> Context:
        """The context with the country's locale, if there is one."""
        name = words(str(country)[:MAX_LENGTH]) if country else ""
        code = context.locale["countries"].get(name, name)
        return Context(self._locales[code], context.pivot_year) if code in self._locales.codes else context

    def _reader(self, attribute: Attribute, context: Context, field: str) -> Reader:
        if (context, field) not in self._readers:
            self._readers[context, field] = KINDS[attribute.kind].reader(context, field)
        return self._readers[context, field]

    def _read_row(self, texts: Mapping[FieldType, str], attribute: Attribute, context: Context) -> list[Parts]:
        rules = KINDS[attribute.kind]
        if attribute.standardizer:
            values = run_plugin(attribute.standardizer, self._config.folder, texts, rules.schema)
        else:
            parts = {str(field): self._reader(attribute, context, field).one(text) for field, text in texts.items()}
            values = rules.merge(RecordFields(parts), context.locale) if rules.merge else list(parts.values())
        return [value for value in values if any(value.get(part) is not None for part in rules.essentials)]

    def _rows(self, records: pl.DataFrame, attribute: Attribute, origin: Origin) -> pl.DataFrame:
        """A row per record, or per child row, with a column for each type of field."""
        country = self._country_field(attribute, origin)
        rows = records.with_row_index("_record") if not origin.child or origin.child in records else None
        if rows is None:
            return pl.DataFrame()
        rows = rows.rename({"system": "_system"}) if "system" in rows else rows.with_columns(_system=pl.lit(""))
        if origin.child:
            rows = rows.select("_record", "_system", origin.child).explode(origin.child).unnest(origin.child)
        names = {**origin.fields, "subtype": origin.subtype, "_country": country}
        texts = {alias: pl.col(name).cast(pl.String) for alias, name in names.items() if name and name in rows}
        rows = rows.select("_system", record="_record", **texts).with_row_index("_row")
        if "subtype" in rows and not rows.is_empty():
            rows = rows.with_columns(_mapped(rows["subtype"], _subtype).alias("subtype"))
        return rows

    def _groups(
        self, rows: pl.DataFrame, attribute: Attribute, origin: Origin
    ) -> Iterator[tuple[Context, pl.DataFrame]]:
        """The rows that are read alike."""
        if rows.is_empty():
            return
        known = {*self._conventions.locales, *self._conventions.date_orders, *self._config.systems}
        systems: dict[Context, list[str]] = {}
        for system in sorted(known):
            systems.setdefault(self._context(system, attribute, origin), []).append(system)
        default = self._context(None, attribute, origin)
        systems.pop(default, None)
        groups = []
        for context, names in systems.items():
            among = rows["_system"].is_in(names).fill_null(False)
            groups.append((context, rows.filter(among)))
            rows = rows.filter(~among)
        for context, group in [*groups, (default, rows)]:
            yield from self._by_country(group, group.get_column("_country", default=None), context)

    def _by_country(
        self, rows: pl.DataFrame, countries: pl.Series | None, context: Context
    ) -> Iterator[tuple[Context, pl.DataFrame]]:
        if rows.is_empty():
            return
        if countries is None or countries.null_count() == len(countries):
            yield context, rows
            return
        codes = _mapped(countries, lambda country: self._abroad(context, country).locale.code)
        codes = codes.fill_null(context.locale.code)
        for code in codes.unique().sort():
            yield self._abroad(context, code), rows.filter(codes == code)

    def _read_following_country(self, rows: pl.DataFrame, attribute: Attribute, context: Context) -> list[pl.DataFrame]:
        """An address line that names another country is read again, by that country's rules."""
        found = self._read_rows(rows, attribute, context)
        if attribute.kind != "address" or len(found) != 1 or "country" not in found[0]:
            return found
        pieces = []
        for named, values in self._by_country(found[0], found[0]["country"], context):
            again = rows.join(values.select("_row"), on="_row", how="semi") if named != context else None
            pieces += [values] if again is None else self._read_rows(again, attribute, named)
        return pieces

    def _read_rows(self, rows: pl.DataFrame, attribute: Attribute, context: Context) -> list[pl.DataFrame]:
        rules = KINDS[attribute.kind]
        keys = rows.select(name for name in ("_row", "record", "subtype") if name in rows)
        fields = [name for name in rows.columns if name not in keys and not name.startswith("_")]
        if attribute.standardizer:
            return [self._through_plugin(rows, keys, fields, attribute, context)] if fields else []
        parts = {
            field: self._reader(attribute, context, field).many(rows[field])
            for field in fields
            if rows[field].null_count() < len(rows)
        }
        values = (
            rules.merge(ColumnFields(parts), context.locale) if rules.merge else [t.to_dict() for t in parts.values()]
        )
        return [usable for value in values if (usable := _usable(keys, value, rules)) is not None]

    def _through_plugin(
        self, rows: pl.DataFrame, keys: pl.DataFrame, fields: list[str], attribute: Attribute, context: Context
    ) -> pl.DataFrame:
        inputs = rows.select(fields).unique(maintain_order=True)
        found = [
            {"_input": number, **value}
            for number, row in enumerate(inputs.iter_rows(named=True))
            for value in self._read_row({f: text for f, text in row.items() if text is not None}, attribute, context)  # type: ignore[misc]
        ]
        values = pl.DataFrame(found, schema={"_input": pl.UInt32(), **KINDS[attribute.kind].schema})
        numbered = rows.join(inputs.with_row_index("_input"), on=fields, nulls_equal=True, maintain_order="left")
        return numbered.select(*keys.columns, "_input").join(values, on="_input", maintain_order="left_right")


def _subtype(text: str | None) -> str | None:
    return words(str(text)[:MAX_LENGTH]) or None if text is not None else None


def _mapped(texts: pl.Series, function: Callable[[str], str | None]) -> pl.Series:
    values, positions = distinct(texts)
    return pl.Series([function(value) for value in values], dtype=pl.String).gather(positions)


def _usable(keys: pl.DataFrame, value: Mapping[str, pl.Series | None], rules: Rules) -> pl.DataFrame | None:
    parts = {part: column for part, column in value.items() if column is not None and part in rules.schema}
    essentials = [pl.col(part).is_not_null() for part in rules.essentials if part in parts]
    return keys.with_columns(**parts).filter(pl.any_horizontal(essentials)) if essentials else None


def _conformed(values: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    return values.select(
        pl.col(name) if name in values else pl.lit(None, dtype).alias(name) for name, dtype in schema.items()
    )
