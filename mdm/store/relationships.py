"""Golden relationships and hierarchies, as queries on the records' references and the stewards' decisions.

Links are stored between records and find their entities when they are read. So no merge, split or late arrival
rewrites one.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from sqlalchemy import (
    CTE,
    BigInteger,
    ColumnElement,
    Connection,
    FromClause,
    Integer,
    Select,
    Text,
    and_,
    bindparam,
    case,
    cast,
    exists,
    func,
    literal,
    literal_column,
    null,
    or_,
    select,
    tuple_,
    union,
    union_all,
)
from sqlalchemy.sql import Executable

from mdm.model.relations import RelationRules
from mdm.store import schema
from mdm.store.statements import among

Expression = ColumnElement[Any]
End = Literal["from", "to"]
AMBIGUOUS = 0
"""In place of an entity, where several hold the identifier that a reference gives."""
_ZERO, _ONE = literal_column("0", Integer), literal_column("1", Integer)
_MOMENT = bindparam("moment", 0, BigInteger)
_AFTER, _LIMIT = bindparam("after", type_=BigInteger), bindparam("limit", type_=Integer)
_references, _decisions, _sides = schema.references.c, schema.relationship_decisions.c, schema.related_records.c


def _kept(query: Any, name: str) -> CTE:
    """Worked out once. Otherwise each use of a column would repeat its look-ups."""
    kept: CTE = query.cte(name).prefix_with("MATERIALIZED")
    return kept


def _mostly(*conditions: Expression) -> Expression:
    """In a form that PostgreSQL expects most rows to meet. Expecting one link in all, it would join them by loops."""
    return case((and_(*conditions), _ONE)).is_not(None)


def _nothing(kind: Any) -> Expression:
    return cast(null(), kind)


@dataclass(frozen=True, eq=False)
class LinkQueries:
    """The queries of some relations. Those that speak of wanted entities take their ids as `wanted`."""

    relations: tuple[RelationRules, ...]
    past: bool = False
    """They read the index as the transaction `moment` left it."""
    day: Expression = bindparam("day", "", Text)  # noqa: RUF009
    """As YYYY-MM-DD. Only the links that hold on it count."""

    @cached_property
    def of_entities(self) -> Select[Any]:
        """The golden relationships that run from the wanted entities."""
        return self._named(self.golden(scoped=True))

    @cached_property
    def statements_of_entities(self) -> Select[Any]:
        """All that is said of the wanted entities, whether or not it survives, has ended or leads anywhere."""
        stated = union_all(select(self._stated(scoped=True)), select(self._decided(scoped=True))).subquery()
        target = schema.entities.c
        euid = select(target.euid).where(target.entity_id == stated.c.to_entity).scalar_subquery()
        return select(stated, euid.label("to_euid")).order_by(stated.c.relation, stated.c.record_id)

    @cached_property
    def incoming(self) -> Executable:
        """The next `limit` records after `after` that may link to a wanted entity."""
        found = union_all(*self._naming("to", paged=True), self._deciding()).subquery()
        query = select(found.c.record_id).where(found.c.record_id > _AFTER).distinct()
        return query.order_by(found.c.record_id).limit(_LIMIT)

    @cached_property
    def origins(self) -> Executable:
        """The entities that the wanted records' links run from."""
        records = schema.records.alias("origin")
        stating = select(self._place(records)).where(among(records.c.record_id))
        named = select(self._holder("from", None)).where(among(_references.record_id), _references.from_id.is_not(None))
        return union(stating, named)

    @cached_property
    def naming(self) -> Executable:
        """At most `limit` records whose links may lead to a wanted entity, or start from one that they name."""
        starts = self._naming("from") if self._by_others else ()
        return union(*self._naming("to"), *starts, self._deciding()).limit(_LIMIT)

    @cached_property
    def to_store_of_entities(self) -> Select[Any]:
        return self.to_store(scoped=True)

    def to_store(self, *, scoped: bool) -> Select[Any]:
        """As rows of `golden_links`, with no conflict marked yet."""
        golden, start = self.golden(scoped=scoped), schema.entities.alias("start")
        link, is_stated = golden.c, golden.c.decision_id.is_(None)
        hierarchies = [literal(relation.name) for relation in self.relations if relation.hierarchy]
        is_open = and_(is_stated, link.locked == _ZERO, link.relation.in_(hierarchies))
        return select(
            *link["from_entity", "relation", "to_entity"], start.c.entity_type.label("from_entity_type"),
            case((is_stated, link.record_id)).label("record_id"),
            *link["starts", "ends", "attributes", "rule", "since"],
            cast(case((is_open, link.rival)), BigInteger).label("rival"), _nothing(Text).label("conflict"),
        ).join_from(golden, start, start.c.entity_id == link.from_entity)  # fmt: skip

    def everything(self) -> Select[Any]:
        return self._named(self.golden(scoped=False))

    def unresolved(self) -> Select[Any]:
        """The references that name no entity, or several."""
        stated = self._stated(scoped=False).c
        is_lost = or_(*(func.coalesce(end, AMBIGUOUS) == AMBIGUOUS for end in (stated.from_entity, stated.to_entity)))
        return select(*stated).where(is_lost).order_by(stated.record_id, stated.relation, stated.to_id)

    def contested(self) -> Select[Any]:
        """The golden relationships that survivorship chose over another, and that no steward has settled."""
        named = self._named(golden := self.golden(scoped=False))
        return named.where(golden.c.rival.is_not(None), golden.c.decision_id.is_(None), golden.c.locked == _ZERO)

    def closing(self) -> Select[Any]:
        """The golden relationships that would close a cycle."""
        golden = _kept(select(self.golden(scoped=False)), "links")
        closing = _closing(golden).subquery()
        ends = tuple_(golden.c.relation, golden.c.from_entity)
        return self._named(golden).where(ends.in_(select(closing)))

    def ancestry(self) -> Select[*tuple[Any, ...]]:
        """Each entity of a hierarchy's types, with itself and each of its ancestors."""
        golden = self.golden(scoped=False)
        # SQLite makes itself an index only on a column that has a type.
        ends = (cast(end, BigInteger).label(end.name) for end in golden.c["from_entity", "to_entity"])
        links = _kept(select(cast(golden.c.relation, Text).label("relation"), *ends, golden.c.since), "links")
        closing = _closing(links).subquery()
        is_closing = exists().where(closing.c.relation == links.c.relation, closing.c.start == links.c.from_entity)
        parents = _kept(select(*links.c["relation", "from_entity", "to_entity"]).where(~is_closing), "parents")
        entity, ancestor = schema.entities.alias("entity"), schema.entities.alias("ancestor")
        selves = union_all(
            *(
                select(cast(literal(relation.name), Text).label("relation"), entity.c.entity_id).where(
                    entity.c.entity_type.in_([*map(literal, sorted(relation.entity_types))]), self._exists(entity)
                )
                for relation in self.relations
            )
        ).subquery()
        start = select(*selves.c, selves.c.entity_id.label("ancestor_id"), _ZERO.label("depth"))
        up = start.cte("ancestry", recursive=True)
        step = and_(parents.c.relation == up.c.relation, parents.c.from_entity == up.c.ancestor_id)
        higher = select(up.c.relation, up.c.entity_id, parents.c.to_entity, up.c.depth + _ONE)
        up = up.union_all(_along(higher, up, parents, step))
        step = and_(parents.c.relation == up.c.relation, parents.c.from_entity == up.c.ancestor_id)
        return (
            select(
                up.c.relation, entity.c.entity_type, entity.c.euid, ancestor.c.euid.label("ancestor_euid"), up.c.depth,
                _mostly(parents.c.to_entity.is_(None)).label("is_ultimate"),
            )
            .join_from(up, entity, entity.c.entity_id == up.c.entity_id)
            .join(ancestor, ancestor.c.entity_id == up.c.ancestor_id)
            .outerjoin(parents, step)
        )  # fmt: skip

    def golden(self, *, scoped: bool) -> FromClause:
        """One row for each golden relationship, with the statement that stands for it."""
        stated, decided = self._stated(scoped=scoped), self._decided(scoped=scoped)
        said = union_all(select(stated), select(decided).where(decided.c.verdict != "end")).subquery("said")
        ended = exists().where(
            decided.c.verdict == "end",
            *(decided.c[name] == said.c[name] for name in ("from_entity", "relation", "to_entity")),
            decided.c.ends < self.day,
            func.coalesce(said.c.starts, "") <= decided.c.starts,  # A later spell is another link.
        )
        votes = func.count().over(partition_by=said.c["from_entity", "relation", "to_entity"])
        holds = _mostly(
            said.c.from_entity != AMBIGUOUS,
            said.c.to_entity != AMBIGUOUS,
            said.c.from_entity != said.c.to_entity,
            or_(said.c.starts.is_(None), said.c.starts <= self.day),
            or_(said.c.ends.is_(None), said.c.ends >= self.day),
        )
        candidates = _kept(select(said, votes.label("votes")).where(holds, ~ended), "candidates")
        return union_all(*(_surviving(candidates, relation) for relation in self.relations)).subquery("golden")

    def _named(self, golden: FromClause) -> Select[Any]:
        start, target = schema.entities.alias("start"), schema.entities.alias("target")
        names = [
            entity.c[column].label(f"{end}_{column}")
            for end, entity in (("from", start), ("to", target))
            for column in ("entity_type", "euid")
        ]
        query = select(golden, *names).join_from(golden, start, start.c.entity_id == golden.c.from_entity)
        return query.join(target, target.c.entity_id == golden.c.to_entity)

    def _stated(self, *, scoped: bool) -> CTE:
        record, locks = schema.records.alias("stating"), schema.locks.c
        home = self._place(record)
        start = (
            case((_references.from_id.is_(None), home), else_=self._holder("from", None)) if self._by_others else home
        )
        earlier = schema.references.alias("earlier").c
        since = select(func.min(earlier.transaction_id)).where(
            *(earlier[name] == _references[name] for name in ("record_id", "relation", "to_id"))
        )
        locked = exists().where(
            locks.entity_id == home, locks.record_id == record.c.record_id, locks.field_group == _references.field,
            self._holds(schema.locks),
        )  # fmt: skip
        query = select(
            _references.relation, start.label("from_entity"),
            self._holder("to", None if self._by_others else home).label("to_entity"),
            *record.c["record_id", "entity_type", "system", "local_id", "updated_at", "received_at"],
            *_references["starts", "ends"], cast(_references.attributes, Text).label("attributes"),
            *_references["to_type", "to_system", "to_by", "to_id", "from_type", "from_system", "from_by", "from_id"],
            _nothing(BigInteger).label("decision_id"), _nothing(Text).label("verdict"),
            case((locked, _ONE), else_=_ZERO).label("locked"),
            since.correlate_except(earlier.record_id.table).scalar_subquery().label("since"),
        ).join_from(schema.references, record, self._is_version(schema.references, record))  # fmt: skip
        query = query.where(_references.relation.in_(self._names))
        if not scoped:
            return _kept(query, "stated")
        stating = union_all(self._members(), *(self._naming("from") if self._by_others else ()))
        return _kept(query.where(_references.record_id.in_(stating), among(start)), "stated")

    def _decided(self, *, scoped: bool) -> CTE:
        """With the columns of `_stated`. A side is with its oldest record that is still in an entity.

        They count as the oldest of links, so that a cycle is opened elsewhere.
        """

        def side(number: int, column: str | None = None) -> Expression:
            sides, record = schema.related_records.alias(), schema.records.alias()
            query = select(record.c[column] if column else self._place(record)).join_from(sides, record)
            query = query.where(sides.c.decision_id == _decisions.decision_id, sides.c.side == number)
            query = query.where(self._place(record).is_not(None)).order_by(sides.c.record_id)
            return query.limit(_ONE).correlate_except(sides, record).scalar_subquery()

        names = "entity_type", "system", "local_id"
        unnamed = (f"{end}_{part}" for end in ("to", "from") for part in ("type", "system", "by", "id"))
        query = select(
            _decisions.relation, side(0).label("from_entity"), side(1).label("to_entity"),
            side(0, "record_id").label("record_id"), *(_nothing(Text).label(name) for name in names),
            *(_nothing(schema.Instant()).label(name) for name in ("updated_at", "received_at")),
            *_decisions["starts", "ends"], cast(_decisions.attributes, Text).label("attributes"),
            *(_nothing(Text).label(name) for name in unnamed),
            *_decisions["decision_id", "verdict"], _ZERO.label("locked"), _ZERO.label("since"),
        ).where(self._holds(schema.relationship_decisions), _decisions.relation.in_(self._names))  # fmt: skip
        if scoped:
            made = select(_sides.decision_id).where(_sides.record_id.in_(self._members()), _sides.side == _ZERO)
            query = query.where(_decisions.decision_id.in_(made), among(side(0)))
        return _kept(query, "decided")

    def _holder(self, end: End, home: Expression | None) -> Expression:
        """The entity that one end of a reference names. An identifier that its own entity holds names that one."""
        kind, system, by, name = (_references[f"{end}_{part}"] for part in ("type", "system", "by", "id"))
        record, held = schema.records.alias(), schema.record_identifiers.alias()
        place = self._place(record)
        by_id = select(place).where(record.c.local_id == name, record.c.system == system, record.c.entity_type == kind)
        by_id = by_id.correlate_except(record)
        if not self.by_identifier:
            return by_id.scalar_subquery()
        choices = [(func.min(place) == func.max(place), func.min(place)), (func.count(place) > _ZERO, _ZERO)]
        if home is not None:
            choices.insert(0, (func.max(case((place == home, _ONE))) == _ONE, func.min(case((place == home, place)))))
        holders = select(case(*choices)).join_from(held, record, self._is_version(held, record))
        holders = holders.where(held.c.value == name, held.c.field == by, record.c.entity_type == kind)
        holders = holders.where(or_(system.is_(None), record.c.system == system)).correlate_except(held, record)
        return case((by.is_(None), by_id.scalar_subquery()), else_=holders.scalar_subquery())

    def _naming(self, end: End, *, paged: bool = False) -> Iterator[Select[Any]]:
        """The records whose references may name a wanted entity. A page needs only the first few for each name."""
        naming, ahead = schema.references.alias(), schema.references.alias()
        record, held = schema.records.alias(), schema.record_identifiers.alias()

        def names(rows: FromClause, by_identifier: bool) -> Expression:
            kind, system, by, name = (rows.c[f"{end}_{part}"] for part in ("type", "system", "by", "id"))
            by_id = and_(name == record.c.local_id, system == record.c.system, by.is_(None))
            is_named = and_(name == held.c.value, by == held.c.field) if by_identifier else by_id
            return and_(is_named, kind == record.c.entity_type, rows.c.relation.in_(self._names))

        for by_identifier in (False, True) if self.by_identifier else (False,):
            query = select(naming.c.record_id).where(record.c.record_id.in_(self._members()))
            query = query.where(names(naming, by_identifier), *[held.c.record_id == record.c.record_id] * by_identifier)
            first = select(ahead.c.record_id).where(names(ahead, by_identifier), ahead.c.record_id > _AFTER).distinct()
            page = first.order_by(ahead.c.record_id).limit(_LIMIT).correlate_except(ahead).subquery()
            last = select(func.max(page.c.record_id)).scalar_subquery()
            yield query.where(naming.c.record_id <= last) if paged else query

    def _deciding(self) -> Select[Any]:
        start, target = schema.related_records.alias(), schema.related_records.alias()
        query = select(start.c.record_id).where(start.c.decision_id == target.c.decision_id, start.c.side == _ZERO)
        return query.where(target.c.record_id.in_(self._members()), target.c.side == _ONE)

    def _members(self) -> Select[Any]:
        """The records of the wanted entities. Of the past, it gives all that have ever been theirs."""
        table = (schema.events if self.past else schema.records).alias()
        return select(table.c.record_id).where(among(table.c.entity_id))

    def _place(self, record: FromClause) -> Expression:
        """A record's entity. One that gave way to another record still leads there."""
        if self.past:
            survivor = select(schema.records.c.survivor_id).where(
                schema.records.c.record_id == record.c.record_id, schema.records.c.transaction_id <= _MOMENT
            )
            merged_into = survivor.correlate_except(schema.records).scalar_subquery()
            return _place_then(func.coalesce(merged_into, record.c.record_id))
        survivor_record = schema.records.alias()
        heir = select(survivor_record.c.entity_id).where(
            survivor_record.c.entity_id == record.c.entity_id, survivor_record.c.status == "active"
        )
        heir = heir.limit(_ONE).correlate_except(survivor_record)
        status = record.c.status
        return case((status == "active", record.c.entity_id), (status == "merged", heir.scalar_subquery()))

    def _is_version(self, rows: FromClause, record: FromClause) -> Expression:
        """Whether rows belong to the version that the record has."""
        version: Expression = record.c.transaction_id
        if self.past:
            old = schema.record_versions.alias()
            last = select(func.max(old.c.transaction_id)).correlate_except(old)
            last = last.where(old.c.record_id == record.c.record_id, old.c.transaction_id <= _MOMENT)
            version = case((version <= _MOMENT, version), else_=last.scalar_subquery())
        return and_(rows.c.record_id == record.c.record_id, rows.c.transaction_id == version)

    def _holds(self, table: FromClause) -> Expression:
        if self.past:
            return and_(table.c.transaction_id <= _MOMENT, func.coalesce(table.c.ended_by, _MOMENT + _ONE) > _MOMENT)
        return table.c.ended_by.is_(None)

    def _exists(self, entity: FromClause) -> Expression:
        if not self.past:
            return entity.c.status == "active"
        linked = schema.events.alias()
        is_there = _place_then(linked.c.record_id) == entity.c.entity_id
        return exists().where(linked.c.entity_id == entity.c.entity_id, is_there).correlate_except(linked)

    @property
    def _names(self) -> list[Expression]:
        return [literal(relation.name) for relation in self.relations]

    @property
    def _by_others(self) -> bool:
        return any(reference.origin for relation in self.relations for reference in relation.references)

    @property
    def by_identifier(self) -> bool:
        references = (reference for relation in self.relations for reference in relation.references)
        return any(each.field.by or (each.origin and each.origin.field.by) for each in references)


def _place_then(record_id: Expression) -> Expression:
    events = schema.events.alias()
    query = select(case((events.c.kind == "linked", events.c.entity_id))).where(
        events.c.record_id == record_id,
        or_(events.c.kind == "linked", events.c.kind == "unlinked"),
        events.c.transaction_id <= _MOMENT,
    )
    return query.order_by(events.c.event_id.desc()).limit(_ONE).correlate_except(events).scalar_subquery()


def _merits(said: FromClause, relation: RelationRules) -> dict[str, Expression]:
    """By rule, in order, what it ranks the statements by. More is better."""
    ranks = [(said.c.system == system, len(relation.systems) - n) for n, system in enumerate(relation.systems)]
    merits: dict[str, Expression | None] = {
        "system_priority": case(*ranks, else_=_ZERO) if ranks else None,
        "most_frequent": said.c.votes,
        "most_agreed": said.c.votes,
        "most_recent_at_source": said.c.updated_at,
        "most_recent": func.coalesce(said.c.updated_at, said.c.received_at),
    }
    chosen = {rule: merit for rule in relation.rules if (merit := merits[rule]) is not None}
    # Of two spells that both hold, the later has taken the other's place.
    return {"steward": said.c.decision_id, "locked": said.c.locked, **chosen, "latest_start": said.c.starts}


def _order(said: FromClause, relation: RelationRules) -> list[Expression]:
    merits = (merit.desc().nulls_last() for merit in _merits(said, relation).values())
    return [*merits, said.c.system, said.c.local_id, said.c.to_entity]


def _surviving(candidates: CTE, relation: RelationRules) -> Select[Any]:
    """The best statement for each pair of entities and then, unless there may be many, the best pair of each."""
    ends = candidates.c["from_entity", "to_entity"]
    place = func.row_number().over(partition_by=ends, order_by=_order(candidates, relation))
    pairs = select(candidates, place.label("place")).where(_mostly(candidates.c.relation == relation.name)).subquery()
    window: dict[str, Any] = {"partition_by": pairs.c.from_entity, "order_by": _order(pairs, relation)}
    rival = _nothing(BigInteger) if relation.many else func.lead(pairs.c.to_entity).over(**window)
    rules: list[tuple[Expression, Any]] = [
        (pairs.c.verdict == "lock", "locked"),
        (pairs.c.decision_id.is_not(None), "steward"),
        (pairs.c.locked == _ONE, "locked"),
    ]
    if not relation.many:
        rules.append((rival.is_(None), "only_value"))
        for rule, merit in list(_merits(pairs, relation).items())[2:]:
            rules.append((merit.is_distinct_from(func.lead(merit).over(**window)), rule))
    ranked = select(
        *pairs.c["relation", "from_entity", "to_entity", "record_id", "system", "local_id", "starts", "ends"],
        *pairs.c["attributes", "decision_id", "locked", "since"], rival.label("rival"),
        case(*rules, else_="union" if relation.many else "first_record").label("rule"),
        (_ONE if relation.many else func.row_number().over(**window)).label("rank"),
    ).where(_mostly(pairs.c.place == _ONE)).subquery()  # fmt: skip
    return select(*(column for column in ranked.c if column.name != "rank")).where(_mostly(ranked.c.rank == _ONE))


def _along(query: Any, walk: CTE, links: CTE, step: Expression) -> Any:
    """A step of a recursive query. SQLite takes one row at a time, and would read all the links for each.

    It indexes them instead if they come last, as an outer join does, and after a table that it takes to be large.
    """
    relations = _kept(select(links.c.relation).distinct(), f"relations_of_{walk.name}")
    query = query.join_from(walk, relations, _mostly(relations.c.relation == walk.c.relation))
    return query.outerjoin(links, step).where(_mostly(links.c.to_entity.is_not(None)))


def _closing(links: CTE) -> Select[Any]:
    """The `relation` and `start` of the newest link of each cycle: from it, older links alone lead back."""
    below = links.alias("below")
    is_parent = links.c.from_entity.in_(select(below.c.to_entity))
    first = select(links.c.relation, links.c.from_entity.label("start"), links.c.since, links.c.to_entity.label("at"))
    laps = first.where(is_parent).cte("laps", recursive=True)
    is_older = tuple_(links.c.since, links.c.from_entity) < tuple_(laps.c.since, laps.c.start)
    step = and_(links.c.relation == laps.c.relation, links.c.from_entity == laps.c.at, is_older)
    laps = laps.union(_along(select(*laps.c["relation", "start", "since"], links.c.to_entity), laps, links, step))
    return select(laps.c.relation, laps.c.start).where(laps.c.at == laps.c.start)


def plan_once(connection: Connection) -> None:
    """For the rest of the transaction. PostgreSQL takes longer to plan a step along links than to take it."""
    if connection.dialect.name == "postgresql":
        connection.exec_driver_sql("SET LOCAL plan_cache_mode = force_generic_plan")
