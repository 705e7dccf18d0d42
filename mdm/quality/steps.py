"""An entity type's rules and suites as steps, each of which runs on a records frame and on one record."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from mdm.cleansing.checks import Check, make_check
from mdm.cleansing.transforms import Transformer
from mdm.model.cleansing import SuiteFile, visible_fields
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.sql import formula

if TYPE_CHECKING:
    from mdm.standardize import Standardizer

Judge = Callable[[Check, pl.DataFrame], pl.Series]
"""Says which of a check's subjects pass."""

_RECORD, _REAL = "_mdm_record", "_mdm_real"


def direct_verdicts(check: Check, subjects: pl.DataFrame) -> pl.Series:
    return check.verdicts(subjects)


@dataclass(frozen=True)
class Applied:
    records: pl.DataFrame
    touched: pl.Series
    """The records that failed the check, or that were changed."""
    judged: int
    """How many values a check had a say in."""
    failures: pl.Series
    """Those that failed."""


class CleansingStep:
    """A check or a change of `field`. In a child list it takes each row, or one empty row if the record has none."""

    def __init__(
        self, field: str, work: Check | Transformer, when: str | None = None, entity: EntityType | None = None
    ) -> None:
        self.field, self.work = field, work
        self.check = work if isinstance(work, Check) else None
        self.child = field.rpartition(".")[0] if entity else ""
        self._when = formula(when) if when else None
        visible = visible_fields(entity.all_fields, self.child) if entity else {}
        self._tested = [visible[name] for name in self._when.names] if self._when else []
        self._columns = self.check.columns if self.check else [field]
        self._changes = self.check is None or self.check.action == "blank"
        child = entity.children.get(self.child) if entity else None
        self._members = {f"{self.child}.{name}": name for name in child.fields} if child else {}
        # A subtype alone is no row.
        self._substance = [n for n in child.fields if n != child.subtype] or list(child.fields) if child else []

    def one(self, record: dict[str, Any]) -> bool:
        """Changes the record in place, and says whether it failed or was changed."""
        if not self.child:
            return self._one(record)
        touched, kept = False, []
        for row in record[self.child] or [{}]:
            flat = record | {path: row.get(name) for path, name in self._members.items()}
            passes = self._one(flat) and bool(row or self.check)
            touched |= passes
            mended = {name: flat[path] for path, name in self._members.items()}
            if row and (not passes or not self._changes or any(map(mended.get, self._substance))):
                kept.append(mended)
        record[self.child] = kept
        return touched

    def _one(self, row: dict[str, Any]) -> bool:
        if self._when and not self._when.one(*map(row.get, self._tested))[0]:
            return False
        if isinstance(self.work, Transformer):
            before, row[self.field] = row[self.field], self.work.one(row[self.field])
            return bool(before != row[self.field])
        if self.work.passes(tuple(map(row.get, self._columns))):
            return False
        if not self._changes:
            return True
        before, row[self.field] = row.get(self.field), None
        return before is not None

    def many(self, records: pl.DataFrame, judge: Judge) -> Applied:
        rows = child_rows(records, self.child, [*self._columns, *self._tested]) if self.child else records
        subjects, before = rows[self._columns], rows[self.field]
        taken, judged = None, 0
        if self._when:
            taken = self._when.many([rows[name] for name in self._tested], rows.height)[0].fill_null(False)
            subjects = subjects.filter(taken)
        if isinstance(self.work, Transformer):
            after = self.work.many(before)
            touched = after.ne_missing(before) if taken is None else after.ne_missing(before) & taken
        else:
            verdicts = judge(self.work, subjects)
            after, touched, judged = pl.Series([None], dtype=pl.String), verdicts.eq_missing(False), verdicts.count()
            if taken is not None:
                touched = pl.repeat(False, rows.height, eager=True).scatter(taken.arg_true().filter(touched), True)
            if self._changes:
                touched &= before.is_not_null()
        if self.child and not self.check:
            touched &= rows[_REAL]
        failures = before.filter(touched) if self.check else before.clear()
        changed = self._changes and touched.any()
        if changed:
            rows = rows.with_columns(after.zip_with(touched, before).alias(self.field))
        if not self.child:
            return Applied(rows, touched, judged, failures)
        owners = pl.repeat(False, records.height, eager=True).scatter(rows[_RECORD].filter(touched), True)
        if changed:
            filled = pl.any_horizontal(pl.col(f"{self.child}.{name}").is_not_null() for name in self._substance)
            rows = rows.with_columns((pl.col(_REAL) & (~pl.lit(touched) | filled)).alias(_REAL))
            row = pl.struct(pl.col(path).alias(name) for path, name in self._members.items())
            lists = rows.group_by(_RECORD, maintain_order=True).agg(row.filter(_REAL).alias(self.child))
            records = records.with_columns(lists[self.child])
        return Applied(records, owners, judged, failures)


def child_rows(records: pl.DataFrame, child: str, wanted: Collection[str]) -> pl.DataFrame:
    """A row for each child row, or an empty one, with columns named `CHILD.FIELD` and the record's `wanted` ones."""
    lists = pl.when(pl.col(child).list.len() > 0).then(child).otherwise([None]).alias(child)
    present = [name for name in dict.fromkeys(wanted) if name in records]
    rows = records.select(*present, lists).with_row_index(_RECORD).explode(child)
    return rows.with_columns(pl.col(child).is_not_null().alias(_REAL)).unnest(child, separator=".")


def entity_steps(
    config: HubConfig, entity_type: str, standardizer: Callable[[], "Standardizer"]
) -> list[CleansingStep]:
    entity, steps = config.entity_types[entity_type], []
    for rule in entity.cleansing.rules:
        visible = visible_fields(entity.all_fields, rule.field.rpartition(".")[0])
        work = (
            make_check(rule, entity, visible, config.folder, standardizer)
            if rule.check
            else Transformer(rule, config.lookups)
        )
        steps.append(CleansingStep(rule.field, work, rule.when, entity))
    return steps + suite_steps(entity.cleansing.suites, config.folder, entity)


def suite_steps(suites: Sequence[SuiteFile], folder: Path, entity: EntityType | None = None) -> list[CleansingStep]:
    """The expectations that judge a row by itself. Without an entity type, they name a source's own columns."""
    if not suites:
        return []
    from mdm.expectations.suite_file import read_suite  # Takes seconds.

    checks = [check for suite in suites for check in read_suite(suite, folder, entity).checks]
    return [CleansingStep(check.columns[0], check, None, entity) for check in checks]
