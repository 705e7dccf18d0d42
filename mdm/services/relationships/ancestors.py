"""From each entity's parent to all its ancestors."""

from collections.abc import Mapping

import polars as pl


def closing_links(parents: Mapping[int, int], since: Mapping[int, int]) -> set[int]:
    """The entity that the newest link of each cycle runs from."""
    closing: set[int] = set()
    reached_from: dict[int, int] = {}
    for start in parents:
        path, entity = [], start
        while entity in parents and entity not in reached_from:
            reached_from[entity] = start
            path.append(entity)
            entity = parents[entity]
        if reached_from.get(entity) == start and path:
            closing.add(max(path[path.index(entity) :], key=lambda member: (since[member], member)))
    return closing


def ancestors_of(entity_ids: pl.Series, links: pl.DataFrame) -> pl.DataFrame:
    """Each with itself and every ancestor. `links` has `from_entity` and `to_entity`, and no cycle."""
    parents = links.select(ancestor_id="from_entity", parent="to_entity")
    level, levels = pl.DataFrame({"entity_id": entity_ids, "ancestor_id": entity_ids}), list[pl.DataFrame]()
    while level.height or not levels:
        level = level.join(parents, on="ancestor_id", how="left")
        depth, ultimate = pl.lit(len(levels), pl.Int64), pl.col("parent").is_null().cast(pl.Int64)
        levels.append(level.select("entity_id", "ancestor_id", depth=depth, ultimate=ultimate))
        level = level.drop_nulls("parent").select("entity_id", ancestor_id="parent")
    return pl.concat(levels)
