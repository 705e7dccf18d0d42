"""Search within a view. Its index holds only what the view shows in clear, so no hit can tell anything else."""

import threading
from collections.abc import Mapping
from functools import cache, partial
from hashlib import sha256
from pathlib import Path

import numpy as np
import polars as pl

from mdm.interfaces.views.reading import ViewReader, lasting_euid
from mdm.model.attributes import gather_attributes
from mdm.model.mistakes import choices
from mdm.model.plain_values import DATES
from mdm.model.views import type_of
from mdm.services.hub import Hub
from mdm.services.live.errors import RejectedError
from mdm.services.views.columns import Columns
from mdm.services.views.definition import Lens
from mdm.stewardship.search.clauses import searchable_fields
from mdm.stewardship.search.ranking import Mode
from mdm.stewardship.search.searcher import checked_search, ranked
from mdm.stewardship.search.segment_files import Ids
from mdm.stewardship.search.segments import Filed, InvertedIndex, in_parts
from mdm.stewardship.search.terms import Vocabulary
from mdm.store.database import Connection, Database
from mdm.store.entities import entity_with
from mdm.store.models import generation_of
from mdm.store.records import records_named
from mdm.store.view_rows import ENTITY_ID, changed_entities


class _ViewIndex(InvertedIndex):
    """Its rows are entities."""

    def __init__(self, database: Database, columns: Columns, generation: str, folder: Path, memory: int | None) -> None:
        assert columns.model
        self._lens = lens = columns.lens
        spec, clear = columns.model.spec, set(lens.fields) - lens.masked
        fields = {name: field for name, field in spec.fields.items() if name in clear}
        children = {
            name: child.model_copy(update={"fields": {n: f for n, f in child.fields.items() if f"{name}.{n}" in clear}})
            for name, child in spec.children.items()
        }
        vocabulary = Vocabulary(columns.model, gather_attributes(fields, children))
        self._names = {name.partition(".")[0] for name in searchable_fields(vocabulary.attributes)}
        super().__init__(database, vocabulary, generation, folder, memory)

    def _changed(self, connection: Connection, after: int | None) -> Ids:
        query = changed_entities(self._lens.entity_type, after)
        return self._database.frame(connection, query)["entity_id"].sort().to_numpy()

    def _file(self, connection: Connection, ids: Ids) -> Filed:
        reader = ViewReader(self._database, connection, self._lens)
        frames = (reader.typed_frames(self._names, entity_id=part) for part in in_parts(ids))
        rows = pl.concat(frame for found_rows in frames for frame in found_rows)
        rows = rows.filter(pl.col(ENTITY_ID).is_in(pl.Series(ids).implode()))
        columns = reader.columns
        for name in filter(columns.is_typed, self._names):  # A date is filed as its own system meant it.
            meant = [pl.col(name).cast(pl.String)] * (type_of(self._lens.spec, name) in DATES)
            rows = rows.with_columns(pl.coalesce(*meant, columns.text_column(name)).alias(name))
        entities = np.where(np.isin(ids, rows[ENTITY_ID].to_numpy()), ids, 0)
        lists = list(filter(columns.is_list, self._names))
        rows = pl.concat([rows.drop(lists), *(rows[ENTITY_ID, name].explode(name) for name in lists)], how="diagonal")
        places = np.searchsorted(ids, rows[ENTITY_ID].to_numpy()).astype(np.uint32)
        postings = self.vocabulary.postings(rows)
        return entities, {name: posting._replace(rows=places[posting.rows]) for name, posting in postings.items()}


class ViewSearcher:
    """Safe to share between threads."""

    def __init__(self, hub: Hub, database: Database) -> None:
        self._hub, self._database = hub, database
        self._indexes: dict[str, _ViewIndex] = {}
        self._lock = threading.Lock()

    def search(self, lens: Lens, text: str, fields: Mapping[str, str], mode: Mode) -> Ids:
        """Entity ids, best first."""
        text, fields = checked_search(text, fields)
        if not (index := self._index(lens)):
            return np.empty(0, np.int64)
        searchable = searchable_fields(index.vocabulary.attributes)
        for name in fields:
            if name not in searchable:
                raise RejectedError(f"This view cannot be searched by that field. {choices(name, list(searchable))}")
        return ranked(index, text, fields, mode, cache(partial(self._named, lens)))[0]

    def _index(self, lens: Lens) -> _ViewIndex | None:
        def digest(*parts: object) -> str:
            return sha256(repr(parts).encode()).hexdigest()[:12]

        # A role that hides further fields has an index of its own.
        name = f"view-{lens.name}-{digest(sorted(lens.masked))}"
        with self._lock, self._database.reading() as connection:
            if not (generation := generation_of(connection, lens.entity_type)):
                return None
            generation += f" {digest(lens.view.model_dump_json(include={'where'}), lens.fields)}"
            if name not in self._indexes or self._indexes[name].generation != generation:
                folder, memory = self._hub.work / "search" / name, self._hub.config.operations.memory
                self._indexes[name] = _ViewIndex(self._database, Columns(connection, lens), generation, folder, memory)
            return self._indexes[name]

    def _named(self, lens: Lens, text: str) -> list[int]:
        """Those of the view's entities that the text names by an EUID, or by a local id that the view shows."""
        with self._database.reading() as connection:
            named = records_named(connection, lens.entity_type, text)
            ids = [record.entity_id for record in named if record.system in lens.systems and record.status == "active"]
            ids += [entity.entity_id] if (entity := entity_with(connection, lasting_euid(connection, text))) else []
            return list(ViewReader(self._database, connection, lens).rows(entity_id=ids, limit=len(ids)))
