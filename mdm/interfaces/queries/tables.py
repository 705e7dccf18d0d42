"""The tables that a query can name, each read when it does: only the columns that it names, and already masked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

import polars as pl

from mdm.connectors.database import read_database
from mdm.connectors.locations import read_location
from mdm.connectors.readers import ReadOptions
from mdm.connectors.sources import read_source
from mdm.connectors.table import Table
from mdm.interfaces.queries.errors import QueryError
from mdm.interfaces.queries.narrowing import Narrowing
from mdm.interfaces.queries.source_types import with_type
from mdm.interfaces.queries.statement import Statement
from mdm.interfaces.queries.visibility import Visibility
from mdm.interfaces.views.reading import ViewReader
from mdm.model.access import ALL_FIELDS
from mdm.model.errors import InputError
from mdm.model.mistakes import choices
from mdm.model.queries import XREF
from mdm.model.relations import relations_in
from mdm.model.rows import POSITION, folded
from mdm.model.views import View, sql_name
from mdm.pipelines.intake.extract import list_files
from mdm.services.access.masks import MASK
from mdm.services.hub import Hub
from mdm.services.relationships.graph import Graph
from mdm.services.relationships.relations import Relations
from mdm.services.views.definition import Lens
from mdm.stewardship.groupings.finding import all_groups
from mdm.stewardship.relationships.tables import all_ancestors, all_relationships, attribute_columns
from mdm.store.database import Connection, Database, frame_schema
from mdm.store.models import is_empty
from mdm.store.records import cross_reference
from mdm.store.view_rows import ENTITY_ID

_XREF_ROWS = 250_000


@dataclass
class Fetched:
    rows: pl.DataFrame
    columns: list[str]
    """All that it has."""
    masked: set[str] = field(default_factory=set)
    revealed: set[str] = field(default_factory=set)
    notes: list[str] = field(default_factory=list)
    unreadable: int = 0


class QueryTables:
    """`spend` is told of each frame that is read, and raises once the query's time or memory is up."""

    def __init__(
        self,
        hub: Hub,
        database: Database,
        statement: Statement,
        visibility: Visibility,
        spend: Callable[[pl.DataFrame], pl.DataFrame],
    ) -> None:
        self._hub, self._database, self._statement, self._visibility = hub, database, statement, visibility
        self._spend, config = spend, hub.config
        lenses = {sql_name(name): (view, name) for name, view in config.views.items()}
        lenses |= {name.lower(): (View(entity_type=name, reveal=[ALL_FIELDS]), "") for name in config.entity_types}
        self._indexed: dict[str, Callable[[Connection, str | None], Fetched]] = {
            table: partial(self._entities, view, name) for table, (view, name) in lenses.items()
        }
        self._indexed[XREF] = self._xref
        for entity_type in config.entity_types:
            for name in config.groupings_of(entity_type):
                self._indexed.setdefault(f"{entity_type}_{name}".lower(), partial(self._groups, entity_type, name))
        for table in ("relationships", "hierarchy") if relations_in(config.entity_types, config.relations) else ():
            self._indexed.setdefault(table, partial(self._links, table))
        self._sources = {
            f"source_{name.lower()}" if name.lower() in self._indexed else name.lower(): name
            for name in (*config.sources, *config.query_sources)
        }

    def listing(self) -> pl.DataFrame:
        kinds = {name: "view" if name.startswith("view_") else "index" for name in self._indexed}
        kinds |= dict.fromkeys(self._sources, "source")
        return pl.DataFrame({"name": list(kinds), "kind": list(kinds.values())}).sort("kind", "name")

    def fetch(self, values: Mapping[str, object]) -> dict[str, Fetched]:
        statement, known = self._statement, [*self._indexed, *self._sources]
        for name in statement.tables.keys() - {*known, *statement.defined_tables}:
            raise QueryError(f"There is no table '{name}'. {choices(name, known)}")
        narrowing, fetched = Narrowing(statement, values), {}
        if indexed := [name for name in statement.tables if name in self._indexed]:
            pinned = narrowing.pinned()
            with self._database.reading() as connection:  # So that they agree with each other.
                fetched = {name: self._indexed[name](connection, pinned.get(name)) for name in indexed}
        read = {name: table.rows for name, table in fetched.items()}
        for name in filter(self._sources.__contains__, statement.tables):
            fetched[name] = self._source(self._sources[name], narrowing.values_in(name, read))
        return fetched

    def _xref(self, connection: Connection, euid: str | None) -> Fetched:
        columns = ["entity_type", "system", "local_id"]
        query = partial(cross_reference, list(filter(self._statement.may_read, columns)), euid and _storable(euid))
        frames, last = [frame_schema(query(0, 0)).to_frame()], None if is_empty(connection) else 0
        while last is not None:
            frames.append(self._spend(self._database.frame(connection, query(last, _XREF_ROWS))))
            last = frames[-1]["record_id"][-1] if frames[-1].height == _XREF_ROWS else None
        return Fetched(pl.concat(frames).drop("record_id"), [*columns, "euid"])

    def _groups(self, entity_type: str, name: str, connection: Connection, _euid: str | None) -> Fetched:
        config = self._hub.config
        fields = config.groupings_of(entity_type)[name].fields(config.entity_types[entity_type])
        if hidden := sorted(fields & self._visibility.hidden[entity_type]):
            raise QueryError(f"The grouping '{name}' rests on {', '.join(hidden)}, which this query has masked.")
        rows = self._spend(all_groups(config, self._database, connection, entity_type, name))
        return Fetched(rows, rows.columns)

    def _links(self, table: str, connection: Connection, _euid: str | None) -> Fetched:
        config, hidden = self._hub.config, self._visibility.hidden
        graph = Graph.at(connection, Relations(config))

        def is_masked(fields: set[tuple[str, str]]) -> bool:
            return any(entity_type not in hidden or path in hidden[entity_type] for entity_type, path in fields)

        left_out = [relation.name for relation in graph.relations if is_masked(relation.fields())]
        graph = graph.only(r for r in graph.relations if r.name not in left_out and not is_empty(connection))
        rows = self._spend((all_ancestors if table == "hierarchy" else all_relationships)(self._database, graph))
        notes = [f"The relation {name} is left out, since it rests on a masked field." for name in left_out]
        fetched = Fetched(rows, rows.columns, notes=notes)
        for name, column in attribute_columns(graph).items() if table == "relationships" else ():
            if is_masked(fields := {field for relation in graph.relations for field in relation.fields(name)}):
                fetched.masked.add(column)
                masked = pl.when(pl.col(column).is_not_null()).then(pl.lit(MASK))
                fetched.rows = fetched.rows.with_columns(masked.alias(column))
            elif self._statement.may_read(column):
                fetched.revealed |= {path for kind, path in fields if config.entity_types[kind].all_fields[path].masked}
        return fetched

    def _entities(self, view: View, name: str, connection: Connection, euid: str | None) -> Fetched:
        config, may_read = self._hub.config, self._statement.may_read
        lens = Lens(config, view, name, self._visibility.hidden[view.type_in(config.entity_types)])
        reader = ViewReader(self._database, connection, lens)
        columns = reader.columns
        texts = {field: columns.text_column(field) for field in columns.schema if columns.is_typed(field)}
        wanted = [field for field in columns.schema if may_read(field) or may_read(texts.get(field, field))]
        frames = reader.typed_frames(wanted, **({} if euid is None else {"euid": _storable(euid)}))
        return Fetched(
            pl.concat(map(self._spend, frames)).drop(ENTITY_ID),
            [*columns.schema, *texts.values()],
            masked={
                path.rpartition(".")[2]
                for path in lens.masked
                if "." not in path or path.rpartition(".")[2] not in lens.fields
            },
            revealed={path for path in lens.revealed if path.partition(".")[0] in wanted},
        )

    def _source(self, name: str, values: Mapping[str, Sequence[str]]) -> Fetched:
        """Only rows that have one of the `values` in each of those columns can reach the result."""
        hub, declared = self._hub, self._hub.config.query_sources.get(name)
        place, typed = declared or hub.config.sources[name], set(map(folded, declared.types if declared else ()))
        texts = {
            column: wanted
            for column, wanted in values.items()
            if folded(column) not in typed and not self._visibility.of_source(name, column, ())[1]
        }
        if texts and place.table and (declared or not hub.config.sources[name].joins):
            with suppress(InputError):  # The whole column may settle how its dates or numbers are written.
                return self._shown(name, read_database(place, hub.folder, holding=texts), whole=False)
        if declared:
            return self._shown(name, read_location(declared, ReadOptions(folder=hub.folder, scratch=hub.work)).table)
        files = list_files(hub, name) if hub.config.sources[name].sync.newest_file else None
        return self._shown(name, read_source(hub.config, name, hub.work, files).table)

    def _shown(self, name: str, table: Table, *, whole: bool = True) -> Fetched:
        if declared := self._hub.config.query_sources.get(name):
            _check_columns(table, declared.where, [*declared.types, *declared.sensitive])
        wanted = [column for column in table.columns if self._statement.may_read(column)] or table.columns[:1]
        frames, fetched = [table.schema.to_frame()[*wanted, POSITION]], Fetched(pl.DataFrame(), table.columns)
        for batch in table.batches:
            frames.append(self._spend(batch.rows[*wanted, POSITION]))
            if batch.unreadable and not fetched.unreadable:
                first = batch.unreadable[0]
                fetched.notes.append(
                    f"{name}: unreadable rows are left out, first row {first.position}: {first.reason}."
                )
            fetched.unreadable += len(batch.unreadable)
        rows, types = (
            pl.concat(frames),
            {folded(column): kind for column, kind in declared.types.items()} if declared else {},
        )
        for column in wanted:
            members = _members(rows[column]) if column in table.lists else ()
            sensitive, masked = self._visibility.of_source(name, column, members)
            if masked:
                fetched.masked.add(column)
                rows = rows.with_columns(pl.when(rows[column].is_not_null()).then(pl.lit(MASK)).alias(column))
            elif declared and folded(column) in types:
                rows = rows.with_columns(
                    with_type(rows[column], types[folded(column)], declared, rows[POSITION], whole)
                )
            fetched.revealed |= {f"{name}.{column}"} if sensitive and not masked else set()
        if not wanted:
            raise InputError(f"The source '{name}' has no rows, and so no columns.")
        fetched.rows = rows.drop(POSITION)
        return fetched


def _check_columns(table: Table, where: str, named: Iterable[str]) -> None:
    """A misspelt `sensitive` would leave its column in clear."""
    for name in named:
        if table.columns and folded(name) not in map(folded, table.columns):
            raise InputError(f"{where} has no column '{name}', which mdm.yaml names. {choices(name, table.columns)}")


def _members(lists: pl.Series) -> list[str]:
    names = lists.str.extract_all(r'[{,] ?"[^"]{1,100}":').explode().drop_nulls().unique()
    return names.str.strip_chars('{, ":').to_list()


def _storable(text: str) -> str:
    return text.replace("\0", "")
