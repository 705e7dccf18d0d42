"""Many entities' golden records at once."""

from collections.abc import Sequence
from itertools import groupby
from operator import itemgetter

import numpy as np
import polars as pl
from numpy.typing import NDArray

from mdm.model.plugins import unpinned
from mdm.standardize import Standardizer
from mdm.survive.fitness import PLACEHOLDER, fitness_column
from mdm.survive.groups import FieldGroup
from mdm.survive.plugins import plugin_scores
from mdm.survive.rules import FIRST_RECORD, NOT_PLACEHOLDER, ONLY_VALUE, RULES, Candidate, part_columns, plain_columns

_IDENTITY = ("system", "local_id", "updated_at", "_received_at")


def golden_records(records: pl.DataFrame, groups: Sequence[FieldGroup], standardizer: Standardizer) -> pl.DataFrame:
    """`entity_id`, and the structs `values` and `origins`, each row as `golden_record` gives it.

    `records` is a records frame with `_entity_id`, `_record_id` (the ids) and `_received_at`.
    """
    records = records.sort("_entity_id", "system", "local_id")
    entities = records.select(pl.col("_entity_id").unique(maintain_order=True))
    values: list[pl.Series] = []
    origins: list[pl.Series] = []
    for group in groups:
        columns = list(group.columns)
        held = pl.col(group.name).list.len() > 0 if group.is_child else pl.any_horizontal(pl.col(columns) != "")
        holders = records.select("_entity_id", "_record_id", *_IDENTITY, *group.inputs).filter(held)
        holders = _respelt(group, holders, standardizer)
        kept = _union(group, holders) if group.is_union else _choose(group, columns, holders, standardizer)
        kept = kept.select("_entity_id", *columns, _origin=pl.struct(rule="_rule", records="_records"))
        aligned = entities.join(kept, on="_entity_id", how="left", maintain_order="left")
        values += aligned.select(columns).get_columns()
        origins.append(aligned["_origin"].alias(group.name))
    return pl.DataFrame(
        [
            entities["_entity_id"].alias("entity_id"),
            pl.DataFrame(values).to_struct("values"),
            pl.DataFrame(origins).to_struct("origins"),
        ]
    )


def readings(records: pl.DataFrame, group: FieldGroup, standardizer: Standardizer) -> pl.DataFrame:
    """For a group of fields, all that the standardizer makes of each record. It has no other say in the choice."""
    counted = standardizer.spelling.rows(group.before_choice, records.select("system", *group.inputs))
    shown = standardizer.spelling.rows(group.after_choice, counted).select(pl.all().name.prefix("_shown_"))
    return counted.hstack(shown).with_columns(_fit=fitness_column(standardizer, group, counted))


def _respelt(group: FieldGroup, holders: pl.DataFrame, standardizer: Standardizer) -> pl.DataFrame:
    if not group.is_child:
        return standardizer.spelling.rows(group.before_choice, holders)
    if not group.before_choice:
        return holders
    # By row, since one record may be there several times: once for each state of its entity.
    rows = holders.select("system", group.name, **group.inherited).with_row_index("_holder")
    rows = standardizer.spelling.rows(group.before_choice, rows.explode(group.name).unnest(group.name))
    lists = rows.group_by("_holder", maintain_order=True).agg(pl.struct(group.fields).alias(group.name))
    return holders.with_columns(lists[group.name])


def _union(group: FieldGroup, holders: pl.DataFrame) -> pl.DataFrame:
    rows = holders.select("_entity_id", "_record_id", group.name).explode(group.name) if group.is_child else holders
    rows = rows.unnest(group.name) if group.is_child else rows
    rows = rows.filter(pl.any_horizontal(pl.col(group.fields) != ""))
    rows = rows.filter(pl.struct("_entity_id", *plain_columns(group)).is_first_distinct())
    values = pl.struct(group.fields).alias(group.name) if group.is_child else pl.col(group.fields)
    united = rows.group_by("_entity_id").agg(values, _records="_record_id")
    return united.with_columns(_rule=pl.lit("union"))


def _choose(group: FieldGroup, columns: list[str], holders: pl.DataFrame, standardizer: Standardizer) -> pl.DataFrame:
    # Rows stay in order of entity, so each entity is one run of rows and needs no hashing.
    differs = pl.any_horizontal(pl.col(column).ne_missing(pl.col(column).shift()) for column in columns)
    opens = pl.col("_entity_id").ne_missing(pl.col("_entity_id").shift())
    parts = [pl.col(f"_part{place}") for place in range(len(part_columns(group)))]
    winners = []

    def settle(running: pl.DataFrame, rule: str) -> None:
        if group.systems:
            running = _best(running, running.select(RULES["system_priority"].many(group, parts)).to_series())
        firsts = running.filter(opens)
        origin = {"_rule": pl.lit(unpinned(rule)), "_records": pl.concat_list("_record_id")}
        winners.append(firsts.select("_entity_id", "system", *group.inputs, **origin))

    running, decided_by = holders, ONLY_VALUE
    for rule in (NOT_PLACEHOLDER, *group.rules, FIRST_RECORD):
        if rule == "system_priority" and not group.systems:
            continue
        contested = pl.Series(_entity_max(running, running.select(differs & ~opens).to_series()), dtype=pl.Boolean)
        settle(running.filter(~contested), decided_by)
        running, decided_by = running.filter(contested), rule
        if running.is_empty() or rule == FIRST_RECORD:
            break
        if rule == NOT_PLACEHOLDER:
            running = running.with_columns(
                *(part.alias(f"_part{place}") for place, part in enumerate(part_columns(group))),
                _fit=fitness_column(standardizer, group, running),
            )
            scores = running["_fit"] != PLACEHOLDER
        elif rule == "valid":
            scores = running["_fit"]
        elif rule in RULES:
            scores = running.select(RULES[rule].many(group, parts)).to_series()
        else:
            scores = _plugin_column(rule, columns, running)
        running = _best(running, scores)
    settle(running, FIRST_RECORD)
    return standardizer.spelling.rows(group.after_choice, pl.concat(winners, rechunk=True))


def _entity_max(rows: pl.DataFrame, scores: pl.Series) -> NDArray[np.generic]:
    """For each row, the top score among its entity's rows."""
    starts = np.flatnonzero(np.diff(rows["_entity_id"].to_numpy(), prepend=-1))
    return np.repeat(np.maximum.reduceat(scores.to_numpy(), starts), np.diff(starts, append=rows.height))


def _best(rows: pl.DataFrame, scores: pl.Series) -> pl.DataFrame:
    return rows.filter(pl.Series(scores.to_numpy() == _entity_max(rows, scores), dtype=pl.Boolean))


def _plugin_column(name: str, columns: list[str], rows: pl.DataFrame) -> pl.Series:
    scores: list[int] = []
    for _, members in groupby(rows.select("_entity_id", *_IDENTITY, _values=pl.struct(columns)).rows(), itemgetter(0)):
        scores += plugin_scores(name, [Candidate(*member[1:]) for member in members])
    return pl.Series(scores)
