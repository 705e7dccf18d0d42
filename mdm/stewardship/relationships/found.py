"""What the matcher found to be related, though no source says so."""

import polars as pl

from mdm.match.bars import REASONS, Bar
from mdm.services.relationships.graph import Graph
from mdm.stewardship.relationships.views import FoundRelationship
from mdm.store.database import Connection, Database
from mdm.store.related import found_pairs

_RELATIONS = {
    REASONS[Bar.TWINS]: "twin",
    REASONS[Bar.HOUSEMATES]: "housemate",
    REASONS[Bar.SISTERS]: "sister_company",
    REASONS[Bar.BRANCHES]: "branch",
    REASONS[Bar.NEIGHBOURS]: "neighbour",
    REASONS[Bar.VARIANTS]: "variant",
}
_MOST = 100


def found_for(connection: Connection, entity_id: int, euid: str) -> list[FoundRelationship]:
    found = {}
    for pair in connection.execute(found_pairs(list(_RELATIONS), entity_id).limit(_MOST)):
        other = pair.euid_b if pair.euid_a == euid else pair.euid_a
        found[other] = FoundRelationship(
            relation=_RELATIONS[pair.reason], euid=other, reason=pair.reason, review=pair.status
        )
    return list(found.values())


def all_found(database: Database, graph: Graph) -> pl.DataFrame:
    pairs = database.frame(graph.connection, found_pairs(list(_RELATIONS)))
    ends = pl.min_horizontal("euid_a", "euid_b").alias("euid_a"), pl.max_horizontal("euid_a", "euid_b").alias("euid_b")
    relation = pl.col("reason").replace(_RELATIONS).alias("relation")
    found = pairs.select(relation, "entity_type", *ends, "reason", review="status")
    return found.unique(["euid_a", "euid_b"], keep="last").sort("euid_a", "euid_b")
