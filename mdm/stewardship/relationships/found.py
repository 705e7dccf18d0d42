"""What the matcher finds to be related, though no source says so."""

from collections.abc import Collection, Iterator
from typing import Any

import polars as pl

from mdm.match.bars import REASONS, Bar
from mdm.services.live.index import LiveIndex
from mdm.services.live.kin import kin_of
from mdm.services.relationships.graph import Graph
from mdm.stewardship.relationships.views import FoundRelationship
from mdm.store import schema
from mdm.store.entities import euids_of
from mdm.store.related import found_pairs
from mdm.store.rows import read_column

_RELATIONS = {
    REASONS[Bar.TWINS]: "twin",
    REASONS[Bar.HOUSEMATES]: "housemate",
    REASONS[Bar.SISTERS]: "sister_company",
    REASONS[Bar.BRANCHES]: "branch",
    REASONS[Bar.NEIGHBOURS]: "neighbour",
    REASONS[Bar.VARIANTS]: "variant",
}
_MOST, _ENTITIES_AT_ONCE = 100, 10_000
_COLUMNS = "relation", "entity_type", "euid_a", "euid_b", "reason", "review"

Found = dict[tuple[str, str], tuple[str, str | None]]
"""By two EUIDs in order: the reason, and how their review stands if they have had one."""


def found_for(live: LiveIndex, graph: Graph, entity_type: str, entity_id: int, euid: str) -> list[FoundRelationship]:
    reviewed = graph.connection.execute(found_pairs(list(_RELATIONS), entity_id).limit(_MOST))
    found = _unreviewed(live, graph, entity_type, [entity_id]) | dict(map(_reviewed, reviewed))
    return [
        FoundRelationship(relation=_RELATIONS[reason], euid=b if a == euid else a, reason=reason, review=review)
        for (a, b), (reason, review) in sorted(found.items())[:_MOST]
    ]


def all_found(live: LiveIndex, graph: Graph, entity_types: Collection[str]) -> pl.DataFrame:
    def rows(entity_type: str) -> Iterator[tuple[str | None, ...]]:
        ids = sorted(
            read_column(graph.connection, schema.entities.c.entity_id, entity_type=entity_type, status="active")
        )
        found: Found = {}
        for start in range(0, len(ids), _ENTITIES_AT_ONCE):
            found |= _unreviewed(live, graph, entity_type, ids[start : start + _ENTITIES_AT_ONCE])
        found |= dict(_reviewed(pair) for pair in reviewed if pair.entity_type == entity_type)
        return ((_RELATIONS[reason], entity_type, *euids, reason, review) for euids, (reason, review) in found.items())

    reviewed = graph.connection.execute(found_pairs(list(_RELATIONS))).all()
    listed = [row for entity_type in entity_types for row in rows(entity_type)]
    return pl.DataFrame(listed, dict.fromkeys(_COLUMNS, pl.String), orient="row").sort("euid_a", "euid_b")


def _reviewed(pair: Any) -> tuple[tuple[str, str], tuple[str, str | None]]:
    return (min(pair.euid_a, pair.euid_b), max(pair.euid_a, pair.euid_b)), (pair.reason, pair.status)


def _unreviewed(live: LiveIndex, graph: Graph, entity_type: str, entity_ids: Collection[int]) -> Found:
    """Two entities that a link joins are left out: a company is not its parent's sister."""
    kin = kin_of(live.database, graph.connection, live.rules(entity_type, graph.connection), entity_ids)
    euids = euids_of(graph.connection, list({entity_id for pair in kin for entity_id in pair})) if kin else {}
    linked = {frozenset((link.from_entity, link.to_entity)) for link in graph.links_from(euids)}
    return {
        (min(euids[a], euids[b]), max(euids[a], euids[b])): (REASONS[bar], None)
        for (a, b), bar in kin.items()
        if frozenset((a, b)) not in linked
    }
