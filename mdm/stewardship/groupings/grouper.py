"""One grouping's groups, among all entities or among those of one block."""

import polars as pl

from mdm.model.attributes import Attribute
from mdm.model.groupings import Detail, Grouping, detail_of
from mdm.resolve.homes import address_keys, homes
from mdm.services.matching.live import WORTH_A_FRAME
from mdm.standardize.address import PARTS
from mdm.standardize.kinds import KINDS
from mdm.standardize.rulebook import label
from mdm.stewardship.search.terms import Vocabulary, facets_of
from mdm.survive.groups import FieldGroup

GROUPS = pl.Schema({"euid": pl.String(), "group_id": pl.String(), "size": pl.Int64(), "crowded": pl.Boolean()})
KEY = "key "
"""Starts the name of a column that is equal within a block. The detail's number and the standard part follow."""

_PART_OF_TYPE = {
    "person_name": ("given", "family"), "given_name": ("given",), "middle_name": ("middle",),
    "family_name": ("family",), "generation": ("generation",), "title": ("given", "family"),
    "city": ("city",), "region": ("region",), "postcode": ("postcode",), "country": ("country",),
}  # fmt: skip


class Grouper:
    def __init__(self, grouping: Grouping, vocabulary: Vocabulary) -> None:
        self.model, self._standardizer, self._subtype = vocabulary.model, vocabulary.standardizer, grouping.subtype
        spec = self.model.spec
        self.details, self._most = grouping.details(spec), grouping.largest(spec)
        self._has_address = any(detail.is_address for detail in self.details)
        self._name = detail_of(spec, "business_name") or detail_of(spec, "family_name")
        self.fields = grouping.fields(spec)

    def read(self, golden: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
        """`entity_id` and what is compared, for each entity that has every detail.

        `golden` has `entity_id`, `data` and `origins`; `records` has `record_id`, `system` and `updated_at`.
        """
        golden = golden.with_columns(pl.col("data").str.json_decode(self.model.golden_type))
        rows = golden.select("entity_id")
        for number, detail in enumerate(self.details):
            values = self._values(detail, golden, records)
            keys = address_keys(values) if detail.is_address else values.select(_parts(detail))
            values = values.select("entity_id", *(PARTS if detail.is_address else ()))
            values = values.hstack(keys.select(pl.all().cast(pl.String).name.prefix(f"{KEY}{number} ")))
            is_given = (pl.any_horizontal if detail.is_address else pl.all_horizontal)(pl.all().is_not_null())
            values = values.filter(keys.select(is_given).to_series()).unique("entity_id", keep="first")
            rows = rows.join(values, on="entity_id")
        if self._has_address and self._name:
            names = self._values(self._name, golden, records).select("entity_id", name=_parts(self._name)[0])
            return rows.join(names.unique("entity_id", keep="first"), on="entity_id", how="left")
        return rows.with_columns(name=pl.lit(None, pl.String))

    def groups(self, entities: pl.DataFrame, rows: pl.DataFrame) -> pl.DataFrame:
        """`GROUPS` for each of `entities`, which has `entity_id` and `euid`. `rows` are as `read` gave them."""
        keys = [name for name in rows.columns if name.startswith(KEY)]
        rows = rows.sort("entity_id").with_columns(block=pl.col("entity_id").first().over(keys))
        rows = rows.with_columns(sharers=pl.len().over("block")).filter(pl.col("sharers") > 1)
        if self._has_address:
            found = homes(rows)
            rows = rows.with_columns(block=rows["entity_id"].gather(found["home"]), sharers=found["sharers"])
        crowded = pl.col("sharers") > self._most
        rows = rows.select("entity_id", oldest=pl.when(~crowded).then("block"), crowded=crowded)
        groups = entities.join(rows, on="entity_id", how="left").sort("entity_id")
        groups = groups.with_columns(
            pl.col("oldest").fill_null(pl.col("entity_id")), pl.col("crowded").fill_null(False)
        )
        groups = groups.with_columns(group_id=pl.col("euid").first().over("oldest"), size=pl.len().over("oldest"))
        return groups.sort("oldest", "entity_id").select(GROUPS.names()).cast(GROUPS)

    def _values(self, detail: Detail, golden: pl.DataFrame, records: pl.DataFrame) -> pl.DataFrame:
        """Standard values, each read as the system that gave it writes. Of an entity's several, the newest is first."""
        origin = detail.attribute.origins[0]
        group = next(group for group in self.model.groups if detail.fields[0] in _paths(group))
        shape = pl.Struct({group.name: pl.Struct({"records": pl.List(pl.Int64)})})
        givers = pl.col("origins").str.json_decode(shape).struct[group.name].struct["records"]
        rows = golden.select(pl.col("data").struct.unnest(), _entity_id="entity_id", _givers=givers)
        if group.is_child or group.is_union:
            rows = rows.explode(group.columns)
            place = pl.int_range(pl.len()).over("_entity_id") if group.is_union else 0
            rows = rows.with_columns(_record_id=pl.col("_givers").list.get(place, null_on_oob=True))
        else:
            rows = rows.with_columns(_record_id=pl.col("_givers").list.first())
        rows = rows.join(records, left_on="_record_id", right_on="record_id", how="left", maintain_order="left")
        rows = rows.sort("updated_at", descending=True, nulls_last=True, maintain_order=True).with_columns(
            pl.col("system").fill_null(""),
            pl.col(pl.List(pl.String)).list.first(),
            *([pl.concat_list(origin.child)] if origin.child else []),
        )
        values = self._standardized(rows, detail.attribute)
        if self._subtype and origin.subtype and detail in self.details:
            values = values.filter(subtype=label(self._subtype))
        return values.with_columns(entity_id=rows["_entity_id"].gather(values["record"]))

    def _standardized(self, rows: pl.DataFrame, attribute: Attribute) -> pl.DataFrame:
        if len(rows) >= WORTH_A_FRAME:
            return self._standardizer.attribute(rows, attribute)
        each = (self._standardizer.record(row, attribute) for row in rows.iter_rows(named=True))
        values = [value | {"record": number} for number, condition in enumerate(each) for value in condition]
        return pl.DataFrame(values, {"record": pl.UInt32(), "subtype": pl.String(), **KINDS[attribute.kind].schema})


def _parts(detail: Detail) -> tuple[str, ...]:
    return _PART_OF_TYPE.get(detail.type) or facets_of(detail.attribute)[0].parts


def _paths(group: FieldGroup) -> list[str]:
    return [f"{group.name}.{field}" if group.is_child else field for field in group.fields]
