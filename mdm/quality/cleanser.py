"""Splits an entity type's rows into good records and rejects, whole or a slice at a time."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict

from mdm.cleansing.checks import Check, CheckTally
from mdm.cleansing.columns import find_column
from mdm.model.config import HubConfig
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION, PROBLEM, TEXT, folded
from mdm.quality.local_ids import id_failures
from mdm.quality.mapping import FAULT, UNREAD_TIME, UNREAD_TIME_WARNING, SourceMapping, records_schema
from mdm.quality.steps import CleansingStep, Judge, direct_verdicts, entity_steps, suite_steps

if TYPE_CHECKING:
    from mdm.standardize import Conventions, Standardizer

REJECTS = pl.Schema(
    {
        "source": pl.String(),
        "system": pl.String(),
        "local_id": pl.String(),
        "position": pl.Int64(),
        "reasons": pl.List(pl.String),
        "original": pl.String(),
    }
)
_DIGESTS = ["high", "low"]
"""Of a system and a local id. Two of 64 bits are as good as the text, in far less memory."""
_KEY = [
    *(
        (pl.col("system").hash(seed) ^ pl.col("local_id").hash(seed + 2)).alias(name)
        for seed, name in enumerate(_DIGESTS)
    ),
    pl.col("updated_at"),
]
_EXAMPLES = 20
_SAMPLE = 30_000


class SourceCounts(BaseModel):
    """read = good + rejected + collapsed + filtered. The tallies are by reason, and hold no values."""

    model_config = ConfigDict(defer_build=True)

    system: str
    entity_type: str
    read: int
    good: int
    rejected: int
    collapsed: int
    filtered: int = 0
    reasons: dict[str, int]
    blanked: dict[str, int]
    warnings: dict[str, int]
    changed: dict[str, int] = {}
    """By field."""


@dataclass(frozen=True)
class SourceRows:
    rows: pl.DataFrame
    """The source's own columns, and `POSITION`."""
    unreadable: pl.DataFrame
    """`POSITION`, `TEXT` and `PROBLEM`."""


class SourceCleanser:
    """Takes a source's slices in order. Of the good rows it keeps only digests of ids, and a bit for each reason."""

    def __init__(
        self, config: HubConfig, name: str, steps: Sequence[CleansingStep], judge: Judge = direct_verdicts
    ) -> None:
        self.name, self.mapping = name, SourceMapping(config, name)
        self.source = self.mapping.source
        self.tallies: dict[Check, CheckTally] = defaultdict(CheckTally)
        self.column_steps, self.steps = suite_steps(self.source.suites, config.folder), steps
        self._judge, self._id_rule = judge, config.systems[self.source.system].local_id
        self.keys = records_schema(self.mapping.entity).to_frame().select(_KEY)
        self._marks: dict[tuple[str, str], list[tuple[int, pl.Series]]] = defaultdict(list)
        self._read = self._filtered = self._rejected = 0
        self._reasons = Counter[str]()

    def cleanse(self, given: SourceRows, number_rows: bool = False) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The good records, before repeated ids collapse, and the rejects. Each rule sees what earlier ones did."""
        rows, numbers = given.rows, None
        if number_rows and not self.source.id:
            skipped = given.unreadable[POSITION].search_sorted(rows[POSITION])
            numbers = pl.int_range(1, rows.height + 1, eager=True) + skipped + self._read
        if self.mapping.drops_rows:
            kept = self.mapping.keeps(rows)
            rows, numbers = rows.filter(kept), None if numbers is None else numbers.filter(kept)
        marks: dict[tuple[str, str], pl.Series] = {}
        records = self.mapping.mapped(rows, numbers)
        if self.column_steps and (blanked := self._check_columns(rows, marks)) is not None:
            records = self.mapping.mapped(blanked).with_columns(records["local_id"])
        for fault in records[FAULT].drop_nulls().unique(maintain_order=True):
            _mark(marks, "reject", fault, records[FAULT].eq_missing(fault))
        _mark(marks, "warn", UNREAD_TIME_WARNING, records[UNREAD_TIME])
        for reason, failing in id_failures(records["local_id"], self._id_rule).items():
            _mark(marks, "reject", reason, failing)
        records = self._run(self.steps, records, marks)

        failed = {reason: marks.pop((action, reason)) for action, reason in list(marks) if action == "reject"}
        refused = pl.select(pl.any_horizontal(failed.values())).to_series() if failed else None
        rejects = self._rejects(rows, given.unreadable, records, failed, refused)
        # A filter copies every column even when it keeps every row.
        good = records if refused is None else records.filter(~refused)
        for key, mask in marks.items():
            self._marks[key].append((self.keys.height, mask if refused is None else mask.filter(~refused)))
        self.keys = pl.concat([self.keys, good.select(_KEY)], rechunk=False)
        self._read += given.rows.height + given.unreadable.height
        self._filtered += given.rows.height - rows.height
        self._rejected += rejects.height
        self._reasons.update(rejects["reasons"].explode().drop_nulls())
        return good, rejects

    def counts(self, kept: pl.Series) -> SourceCounts:
        """`kept` says which good rows outlasted the collapse."""
        tallies: dict[str, dict[str, int]] = defaultdict(dict)
        for (action, reason), masks in self._marks.items():
            if count := sum(int((mask & kept.slice(start, len(mask))).sum()) for start, mask in masks):
                tallies[action][reason] = count
        return SourceCounts(
            system=self.source.system,
            entity_type=self.source.entity_type,
            read=self._read,
            good=int(kept.sum()),
            rejected=self._rejected,
            collapsed=int((~kept).sum()),
            filtered=self._filtered,
            reasons=dict(self._reasons.most_common()),
            blanked=tallies["blank"],
            warnings=tallies["warn"],
            changed=tallies["change"],
        )

    def _run(
        self, steps: Sequence[CleansingStep], rows: pl.DataFrame, marks: dict[tuple[str, str], pl.Series]
    ) -> pl.DataFrame:
        for step in steps if rows.height else ():
            applied = step.many(rows, self._judge)
            rows = applied.records
            if step.check is None:
                _mark(marks, "change", step.field, applied.touched)
                continue
            _mark(marks, step.check.action, step.check.reason, applied.touched)
            tally = self.tallies[step.check]
            tally.judged += applied.judged
            tally.failed += len(applied.failures)
            if applied.failures.count():
                commonest = (
                    applied.failures.alias("value").drop_nulls().value_counts().top_k(_EXAMPLES, by=pl.nth(1, 0))
                )
                tally.examples.update(dict(commonest.iter_rows()))
        return rows

    def _check_columns(self, rows: pl.DataFrame, marks: dict[tuple[str, str], pl.Series]) -> pl.DataFrame | None:
        """The rows after the source's own suites, if those blanked anything."""
        columns = [name for name in rows.columns if name != POSITION]
        found = {}
        for name in (name for step in self.column_steps if step.check for name in step.check.columns):
            if not (column := find_column(name, columns)):
                raise InputError(
                    f"Source '{self.name}' has no column '{name}', which its suite checks. " + choices(name, columns)
                )
            found[name] = column
        checked = self._run(self.column_steps, pl.DataFrame({name: rows[found[name]] for name in found}), marks)
        if all(action != "blank" for action, _ in marks):
            return None
        return rows.with_columns(**{found[name]: checked[name] for name in found})

    def _rejects(
        self,
        rows: pl.DataFrame,
        unreadable: pl.DataFrame,
        records: pl.DataFrame,
        failed: Mapping[str, pl.Series],
        refused: pl.Series | None,
    ) -> pl.DataFrame:
        frames = [unreadable.select(position=POSITION, reasons=pl.concat_list(PROBLEM), original=TEXT)]
        if refused is not None:
            reasons = pl.concat_list(pl.when(mask.filter(refused)).then(pl.lit(why)) for why, mask in failed.items())
            bad = records["local_id", POSITION].filter(refused).rename({POSITION: "position"})
            frames.append(bad.with_columns(reasons=reasons.list.drop_nulls(), original=originals(rows.filter(refused))))
        rejects = pl.concat([REJECTS.to_frame(), *frames], how="diagonal").sort("position")
        return rejects.with_columns(
            without_nul(pl.col("local_id", "original")), source=pl.lit(self.name), system=pl.lit(self.source.system)
        )


def without_nul(text: pl.Expr) -> pl.Expr:
    """PostgreSQL stores no NUL."""
    return text.str.replace_all("\0", r"\u0000", literal=True)


def original_of(row: Mapping[str, str | None]) -> str:
    return json.dumps(row, ensure_ascii=False)


def originals(rows: pl.DataFrame) -> pl.Series:
    return pl.Series(map(original_of, rows.drop(POSITION).iter_rows(named=True)), dtype=pl.String)


def _mark(marks: dict[tuple[str, str], pl.Series], action: str, reason: str, rows: pl.Series) -> None:
    if rows.any():
        marks[action, reason] = marks[action, reason] | rows if (action, reason) in marks else rows


def inferred_conventions(config: HubConfig, entity_type: str, sources: Mapping[str, pl.LazyFrame]) -> "Conventions":
    """Works out the locales and date orders from a sample, which is the same in any order of the rows."""
    from mdm.standardize import Conventions, Standardizer, infer_conventions

    samples = []
    for name, rows in sources.items():
        mapping, columns = SourceMapping(config, name), rows.drop(POSITION).collect_schema().names()
        if (every := rows.select(pl.len()).collect().item() // _SAMPLE) > 1:
            ids = [column for column, targets in mapping.feeds(columns).items() if "local_id" in targets]
            rows = rows.filter(pl.struct(ids or sorted(columns, key=folded)).hash(7) % every == 0)
        samples.append(mapping.frame(rows.collect(engine="streaming")))
    sample = pl.concat(samples)
    for step in entity_steps(config, entity_type, lambda: Standardizer(config, Conventions())):
        sample = sample if step.check else step.many(sample, direct_verdicts).records
    return infer_conventions(sample, entity_type, config)


def newest(cleansers: Sequence[SourceCleanser]) -> list[pl.Series]:
    """Of the good rows that share a system and id, keeps the last updated, and among equals the last read."""
    if not cleansers:
        return []
    keys = pl.concat([cleanser.keys for cleanser in cleansers], rechunk=False)
    digests = np.concatenate([chunk.to_numpy() for chunk in keys["high"].get_chunks()])
    digests.sort()
    kept, start, masks = pl.repeat(True, keys.height, eager=True), 0, []
    if len(repeated := digests[1:][digests[1:] == digests[:-1]]):
        repeats = keys.with_row_index("row").filter(pl.col("high").is_in(pl.Series(repeated).implode()))
        kept.scatter(repeats.sort("updated_at", "row").filter(~pl.struct(_DIGESTS).is_last_distinct())["row"], False)
    for cleanser in cleansers:
        masks.append(kept.slice(start, cleanser.keys.height))
        start += cleanser.keys.height
    return masks


def cleansers_for(
    config: HubConfig,
    entity_type: str,
    scans: Mapping[str, pl.LazyFrame],
    judge: Judge = direct_verdicts,
    standardizer: "Standardizer | None" = None,
) -> list[SourceCleanser]:
    """Without a standardizer, the conventions are worked out from the rows, if a rule needs them."""

    @cache
    def chosen() -> "Standardizer":
        from mdm.standardize import Standardizer

        return standardizer or Standardizer(config, inferred_conventions(config, entity_type, scans))

    steps = entity_steps(config, entity_type, chosen)
    return [SourceCleanser(config, name, steps, judge) for name in scans]


def chunks(records: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cuts every column where the reader's batches end. Polars copies a whole frame whose columns are cut unalike."""
    start, columns = 0, records.drop(POSITION, UNREAD_TIME, FAULT).get_columns()
    for length in records[POSITION].chunk_lengths():
        yield pl.DataFrame([column.slice(start, length).rechunk() for column in columns])
        start += length
