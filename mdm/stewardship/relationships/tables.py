"""All the relationships of an index, as frames. Nothing here is masked."""

import polars as pl

from mdm.services.relationships.graph import Graph
from mdm.store.database import Database, Query
from mdm.store.entities import euids_of
from mdm.store.view_rows import without_compiling

ENDS = ["relation", "from_entity_type", "from_euid", "to_entity_type", "to_euid"]
_ORIGIN = ["system", "local_id", "rule"]
_NAMED = ["entity_type", "system", "identifier", "id"]


def _texts(*names: str) -> pl.DataFrame:
    return pl.DataFrame(schema=dict.fromkeys(names, pl.String))


def _read(database: Database, graph: Graph, query: Query, *columns: str) -> pl.DataFrame:
    without_compiling(graph.connection)
    chosen = query.with_only_columns(*query.selected_columns[columns]) if columns else query
    return database.frame(graph.connection, graph.bound(chosen))


def attribute_columns(graph: Graph) -> dict[str, str]:
    """The column of each attribute."""
    taken = {*ENDS, "starts", "ends", *_ORIGIN}
    return {name: f"{name}_field" if name in taken else name for each in graph.relations for name in each.attributes}


def all_relationships(database: Database, graph: Graph) -> pl.DataFrame:
    columns = *ENDS, "starts", "ends", "attributes", *_ORIGIN
    links = _read(database, graph, graph.queries.everything(), *columns) if graph.relations else _texts(*columns)
    names = attribute_columns(graph)
    values = pl.col("attributes").str.json_decode(pl.Struct(dict.fromkeys(names, pl.String)))
    attributes = (values.struct[name].alias(column) for name, column in names.items())
    return links.select(*ENDS, "starts", "ends", *attributes, *_ORIGIN).sort(ENDS)


def all_ancestors(database: Database, graph: Graph) -> pl.DataFrame:
    graph = graph.only(relation for relation in graph.relations if relation.hierarchy)
    rows = _texts("relation", "entity_type", "euid", "ancestor_euid", "depth", "is_ultimate")
    rows = _read(database, graph, graph.queries.ancestry()) if graph.relations else rows
    typed = pl.col("depth").cast(pl.Int64), pl.col("is_ultimate").is_in(["true", "1"])
    return rows.with_columns(typed).sort("relation", "euid", "depth")


def unresolved_references(database: Database, graph: Graph) -> pl.DataFrame:
    """`target_` names the end that leads nowhere. In a file of links, that may be where the link starts."""
    stating, named = ["relation", "entity_type", "system", "local_id"], [f"target_{name}" for name in _NAMED]
    if not graph.relations:
        return _texts(*stating, "status", *named)
    parts = "type", "system", "by", "id"
    columns = (f"{end}_{part}" for end in ("from", "to") for part in (*parts, "entity"))
    rows = _read(database, graph, graph.queries.unresolved(), *stating, *columns)

    def lost(part: str) -> pl.Expr:
        return pl.when(pl.col("to_entity") > 0).then(f"from_{part}").otherwise(f"to_{part}")

    status = pl.when(lost("entity").is_null()).then(pl.lit("waiting")).otherwise(pl.lit("ambiguous"))
    return rows.select(*stating, status.alias("status"), *(lost(p).alias(n) for p, n in zip(parts, named, strict=True)))


def hierarchy_conflicts(database: Database, graph: Graph) -> pl.DataFrame:
    """The links that would close a cycle, and those that were chosen over a second parent."""
    graph = graph.only(relation for relation in graph.relations if relation.hierarchy)
    if not graph.relations:
        return _texts("conflict", *ENDS, "other_euid")
    cycles = _read(database, graph, graph.queries.closing(), *ENDS)
    contested = _read(database, graph, graph.queries.contested(), *ENDS, "rival")
    rivals = euids_of(graph.connection, contested["rival"].to_list())
    other = pl.col("rival").replace_strict(rivals, default=None, return_dtype=pl.String)
    return pl.concat(
        [
            cycles.select(pl.lit("cycle").alias("conflict"), *ENDS, other_euid=pl.lit(None, pl.String)).sort(ENDS),
            contested.select(pl.lit("second_parent").alias("conflict"), *ENDS, other_euid=other).sort(ENDS),
        ]
    )
