"""Splits an entity type's rows into good records and rejects."""

import json
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING

import polars as pl
from pydantic import BaseModel, ConfigDict

from mdm.model.cleansing import Action
from mdm.model.config import HubConfig
from mdm.model.rows import POSITION, PROBLEM, TEXT
from mdm.quality.checks import Check, make_check
from mdm.quality.local_ids import id_failures
from mdm.quality.mapping import UNREAD_TIME, UNREAD_TIME_WARNING, SourceMapping, records_schema

if TYPE_CHECKING:
    from mdm.standardize import Standardizer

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

Judge = Callable[[Check, pl.DataFrame], pl.Series]
"""Says which of a rule's distinct subjects pass."""


class SourceCounts(BaseModel):
    """read = good + rejected + collapsed. The tallies are by reason, and hold no values."""

    model_config = ConfigDict(defer_build=True)

    system: str
    entity_type: str
    read: int
    good: int
    rejected: int
    collapsed: int
    reasons: dict[str, int]
    blanked: dict[str, int]
    warnings: dict[str, int]


@dataclass(frozen=True)
class SourceRows:
    rows: pl.DataFrame
    """The source's own columns, and `POSITION`."""
    unreadable: pl.DataFrame
    """`POSITION`, `TEXT` and `PROBLEM`."""


@dataclass(frozen=True)
class Cleansing:
    records: pl.DataFrame
    rejects: pl.DataFrame
    counts: dict[str, SourceCounts]


@dataclass
class _Part:
    """One source on its way through the rules."""

    name: str
    given: SourceRows
    records: pl.DataFrame
    failures: list[tuple[Action, str, pl.Series]] = field(default_factory=list)

    def failed(self, action: Action) -> dict[str, pl.Series]:
        found: dict[str, pl.Series] = {}
        for taken, reason, rows in self.failures:
            if taken == action and rows.any():
                found[reason] = found[reason] | rows if reason in found else rows
        return found


def cleanse_rows(
    config: HubConfig,
    entity_type: str,
    sources: Mapping[str, SourceRows],
    judge: Judge = lambda check, subjects: check.verdicts(subjects),
    *,
    number_rows: bool = False,
) -> Cleansing:
    """Rules run in order, so each sees what earlier ones blanked. Good rows that repeat an id then collapse."""
    entity, schema = config.entity_types[entity_type], records_schema(config.entity_types[entity_type])
    parts = [
        _Part(name, given, SourceMapping(config, name).frame(given.rows, given.unreadable if number_rows else None))
        for name, given in sources.items()
    ]

    @cache
    def standardizer() -> "Standardizer":
        from mdm.standardize import Standardizer, infer_conventions

        records = pl.concat(part.records for part in parts)
        return Standardizer(config, infer_conventions(records, entity, config))

    checks = [make_check(rule, entity, config.folder, standardizer) for rule in entity.cleansing.rules] if parts else []
    for part in parts:
        id_rule = config.systems[config.sources[part.name].system].local_id
        part.failures += [("reject", *failure) for failure in id_failures(part.records["local_id"], id_rule).items()]
        part.failures.append(("warn", UNREAD_TIME_WARNING, part.records[UNREAD_TIME]))
        for check in checks:
            part.records, failing = _apply(check, part.records, judge)
            part.failures.append((check.rule.action, check.reason, failing))

    refused = [_any_of(list(part.failed("reject").values()), part.records.height) for part in parts]
    kept = _newest([part.records for part in parts], [~rows for rows in refused])
    rejects = [_rejects(part, rows, config) for part, rows in zip(parts, refused, strict=True)]
    # A filter copies every column even when it keeps every row.
    records = [
        chunk
        for part, rows in zip(parts, kept, strict=True)
        for chunk in _chunks(part.records if rows.all() else part.records.filter(rows))
    ]
    counts = {part.name: _counts(config, part, rows, own) for part, rows, own in zip(parts, kept, rejects, strict=True)}
    return Cleansing(
        pl.concat(records or [schema.to_frame()], rechunk=False), pl.concat(rejects or [REJECTS.to_frame()]), counts
    )


def _chunks(records: pl.DataFrame) -> Iterator[pl.DataFrame]:
    """Cuts every column where the reader's batches end. Polars copies a whole frame whose columns are cut unalike."""
    start, columns = 0, records.drop(POSITION, UNREAD_TIME).get_columns()
    for length in records[POSITION].chunk_lengths():
        yield pl.DataFrame([column.slice(start, length).rechunk() for column in columns])
        start += length


def _any_of(masks: list[pl.Series], height: int) -> pl.Series:
    found = pl.repeat(False, height, eager=True)
    for mask in masks:
        found |= mask
    return found


def _apply(check: Check, records: pl.DataFrame, judge: Judge) -> tuple[pl.DataFrame, pl.Series]:
    """The records after the rule, and those that failed it. Each distinct subject is judged once."""
    subjects = records.select(*check.context, value=check.child or check.field).with_row_index("_record")
    if check.child:
        values = pl.col("value").list.eval(pl.element().struct.field(check.field))
        # A record with no child rows is one empty value, and so fails `required`.
        subjects = subjects.with_columns(pl.when(values.list.len() > 0).then(values).otherwise([None]).alias("value"))
        subjects = subjects.explode("value")
    subjects, keys = subjects.with_row_index("_subject"), [*check.context, "value"]
    distinct = (subjects if check.rule.required else subjects.drop_nulls("value")).select(keys).unique()
    bad = distinct.filter(~judge(check, distinct)) if distinct.height else distinct
    bad = subjects.join(bad, on=keys, how="semi", nulls_equal=True)
    failing = pl.repeat(False, records.height, eager=True).scatter(bad["_record"], True)
    if check.rule.action != "blank" or not bad.height:
        return records, failing
    if not check.child:
        return records.with_columns(pl.when(~failing).then(check.field).alias(check.field)), failing
    # The verdict may depend on the record, so each record gets the list of its own bad values.
    rows = records.select(check.child).with_row_index("_record").filter(failing).explode(check.child)
    rows = rows.unnest(check.child).join(
        bad.select("_record", pl.col("value").alias(check.field), _bad=True).unique(),
        on=["_record", check.field],
        how="left",
        maintain_order="left",
    )
    rows = rows.with_columns(pl.when(pl.col("_bad").is_null()).then(check.field).alias(check.field))
    stays = pl.col("_bad").is_null() | pl.any_horizontal(pl.col(check.substance).is_not_null())
    mended = rows.group_by("_record").agg(pl.struct(pl.exclude("_record", "_bad")).filter(stays).alias(check.child))
    return records.with_row_index("_record").update(mended, on="_record").drop("_record"), failing


def _newest(records: Sequence[pl.DataFrame], good: Sequence[pl.Series]) -> list[pl.Series]:
    """Of the good rows that share a system and id, keeps the last updated, and among equals the last read."""
    key = pl.col("system").hash() ^ pl.col("local_id").hash(1)
    if not records:
        return []
    keys = pl.concat([frame.select("system", "local_id", "updated_at") for frame in records], rechunk=False)
    if keys.select(key.n_unique()).item() == keys.height:
        return list(good)
    candidates = keys.with_row_index("_row").filter(pl.concat(good))
    winners = candidates.sort("updated_at", "_row").unique(["system", "local_id"], keep="last")["_row"]
    kept, start, masks = pl.repeat(False, keys.height, eager=True).scatter(winners, True), 0, []
    for frame in records:
        masks.append(kept.slice(start, frame.height))
        start += frame.height
    return masks


def _rejects(part: _Part, refused: pl.Series, config: HubConfig) -> pl.DataFrame:
    unreadable = part.given.unreadable
    frames = [unreadable.select(position=POSITION, reasons=pl.concat_list(PROBLEM), original=TEXT)]
    if failed := part.failed("reject"):
        reasons = (pl.when(rows.filter(refused)).then(pl.lit(reason)) for reason, rows in failed.items())
        rows = part.given.rows.filter(refused).drop(POSITION).iter_rows(named=True)
        originals = pl.Series([json.dumps(row, ensure_ascii=False) for row in rows], dtype=pl.String)
        frames.append(
            part.records.filter(refused).select(
                "local_id", position=POSITION, reasons=pl.concat_list(reasons).list.drop_nulls(), original=originals
            )
        )
    rejects = pl.concat([REJECTS.to_frame(), *frames], how="diagonal").sort("position")
    return rejects.with_columns(
        pl.col("local_id", "original").str.replace_all("\0", r"\u0000", literal=True),  # PostgreSQL stores no NUL.
        source=pl.lit(part.name),
        system=pl.lit(config.sources[part.name].system),
    )


def _counts(config: HubConfig, part: _Part, kept: pl.Series, rejects: pl.DataFrame) -> SourceCounts:
    def among_good(action: Action) -> dict[str, int]:
        return {reason: count for reason, rows in part.failed(action).items() if (count := int((rows & kept).sum()))}

    source, good = config.sources[part.name], int(kept.sum())
    read = part.records.height + part.given.unreadable.height
    return SourceCounts(
        system=source.system,
        entity_type=source.entity_type,
        read=read,
        good=good,
        rejected=rejects.height,
        collapsed=read - good - rejects.height,
        reasons=dict(Counter(rejects["reasons"].explode().drop_nulls()).most_common()),
        blanked=among_good("blank"),
        warnings=among_good("warn"),
    )
