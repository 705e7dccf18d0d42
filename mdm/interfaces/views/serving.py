"""The views as a caller may read them. Every read is in the audit log before it is answered."""

import logging
import time
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from tempfile import TemporaryFile
from typing import IO

import polars as pl
from pydantic import BaseModel, Field

from mdm.interfaces.views.exporting import audit_export, write_view
from mdm.interfaces.views.reading import Row, ViewReader, lasting_euid
from mdm.interfaces.views.searching import ViewSearcher
from mdm.model.access import Caller
from mdm.model.errors import MdmError
from mdm.model.mistakes import choices
from mdm.model.views import Format, type_of
from mdm.services.access.guard import Access
from mdm.services.access.masks import hidden_fields
from mdm.services.hub import Hub
from mdm.services.live.errors import NotFoundError
from mdm.services.relationships.relations import Relations
from mdm.services.views.definition import Lens
from mdm.services.views.publishing import publish_in
from mdm.stewardship.search.ranking import Mode
from mdm.store.database import Database
from mdm.store.models import generation_of

_REST_AFTER_FAILURE = 60

_log = logging.getLogger(__name__)


class ViewSummary(BaseModel):
    name: str
    description: str
    entity_type: str
    fields: dict[str, str] = Field(description="Each with its type.")
    masked: list[str]
    local_ids: list[str] = Field(description="The systems whose local ids are in `records`.")


class ViewPage(BaseModel):
    entities: list[Row]
    next: str | None = Field(description="The `after` of the next page, if there may be one.")


class ViewHits(BaseModel):
    total: int
    entities: list[Row] = Field(description="Best first.")
    next_offset: int | None


class Views:
    """Safe to share between threads."""

    def __init__(self, hub: Hub, database: Database, access: Access, is_empty: Callable[[], bool]) -> None:
        self._hub, self._database, self._access, self._is_empty = hub, database, access, is_empty
        self._searcher = ViewSearcher(hub, database)
        self._published_for: list[str | None] | None = None
        self._next_try, self._relations = 0.0, Relations(hub.config)

    def keep_published(self) -> None:
        """A server calls this often. The SQL views follow `mdm.yaml`, and each new model's conventions."""
        with self._database.reading() as connection:
            generations = [generation_of(connection, name) for name in self._hub.config.entity_types]
        if generations != self._published_for and time.monotonic() > self._next_try:
            self._next_try = time.monotonic() + _REST_AFTER_FAILURE
            try:
                publish_in(self._database, self._hub.config)
            except MdmError as error:
                _log.error("The SQL views do not agree with mdm.yaml. %s", error)
            else:
                self._published_for, self._next_try = generations, 0.0

    def summaries(self, caller: Caller) -> list[ViewSummary]:
        return [
            ViewSummary(
                name=lens.name,
                description=lens.view.description,
                entity_type=lens.entity_type,
                fields={name: type_of(lens.spec, name) for name in lens.fields},
                masked=sorted(lens.masked),
                local_ids=lens.systems,
            )
            for lens in (self._lens(caller, name) for name in self._open_to(caller))
        ]

    def entity(self, caller: Caller, view: str, euid: str) -> Row:
        """A retired EUID leads to its survivor. One outside the view is answered like one that was never issued."""
        with self._reading(lens := self._lens(caller, view)) as reader:
            rows = reader.rows(euid=lasting_euid(reader.connection, euid), limit=1) if reader else {}
        if not rows:
            raise NotFoundError("This view has no such entity.")
        return self._audited(caller, "view", lens, rows.values())[0]

    def page(self, caller: Caller, view: str, after: str, limit: int) -> ViewPage:
        with self._reading(lens := self._lens(caller, view)) as reader:
            rows = reader.rows(after=after, limit=limit) if reader else {}
        shown = self._audited(caller, "view", lens, rows.values())
        return ViewPage(entities=shown, next=shown[-1]["euid"] if len(shown) == limit else None)

    def search(
        self, caller: Caller, view: str, text: str, fields: Mapping[str, str], mode: Mode, offset: int, limit: int
    ) -> ViewHits:
        found = self._searcher.search(lens := self._lens(caller, view), text, fields, mode)
        ids, end = found[offset : offset + limit].tolist(), offset + limit
        with self._reading(lens) as reader:
            rows = reader.rows(entity_id=ids, limit=limit) if reader and ids else {}
        shown = self._audited(caller, "search", lens, [rows[entity] for entity in ids if entity in rows])
        return ViewHits(total=len(found), entities=shown, next_offset=end if end < len(found) else None)

    def as_table(self, caller: Caller, view: str, rows: list[Row]) -> pl.DataFrame:
        with self._database.reading() as connection:
            return pl.DataFrame(
                rows, ViewReader(self._database, connection, self._lens(caller, view), self._relations).schema
            )

    def download(self, caller: Caller, view: str, kind: Format) -> IO[bytes]:
        """A file with no name, for the caller to close. So a slow reader holds no transaction open."""
        lens = self._lens(caller, view)
        if self._is_empty():  # An empty file would tell its reader to delete everything.
            raise NotFoundError("The index is empty.")
        file = TemporaryFile(dir=self._hub.work)  # noqa: SIM115
        try:
            audit_export(self._access, caller, lens, write_view(self._database, lens, {kind: file}))
        except BaseException:
            file.close()
            raise
        return file

    def _open_to(self, caller: Caller) -> list[str]:
        return [name for name in self._hub.config.views if caller.view in (None, name)]

    def _lens(self, caller: Caller, name: str) -> Lens:
        config = self._hub.config
        if name not in (known := self._open_to(caller)):
            if caller.view:
                self._access.audit(caller, "denied", what="another view")
            raise NotFoundError(f"There is no such view. {choices(name, known)}")
        view = config.views[name]
        # A view gives a role nothing that the role may not see.
        hidden = () if caller.view else hidden_fields(config, view.type_in(config.entity_types), caller.grants)
        return Lens(config, view, name, hidden)

    @contextmanager
    def _reading(self, lens: Lens) -> Iterator[ViewReader | None]:
        if self._is_empty():
            yield None
            return
        with self._database.reading() as connection:
            yield ViewReader(self._database, connection, lens, self._relations)

    def _audited(self, caller: Caller, action: str, lens: Lens, rows: Collection[Row]) -> list[Row]:
        what, euids = f"view {lens.name}", [row["euid"] for row in rows]
        if lens.revealed and rows:
            action, what = "reveal", f"{what}: {', '.join(sorted(lens.revealed))}"
        self._access.audit(caller, action, lens.entity_type, euids, what)
        return list(rows)
