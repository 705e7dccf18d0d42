"""The rows that a record's references come to, and those of the identifiers by which others name it."""

from calendar import monthrange
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import polars as pl
from pydantic_core import to_json

from mdm.model.attributes import Attribute, Origin
from mdm.model.config import HubConfig
from mdm.model.relations import Reference, naming_identifiers, references_of
from mdm.standardize.record_names import identifier_name, local_id_name, names_of
from mdm.store import schema
from mdm.store.database import Table, frame_schema
from mdm.store.rows import select_rows

if TYPE_CHECKING:
    from mdm.standardize import Standardizer

TABLES = schema.references, schema.record_identifiers
Row = tuple[Any, ...]
_NO_ORIGIN = None, None, None, None
_VERSION = {"record_id": "_record_id", "transaction_id": "_transaction_id"}
_LINK = schema.references.c.keys()[3:]


def has_references(config: HubConfig, entity_type: str) -> bool:
    """Whether its records state links, or are named by an identifier."""
    types = config.entity_types
    return bool(references_of(entity_type, types[entity_type]) or naming_identifiers(types, entity_type))


class ReferenceRows:
    def __init__(self, config: HubConfig, entity_type: str, standardizer: "Standardizer") -> None:
        self._references = references_of(entity_type, config.entity_types[entity_type])
        self._identifiers = naming_identifiers(config.entity_types, entity_type)
        self._standardizer = standardizer
        self._date = lru_cache(65_536)(self._read_date)

    def of_record(self, record_id: int, transaction_id: int, record: Mapping[str, Any]) -> Iterator[tuple[Table, Row]]:
        """For one version of an active record."""
        position = 0
        for reference in self._references:
            for row in (record.get(reference.child) or ()) if reference.child else (record,):
                if link := self._link(reference, row, record["system"]):
                    yield schema.references, (record_id, transaction_id, position, *link)
                    position += 1
        for field in self._identifiers:
            if value := identifier_name(record.get(field)):
                yield schema.record_identifiers, (record_id, transaction_id, field, value)

    def of_frame(self, records: pl.DataFrame) -> dict[Table, pl.DataFrame]:
        """`records` is a records frame with `_record_id` and `_transaction_id`."""
        records = records.rename({"system": "_system"})
        links = [self._links(each, records) for each in self._references]
        held = [
            records.select(**_VERSION, field=pl.lit(field), value=names_of(records[field], by_identifier=True))
            for field in self._identifiers
        ]
        position = pl.int_range(pl.len()) - pl.col("record_id").search_sorted(pl.col("record_id"), "left")
        return {
            schema.references: _stacked(schema.references, links).with_columns(position=position),
            schema.record_identifiers: _stacked(schema.record_identifiers, held).drop_nulls("value"),
        }

    def _links(self, reference: Reference, records: pl.DataFrame) -> pl.DataFrame:
        """What `_link` gives. All but the names are worked out once for each combination of values."""
        field, child = reference.field, reference.child
        ends = {"to": reference, **({"from": reference.origin} if reference.origin else {})}
        read = list(dict.fromkeys([reference.name, *field.companions]))
        rows = records.select(*_VERSION.values(), "_system", child or pl.col(read))
        if child:
            rows = rows.explode(child).select(*_VERSION.values(), "_system", pl.col(child).struct.field(read))
        names = {f"_{end}": names_of(rows[each.name], by_identifier=bool(each.field.by)) for end, each in ends.items()}
        rows = rows.with_columns(**names).drop_nulls(list(names))
        details = list(dict.fromkeys(["_system", *field.dates, *field.attributes]))
        kinds = rows.group_by(details).agg(pl.first(name) for name in read if name not in details)
        found = [self._link(reference, row, row["_system"]) for row in kinds.iter_rows(named=True)]
        links = pl.DataFrame(found, dict.fromkeys(_LINK, pl.String), orient="row").with_row_index("_kind")
        rows = rows.join(
            kinds.select(details).with_row_index("_kind"), details, nulls_equal=True, maintain_order="left"
        )
        rows = rows.select("_kind", **_VERSION, **{f"{end}_id": f"_{end}" for end in ends})
        return rows.join(links.drop(f"{end}_id" for end in ends), "_kind", maintain_order="left").drop("_kind")

    def _link(self, reference: Reference, row: Mapping[str, Any], system: str) -> Row | None:
        field = reference.field
        target = _named(reference, row, system)
        origin = _named(start, row, system) if (start := reference.origin) else _NO_ORIGIN
        if not target or not origin:
            return None
        starts = field.start and self._date(reference.child, field.start, system, row.get(field.start), "0101")
        ends = field.end and self._date(reference.child, field.end, system, row.get(field.end), "1231")
        attributes = {name: row[name] for name in field.attributes if row.get(name)}
        document = to_json(attributes).decode() if attributes else None
        return reference.relation, reference.child or reference.name, *target, *origin, starts, ends, document

    def _read_date(self, child: str | None, field: str, system: str, text: str | None, usual: str) -> str | None:
        """As YYYY-MM-DD. `usual` has the month and day that stand in for those which it lacks."""
        row = {field: text}
        record = {"system": system, **({child: [row]} if child else row)}
        for read in self._standardizer.record(record, Attribute(field, "date", [Origin({"date": field}, child)])):
            if read["valid"]:
                year, month, day = read["value"][:4], read["value"][4:6], read["value"][6:]
                return f"{year}-{usual[:2] if month == '00' else month}-{_day(year, month, day, usual)}"
        return None


def _stacked(table: Table, frames: list[pl.DataFrame]) -> pl.DataFrame:
    types = frame_schema(select_rows(table))
    return pl.concat([types.to_frame(), *frames], how="diagonal_relaxed").sort("record_id", maintain_order=True)


def _day(year: str, month: str, day: str, usual: str) -> str:
    return day if day != "00" else f"{min(int(usual[2:]), monthrange(int(year), int(month) or 12)[1]):02}"


def _named(reference: Reference, row: Mapping[str, Any], system: str) -> Row | None:
    by = reference.field.by
    name = (identifier_name if by else local_id_name)(row.get(reference.name))
    return (reference.to_type, reference.system_named_by(system), by, name) if name else None
