"""Keeping the database's SQL views as `mdm.yaml` describes them."""

from collections.abc import Iterator, Mapping

from mdm.model.config import HubConfig
from mdm.model.errors import MdmError
from mdm.model.relations import RelationRules
from mdm.model.views import sql_name
from mdm.services.access.masks import MASK
from mdm.services.hub import Hub
from mdm.services.relationships.following import follow_links
from mdm.services.relationships.relations import Relations, index_relations
from mdm.services.views.columns import RECORDS, RELATIONSHIPS, Columns
from mdm.services.views.definition import Lens
from mdm.services.views.links import SHOWN, shown_relations
from mdm.store.database import Connection, Database
from mdm.store.golden_links import sql_views
from mdm.store.published_views import outdated, publish
from mdm.store.view_sql import ViewSql, identifier, quoted


def publish_views(hub: Hub) -> list[str]:
    """Gives the names of the SQL views. It changes nothing where they are up to date."""
    with Database(hub.database_url) as database:
        follow_links(database, Relations(hub.config))
        return publish_in(database, hub.config)


def publish_in(database: Database, config: HubConfig) -> list[str]:
    with database.reading() as connection:
        lenses = [Lens.named(config, name) for name, view in config.views.items() if view.sql]
        wanted = {name: query for lens in lenses for name, query in _queries(connection, lens)}
        relations = index_relations(connection, config).values()
        wanted |= (of_links := sql_views(connection, relations))
        for lens in (lens for lens in lenses if lens.view.relations and of_links):
            shown = shown_relations(relations, lens, lens.view.relations)
            query = _links_query(connection, of_links["mdm_relationships"], wanted[sql_name(lens.name)], shown)
            wanted[sql_name(lens.name, RELATIONSHIPS)] = query
        names = outdated(connection, wanted)
    problems = []
    for name in names:  # One that cannot be changed must not keep the others as they were.
        try:
            with database.writing() as connection:
                database.backend.lock_schema(connection)
                publish(connection, name, wanted.get(name))
        except MdmError as error:
            problems.append(error)
    if problems:
        raise type(problems[0])(" ".join(dict.fromkeys(map(str, problems))))
    return list(wanted)


def _queries(connection: Connection, lens: Lens) -> Iterator[tuple[str, str]]:
    columns = Columns(connection, lens)
    sql = columns.sql
    entities = "mdm_entities AS e JOIN mdm_golden_records AS g ON g.entity_id = e.entity_id"
    admitted = f"e.entity_type = {quoted(lens.entity_type)} AND e.status = 'active'"
    admitted += f" AND {sql.condition(lens.view.where, lens.spec)}"

    def query(values: list[str], more: str, *conditions: str) -> str:
        where = " AND ".join([admitted, *conditions])
        return f"SELECT {', '.join(['e.euid', *values])} FROM {entities}{more} WHERE {where}"

    fields = [name for name, parts in lens.members.items() if not parts]
    texts, parsed = {name: sql.member(sql.golden, name) for name in fields}, ""
    if sql.postgresql and fields:  # Reads the JSON once for all columns.
        parsed = f", json_to_record({sql.golden}) AS f({', '.join(f'{identifier(name)} text' for name in fields)})"
        texts = {name: f"f.{identifier(name)}" for name in fields}
    yield (
        sql_name(lens.name),
        query([column for name in fields for column in _values(columns, name, texts[name])], parsed),
    )
    for child, parts in lens.members.items():
        if parts:
            values = [
                column for part in parts for column in _values(columns, f"{child}.{part}", sql.member("c.value", part))
            ]
            yield (
                sql_name(lens.name, child),
                query(values, f", {sql.items(sql.golden, child, 'c')}", "c.value IS NOT NULL"),
            )
    if lens.systems:
        shown = f"r.status = 'active' AND r.system IN ({', '.join(map(quoted, lens.systems))})"
        records = " JOIN mdm_records AS r ON r.entity_id = e.entity_id"
        yield sql_name(lens.name, RECORDS), query(["r.system", "r.local_id"], records, shown)


def _links_query(connection: Connection, links: str, entities: str, shown: Mapping[RelationRules, list[str]]) -> str:
    """The links of a view's entities, with a column for each attribute that it shows."""
    sql = ViewSql(connection.dialect.name)
    values = ["l.from_euid AS euid", *(f"l.{column}" for column in SHOWN)]
    for name in dict.fromkeys(name for attributes in shown.values() for name in attributes):
        having = ", ".join(quoted(relation.name) for relation, attributes in shown.items() if name in attributes)
        heading = identifier(f"{name}_field" if name in ("euid", *SHOWN) else name)
        values.append(f"CASE WHEN l.relation IN ({having}) THEN {sql.member('l.attributes', name)} END AS {heading}")
    listed = ", ".join(quoted(relation.name) for relation in shown) or "NULL"
    admitted = f"l.from_euid IN (SELECT euid FROM ({entities}) AS shown)"
    return f"SELECT {', '.join(values)} FROM ({links}) AS l WHERE l.relation IN ({listed}) AND {admitted}"


def _values(columns: Columns, field: str, text: str) -> Iterator[str]:
    def named(value: str, name: str) -> str:
        field_name = name.rpartition(".")[2]
        return f"{value} AS {identifier(name.replace('.', '_') if field_name == 'euid' else field_name)}"

    if columns.is_typed(field):
        yield named(columns.typed(field, text), field)
        yield named(f"CAST({text} AS text)", columns.text_column(field))
    elif field in columns.lens.masked:
        yield named(f"CAST(CASE WHEN {text} <> '' THEN {quoted(MASK)} END AS text)", field)
    else:
        yield named(f"CAST({text} AS text)", field)
