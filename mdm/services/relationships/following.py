"""Keeps a copy of today's golden links and hierarchies, which follows the history so that no write pays for it.

The SQL views read it, the conflicts are counted in it, and its changes tell whom subscribers must be sent again.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace

import polars as pl

from mdm.model.relations import RelationRules, edition_of
from mdm.services.relationships.ancestors import ancestors_of, closing_links
from mdm.services.relationships.graph import Graph
from mdm.services.relationships.relations import Relations
from mdm.store import golden_links as store
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection, Database, Query, frame_schema
from mdm.store.followers import Mark, add_notices, events_since, has_newer_model, move_mark, read_mark
from mdm.store.models import is_empty
from mdm.store.rows import read_value
from mdm.store.view_rows import without_compiling

_MOST_SINGLED_OUT = 20_000
"""Beyond so many events or entities, it is quicker to work out every link."""
_WRITTEN_AT_ONCE = 100_000
_LINK = frame_schema(store.stored_links())
_KEY = ["from_entity", "relation", "to_entity"]
_TOLD = [*_KEY, "starts", "ends", "attributes"]
_MOVES = ["linked", "unlinked", "merged", "split", "retired"]
_PLACED = [*_KEY, "since"]


@dataclass
class _Changes:
    old: pl.DataFrame
    new: pl.DataFrame
    """Both have all the links of some entities."""
    ancestors: dict[str, tuple[list[int], pl.DataFrame]] = field(default_factory=dict)
    """By hierarchy: some entities, and the rows that take the place of theirs."""


def follow_links(database: Database, known: Relations, most: int | None = None) -> bool:
    """False if the copy is still behind, because more than `most` events or entities would have to be looked at."""
    with database.reading() as connection:
        if is_empty(connection) or not (graph := Graph.at(connection, known)).relations:
            return True
        counters, old = read_counters(connection), read_mark(connection, store.LINKS)
        new = Mark(counters.last_event, counters.last_transaction, edition_of(graph.relations), graph.day.isoformat())
        if old == new:
            return True
        is_whole = not old or old[2:] != new[2:] or has_newer_model(connection, old)
        if most is not None and (counters.last_record if is_whole or not old else new[0] - old[0]) > most:
            return False
        without_compiling(connection)
        follower = _Follower(database, graph)
        events = follower.events(old.last_event) if old and not is_whole else None
        entities = None if events is None else follower.affected(events)
        if entities is None and most is not None and counters.last_record > most:
            return False
        changes = follower.changes(entities)
        notices = follower.notices(changes, events, is_first=not old) if known.subscribed else []
    with database.writing() as connection:
        if move_mark(connection, store.LINKS, old, new):
            _write(database, connection, changes)
            add_notices(connection, new.last_event, notices)
    return True


def stale_links(database: Database, connection: Connection, known: Relations) -> int:
    """For `mdm check`: how many entities' stored links are wrong, though the copy counts as current."""
    graph, mark = Graph.at(connection, known), read_mark(connection, store.LINKS)
    current = read_counters(connection).last_event, edition_of(graph.relations), graph.day.isoformat()
    if not mark or (mark.last_event, *mark[2:]) != current or has_newer_model(connection, mark):
        return 0
    without_compiling(connection)
    changes = _Follower(database, graph).changes(None)
    wrong = set(_differing(changes.old, changes.new, _LINK.names())["from_entity"])
    return len(wrong.union(*(entities for entities, _ in changes.ancestors.values())))


def _differing(old: pl.DataFrame, new: pl.DataFrame, columns: list[str]) -> pl.DataFrame:
    """The rows of either that the other lacks."""
    return pl.concat(a.join(b, columns, "anti", nulls_equal=True) for a, b in ((old, new), (new, old)))


def _write(database: Database, connection: Connection, changes: _Changes) -> None:
    entities = _differing(changes.old, changes.new, _LINK.names())["from_entity"].unique()
    store.drop_links(connection, entities.to_list())
    rows = changes.new.filter(pl.col("from_entity").is_in(entities.implode())).sort(_KEY)
    database.backend.copy_in(connection, schema.golden_links, rows.iter_slices(_WRITTEN_AT_ONCE))
    for relation, (moved, rows) in changes.ancestors.items():
        store.drop_ancestors(connection, relation, moved)
        parts = rows.sort("entity_id", "depth").iter_slices(_WRITTEN_AT_ONCE)
        database.backend.copy_in(connection, schema.ancestors, parts)


class _Follower:
    def __init__(self, database: Database, graph: Graph) -> None:
        self._database, self._graph, self._connection = database, graph, graph.connection

    def events(self, after: int) -> pl.DataFrame:
        return self._read(events_since(after, {kind for each in self._graph.relations for kind in each.watched_types}))

    def affected(self, events: pl.DataFrame) -> set[int] | None:
        """The entities whose links the events may have changed. None if those are very many."""
        if events.height > _MOST_SINGLED_OUT:
            return None
        queries = self._graph.queries
        # Who is in an entity decides where links lead. Its values do so only where they name it.
        moves = events if queries.by_identifier else events.filter(pl.col("kind").is_in(_MOVES))
        naming = self._graph.records_naming(set(moves["entity_id"]), _MOST_SINGLED_OUT)
        if len(naming) >= _MOST_SINGLED_OUT:
            return None
        records = {*naming, *events["record_id"].drop_nulls()}
        stored = self._read(store.stored_links("record_id", records))
        return {*events["entity_id"], *stored["from_entity"], *self._graph.origins(records)}

    def changes(self, entity_ids: set[int] | None) -> _Changes:
        """Of these entities, or of all."""
        old = self._read(store.stored_links() if entity_ids is None else store.stored_links("from_entity", entity_ids))
        changes = _Changes(old, self._links(self._graph, entity_ids))
        hierarchies = {relation.name: relation for relation in self._graph.relations if relation.hierarchy}
        for relation in hierarchies.values():
            self._place(changes, relation, entity_ids)
        for name in set(store.stored_hierarchies(self._connection) if entity_ids is None else ()) - hierarchies.keys():
            rows = self._read(store.stored_ancestors(name))
            changes.ancestors[name] = rows["entity_id"].unique().to_list(), rows.clear()
        return changes

    def notices(self, changes: _Changes, events: pl.DataFrame | None, *, is_first: bool) -> list[tuple[int, str]]:
        """The entities whose links have changed through no event of their own. At first, since the load."""
        old = changes.old
        if is_first:
            loaded = read_value(self._connection, schema.transactions.c.transaction_id, kind="load")
            if loaded in (None, read_counters(self._connection).last_transaction):
                return []
            old = self._links(replace(self._graph, moment=loaded), None)
        changed = _differing(old, changes.new, _TOLD).filter(pl.col("relation").is_in(self._graph.known.subscribed))
        if events is not None:
            number = pl.col("transaction_id")
            times = events.group_by("entity_id").agg(last=number.max(), born=number.filter(kind="created").max())
            for end in ("from", "to"):
                of_end = times.select(pl.all().name.prefix(f"{end}_"))
                changed = changed.join(of_end, left_on=f"{end}_entity", right_on=f"{end}_entity_id", how="left")
            by_others = [each.name for each in self._graph.relations if any(r.origin for r in each.references)]
            is_target_settled = pl.col("to_last").fill_null(0) <= pl.col("from_born").fill_null(0)
            is_told = pl.col("from_last").is_not_null() & is_target_settled & ~pl.col("relation").is_in(by_others)
            changed = changed.filter(~is_told)
        return sorted(set(changed["from_entity", "relation"].iter_rows()))

    def _links(self, graph: Graph, entity_ids: Collection[int] | None) -> pl.DataFrame:
        if entity_ids is None:
            rows = self._read(graph.bound(graph.queries.to_store(scoped=False)))
        else:
            found = graph.fetch(graph.queries.to_store_of_entities, entity_ids)
            rows = pl.DataFrame(list(map(tuple, found)), _LINK, orient="row")
        return rows.cast(_LINK)

    def _place(self, changes: _Changes, relation: RelationRules, entity_ids: set[int] | None) -> None:
        """Adds the hierarchy's rows that differ, and marks the links that close a cycle."""
        name, below = relation.name, None
        if entity_ids is not None:
            below = self._below(changes, relation, entity_ids)
            # The links of those below stay as they are, but a cycle may now be closed or opened among them.
            known = {*entity_ids, *changes.old["from_entity"]}
            others = self._read(store.stored_links("from_entity", below - known))
            changes.old, changes.new = (pl.concat([links, others]) for links in (changes.old, changes.new))
        parents = changes.new.filter(relation=name)
        if entity_ids is not None:
            parents = self._with_those_above(parents, name, {*entity_ids, *changes.old["from_entity"]})
        starts = parents["from_entity"].to_list()
        closing = closing_links(*(dict(zip(starts, parents[c].to_list(), strict=True)) for c in ("to_entity", "since")))
        is_closing = pl.col("from_entity").is_in(pl.Series(list(closing), dtype=pl.Int64).implode())
        usual = pl.when(pl.col("rival").is_not_null()).then(pl.lit("second_parent"))
        conflict = pl.when(is_closing).then(pl.lit("cycle")).otherwise(usual)
        changes.new = changes.new.with_columns(conflict=pl.when(relation=name).then(conflict).otherwise("conflict"))
        entities = self._read(store.active_entities(relation.entity_types, below))
        rows = ancestors_of(entities["entity_id"], parents.filter(~is_closing)).join(entities, "entity_id")
        above = entities if below is None else self._read(store.active_entities(None, set(rows["ancestor_id"])))
        rows = rows.join(above.select(ancestor_id="entity_id", ancestor_euid="euid"), "ancestor_id")
        stored = self._read(store.stored_ancestors(name, None if below is None else "entity_id", below or ()))
        rows = rows.with_columns(relation=pl.lit(name)).select(stored.columns)
        moved = _differing(stored, rows, stored.columns)["entity_id"].unique()
        changes.ancestors[name] = moved.to_list(), rows.filter(pl.col("entity_id").is_in(moved.implode()))

    def _below(self, changes: _Changes, relation: RelationRules, entity_ids: set[int]) -> set[int]:
        """The entities whose ancestors may have changed."""
        name = relation.name
        old, new = (links.filter(relation=name) for links in (changes.old, changes.new))
        placed = self._read(store.stored_ancestors(name, "entity_id", entity_ids))
        active = self._read(store.active_entities(relation.entity_types, entity_ids))
        moved = {*_differing(old, new, _PLACED)["from_entity"], *({*placed["entity_id"]} ^ {*active["entity_id"]})}
        tops = placed.filter(pl.col("entity_id").is_in(moved), ultimate=1)["ancestor_id"]
        cycles = self._read(store.stored_links("from_entity", set(tops))).filter(relation=name, conflict="cycle")
        below = self._read(store.stored_ancestors(name, "ancestor_id", {*moved, *cycles["from_entity"]}))
        return {*moved, *below["entity_id"]}

    def _with_those_above(self, links: pl.DataFrame, relation: str, known: set[int]) -> pl.DataFrame:
        found = [links]
        while above := set(found[-1]["to_entity"]) - known:
            known |= above
            found.append(self._read(store.stored_links("from_entity", above)).filter(relation=relation))
        return pl.concat(found)

    def _read(self, query: Query) -> pl.DataFrame:
        return self._database.frame(self._connection, query)
