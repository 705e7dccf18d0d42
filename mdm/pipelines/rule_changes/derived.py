"""The keys and golden values that differ between two models. Only those that can differ are computed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from mdm.match.model import MatchModel
from mdm.match.shelf import Shelf
from mdm.match.values import Values
from mdm.pipelines.rule_changes.differences import Difference
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.rule_changes.target import KEY_CHANGES
from mdm.services.matching.bulk import thread_pool
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.keys import NO_KEYS, keys_by_name
from mdm.services.matching.sliced import SlicedTable
from mdm.standardize import Standardizer
from mdm.survive.bulk import golden_records, readings
from mdm.survive.groups import FieldGroup

_IDENTITY = ("_entity_id", "_record_id", "system", "local_id", "updated_at", "_received_at")
_EXAMPLES = 2


def all_key_changes(
    difference: Difference, before: StoredRecords, after: StoredRecords, read: Mapping[str, Values] | None = None
) -> SlicedTable:
    """`read` is given only where the records are one slice."""
    changes = SlicedTable(KEY_CHANGES, Shelf(not before.fit, before.room.folder))
    for pair in zip(before.slices(), after.slices(), strict=True):
        changes.add(key_changes(difference, *pair, read))
    return changes


def key_changes(
    difference: Difference, before: pl.DataFrame, after: pl.DataFrame, read: Mapping[str, Values] | None = None
) -> pl.DataFrame:
    """`before` and `after` are the same stored records, as each model reads them. `read` has values of `after`."""

    def keys(side: int, records: pl.DataFrame, known: dict[str, Values]) -> dict[str, pl.DataFrame]:
        model = (difference.old, difference.new)[side]
        body, wanted = difference.bodies[side], difference.keys[side]
        return keys_by_name(records, model.config, model.entity_type, body, wanted, known)

    new = keys(1, after, known := dict(read or {}))
    alike = {
        attribute.signature for attribute in difference.old.spec.attributes if attribute.kind not in difference.reread
    }
    old = keys(0, before, {signature: cached for signature, cached in known.items() if signature in alike})
    pairs = [(old.get(name, NO_KEYS), new.get(name, NO_KEYS)) for name in old | new] or [(NO_KEYS, NO_KEYS)]
    changes = pl.concat(_unshared(*pair, before.height) for pair in pairs)
    return changes.select("key", record_id=before["_record_id"].gather(changes["record"]), added="added")


def _unshared(old: pl.DataFrame, new: pl.DataFrame, records: int) -> pl.DataFrame:
    """The rows of one key that only one side has."""
    both = pl.concat([old.with_columns(added=False), new.with_columns(added=True)])
    if old.is_empty() or new.is_empty():
        return both
    # Keys are digests, so a record whose keys have the same sum has the same keys. Most do, and need no hashing.
    balance = np.zeros(records, np.int64)
    np.add.at(balance, new["record"].to_numpy(), new["key"].to_numpy())
    np.subtract.at(balance, old["record"].to_numpy(), old["key"].to_numpy())
    return both.filter(pl.Series(balance != 0).gather(both["record"])).filter(pl.struct("key", "record").is_unique())


@dataclass(frozen=True)
class ValueChange:
    entity_id: int
    field: str
    before: object
    after: object
    rule: str | None


@dataclass
class GoldenChanges:
    """Among the entities that have the same EUID before and after."""

    rewritten: set[int] = field(default_factory=set)
    """Those too in which only the origin of a value changes."""
    entities: set[int] = field(default_factory=set)
    fields: Counter[str] = field(default_factory=Counter)
    examples: list[ValueChange] = field(default_factory=list)


def golden_changes(
    difference: Difference,
    before: StoredRecords,
    after: StoredRecords,
    locks: pl.DataFrame,
    places: pl.DataFrame | None,
) -> GoldenChanges:
    """`places` has the `record_id` and `group` of the records whose entities change."""
    found, ids = GoldenChanges(), before.ids["_record_id"]
    groups = pl.repeat(None, len(ids), dtype=pl.Int64, eager=True)
    if places is not None and places.height:
        groups = ids.replace_strict(places["record_id"], places["group"], default=None, return_dtype=pl.Int64)
    for rows in before.partitions(groups):
        _add_changes(found, difference, before.at(rows), after.at(rows), locks, groups.gather(rows).is_not_null())
    return found


def _add_changes(
    found: GoldenChanges, difference: Difference, before: pl.DataFrame, after: pl.DataFrame, locks: pl.DataFrame,
    regrouped: pl.Series,
) -> None:  # fmt: skip
    """The frames have the same rows, of whole entities."""
    old, new = difference.old, difference.new
    alike = [group for group in difference.groups[0] if group in difference.groups[1] and not group.is_child]
    edited = [[group for group in groups if group not in alike] for groups in difference.groups]
    # Those that are only read otherwise are few, and are made again whole.
    whole = regrouped | _in_reread_entities(difference, alike, before, after)
    for rows, (old_groups, new_groups) in ((whole, (old.groups, new.groups)), (~whole, edited)):
        if rows.any() and (old_groups or new_groups):
            with thread_pool(2) as pool:
                sides = (old, new), difference.bodies, (old_groups, new_groups), (before, after), (rows, rows)
                was, will = pool.map(_golden, *sides)
            _compare(found, was.join(will, on="entity_id", maintain_order="left"), [*old_groups, *new_groups], locks)
    # A lock is on a group, so it holds other fields, or none, once that group has changed.
    shapes = [{(group.name, group.fields) for group in groups} for groups in difference.groups]
    moved = locks.filter(pl.col("field_group").is_in([name for name, _ in shapes[0] ^ shapes[1]]))
    found.rewritten |= set(moved.join(before, left_on="entity_id", right_on="_entity_id", how="semi")["entity_id"])


def _in_reread_entities(
    difference: Difference, groups: Sequence[FieldGroup], before: pl.DataFrame, after: pl.DataFrame
) -> pl.Series:
    models = zip((difference.old, difference.new), difference.bodies, strict=True)
    standardizers = [Standardizer(model.config, body.conventions) for model, body in models]
    entities = before["_entity_id"]
    found = [entities.clear()]
    with thread_pool(2) as pool:
        for group in groups:
            was, will = pool.map(readings, (before, after), (group, group), standardizers)
            found += [entities.filter(old.ne_missing(new)) for old, new in zip(was, will, strict=True)]
    return entities.is_in(pl.concat(found).implode())


def _golden(
    model: FrozenModel, body: MatchModel, groups: Sequence[FieldGroup], records: pl.DataFrame, rows: pl.Series
) -> pl.DataFrame:
    records = records.select(*_IDENTITY, *{name for group in groups for name in group.inputs}).filter(rows)
    if not groups:
        nothing = pl.struct(_none=pl.lit(None, pl.String))
        return records.select(entity_id=pl.col("_entity_id").unique()).with_columns(values=nothing, origins=nothing)
    return golden_records(records, groups, Standardizer(model.config, body.conventions))


def _compare(found: GoldenChanges, both: pl.DataFrame, groups: Sequence[FieldGroup], locks: pl.DataFrame) -> None:
    ids, (was, will) = both["entity_id"], (both[name].struct.unnest() for name in ("values", "values_right"))
    origins = [both[name].struct.unnest() for name in ("origins", "origins_right")]
    free = {group.name: ~ids.is_in(locks.filter(field_group=group.name)["entity_id"].implode()) for group in groups}
    for group, unlocked in free.items():
        found.rewritten.update(ids.filter(_differs(origins[0], origins[1], group) & unlocked).to_list())
    for name, group in {column: planned.name for planned in groups for column in planned.columns}.items():
        rows = (_differs(was, will, name) & free[group]).arg_true()
        if len(rows):
            found.entities.update(ids.gather(rows).to_list())
            found.fields[name] += len(rows)
        for row in rows[: _EXAMPLES - sum(example.field == name for example in found.examples)]:
            before, after, origin = (
                frame[[key]].row(row, named=True)[key] if key in frame else None
                for frame, key in ((was, name), (will, name), (origins[1], group))
            )
            found.examples.append(ValueChange(ids[row], name, before, after, origin and origin["rule"]))
    found.rewritten |= found.entities


def _differs(before: pl.DataFrame, after: pl.DataFrame, name: str) -> pl.Series:
    if name not in before or name not in after:
        return (before if name in before else after)[name].is_not_null()
    old, new = before[name], after[name]
    if old.dtype == new.dtype:
        return old.ne_missing(new)
    if not all(
        isinstance(column.dtype, pl.List) and isinstance(column.dtype.inner, pl.Struct) for column in (old, new)
    ):
        return old.is_not_null() | new.is_not_null()
    # Child rows with other fields: both are read in the shape that has them all.
    names = {field.name: pl.String for side in (old, new) for field in side.dtype.inner.fields}  # type: ignore[attr-defined]
    shape = pl.Struct({name: pl.List(pl.Struct(names))})
    old, new = (column.to_frame().to_struct().struct.json_encode().str.json_decode(shape) for column in (old, new))
    return old.ne_missing(new)
