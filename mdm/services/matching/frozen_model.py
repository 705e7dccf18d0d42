"""An entity type's rules as they were frozen, and the rows that follow from them. The load and `check` share it."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import polars as pl

from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.quality.mapping import value_schema
from mdm.services.matching.edition import edition, stored_edition
from mdm.services.matching.references import ReferenceRows, has_references
from mdm.store import schema
from mdm.store.database import Connection, Table
from mdm.store.rows import read_rows
from mdm.survive.groups import FieldGroup, plan_groups

if TYPE_CHECKING:
    from mdm.match.model import MatchModel
    from mdm.standardize import Standardizer


class GenericValue(NamedTuple):
    attribute: str
    digest: int
    since: int
    """A transaction."""


@dataclass(frozen=True)
class FrozenModel:
    """Its methods take a records frame with `_record_id` and `_entity_id` (the ids) and `_received_at`."""

    model_id: int
    entity_type: str
    config: HubConfig
    body: str
    key_set: int | None = None
    edition: str | None = field(default_factory=edition)
    """None if other code than this process has derived its keys, counts and golden values."""
    later_generic: tuple[GenericValue, ...] = ()
    """The values that writes have made generic. They are kept beside the body, which no write changes."""

    @classmethod
    def from_row(cls, row: Mapping[Any, Any], folder: Path) -> "FrozenModel":
        config = HubConfig.from_rules(row["config"], folder)
        generic = tuple(GenericValue(*value) for value in json.loads(row.get("later_generic") or "[]"))
        named = row["model_id"], row["entity_type"]
        current = edition() if row.get("edition") == stored_edition(row["config"]) else None
        return cls(*named, config, row["body"], row.get("key_set"), current, generic)

    def row(self) -> dict[str, Any]:
        names = {"model_id": self.model_id, "entity_type": self.entity_type, "key_set": self.key_set}
        rules = self.config.rules()
        stored = self.edition and stored_edition(json.loads(rules))
        since = {"edition": stored, "later_generic": json.dumps(self.later_generic)}
        return names | since | {"config": rules, "body": self.body}

    def match_model(self) -> "MatchModel":
        """To score with."""
        from mdm.match.frequencies import digests_to_text
        from mdm.match.model import MatchModel

        model, digests = MatchModel.model_validate_json(self.body), defaultdict(list)
        for value in self.later_generic:
            digests[value.attribute].append(value.digest)
        for name, found in digests.items():
            model.later_generic[name] = digests_to_text(np.unique(np.array(found, np.uint64)))
        return model

    @property
    def keyed_as(self) -> int:
        """The model that its rows of keys name. A change of rules keeps it, and so writes only the keys that differ."""
        return self.key_set or self.model_id

    @property
    def spec(self) -> EntityType:
        return self.config.entity_types[self.entity_type]

    @cached_property
    def groups(self) -> list[FieldGroup]:
        return plan_groups(self.config, self.entity_type)

    @property
    def record_type(self) -> pl.Struct:
        """The shape of a record's `data`."""
        return pl.Struct(value_schema(self.spec))

    @property
    def golden_type(self) -> pl.Struct:
        united = (field for group in self.groups if group.is_union and not group.is_child for field in group.fields)
        return pl.Struct({**self.record_type.to_schema(), **dict.fromkeys(united, pl.List(pl.String))})

    @property
    def origins_type(self) -> pl.Struct:
        origin = pl.Struct({"rule": pl.String, "records": pl.List(pl.Int64)})
        return pl.Struct({group.name: origin for group in self.groups})

    def payload(self) -> pl.Expr:
        return pl.struct(*self.spec.fields, *self.spec.children).struct.json_encode()

    def golden_rows(self, records: pl.DataFrame, standardizer: "Standardizer | None" = None) -> pl.DataFrame:
        from mdm.standardize import Standardizer
        from mdm.survive.bulk import golden_records

        standardizer = standardizer or Standardizer(self.config, self.match_model().conventions)
        golden = golden_records(records, self.groups, standardizer)
        return golden.select(
            "entity_id", data=pl.col("values").struct.json_encode(), origins=pl.col("origins").struct.json_encode()
        )

    def key_rows(self, records: pl.DataFrame, standardizer: "Standardizer | None" = None) -> pl.DataFrame:
        from mdm.services.matching.keys import record_keys

        keys = record_keys(records, self.config, self.entity_type, self.body, standardizer)
        return keys.select(
            "key",
            record_id=records["_record_id"].cast(pl.Int32).gather(keys["record"]),
            model_id=pl.lit(self.keyed_as, pl.Int16),
        )

    def reference_rows(self, records: pl.DataFrame, transaction: pl.Expr | pl.Series) -> dict[Table, pl.DataFrame]:
        """`transaction` gives the one that wrote each record. Empty if the entity type has no part in a reference."""
        from mdm.match.model import MatchModel
        from mdm.standardize import Standardizer

        if not has_references(self.config, self.entity_type):
            return {}
        standardizer = Standardizer(self.config, MatchModel.model_validate_json(self.body).conventions)
        rows = ReferenceRows(self.config, self.entity_type, standardizer)
        return rows.of_frame(records.with_columns(_transaction_id=transaction))

    def child_rows(self, records: pl.DataFrame) -> pl.DataFrame:
        types = {
            "record_id": pl.Int64,
            "child": pl.String,
            "position": pl.Int64,
            "subtype": pl.String,
            "data": pl.String,
        }
        frames = [pl.DataFrame(schema=types)]
        for name, child in self.spec.children.items():
            rows = records.select("_record_id", name).filter(pl.col(name).list.len() > 0).explode(name)
            frames.append(
                rows.select(
                    record_id="_record_id",
                    child=pl.lit(name),
                    position=pl.int_range(pl.len()).over("_record_id"),
                    # PostgreSQL's text cannot hold NUL, though its JSON can.
                    subtype=pl.col(name).struct[child.subtype].str.replace_all("\0", "")
                    if child.subtype
                    else pl.lit(None, pl.String),
                    data=pl.col(name).struct.json_encode(),
                )
            )
        return pl.concat(frames)


def active_models(connection: Connection, folder: Path, entity_type: str | None = None) -> list[FrozenModel]:
    """That of each entity type, or only that of the one named."""
    wanted = {"entity_type": entity_type} if entity_type else {}
    return [
        FrozenModel.from_row(row, folder) for row in read_rows(connection, schema.models, status="active", **wanted)
    ]
