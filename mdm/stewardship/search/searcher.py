"""Search and look-up by identifier."""

import threading
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from pydantic import BaseModel
from sqlalchemy import Connection, select

from mdm.model.access import ForbiddenError
from mdm.model.mistakes import choices
from mdm.services.hub import Hub
from mdm.services.live.commands import RecordId
from mdm.services.live.errors import RejectedError
from mdm.services.matching.frozen_model import FrozenModel
from mdm.stewardship.search.clauses import box_clauses, field_clauses, identifier_terms, searchable_fields
from mdm.stewardship.search.ranking import Mode, Ranking
from mdm.stewardship.search.segments import InvertedIndex
from mdm.stewardship.search.terms import Vocabulary
from mdm.store import schema
from mdm.store.database import Database
from mdm.store.erasures import epoch

MOST_DETAILS = 24
LONGEST_TEXT = 300


class Hit(BaseModel):
    euid: str
    score: float
    """1 if every detail agrees exactly. It orders the hits, and is no probability."""
    golden: dict[str, Any]
    records: list[RecordId]


class Hits(BaseModel):
    total: int = 0
    hits: list[Hit] = []
    next_offset: int | None = None


def checked_search(text: str, fields: Mapping[str, str] | None) -> tuple[str, dict[str, str]]:
    text, fields = text.strip(), {name: value for name, value in (fields or {}).items() if value.strip()}
    if not text and not fields:
        raise RejectedError("Give some text or a field to search for.")
    if max(map(len, [text, *fields.values()])) > LONGEST_TEXT or len(text.split()) > MOST_DETAILS:
        raise RejectedError(f"A search takes at most {MOST_DETAILS} words, and {LONGEST_TEXT} characters a field.")
    return text, fields


def generation_of(connection: Connection, entity_type: str) -> str | None:
    """None while the index is empty. A running load has not locked the table that says so."""
    models, transactions = schema.models.c, schema.transactions.c
    active = (models.entity_type == entity_type) & (models.status == "active")
    if not (model := connection.execute(select(models.model_id, models.transaction_id).where(active)).first()):
        return None
    made = select(transactions.committed_at).where(transactions.transaction_id == model.transaction_id)
    return f"{epoch(connection)} {model.model_id} {model.transaction_id} {connection.scalar(made)}"


def records_named(connection: Connection, entity_type: str, text: str) -> list[Any]:
    """Those that the text names as a local id, or as `SYSTEM/LOCAL_ID`, in order of entity."""
    records, text = schema.records.c, text.replace("\0", "")
    system, _, local_id = text.partition("/")
    spellings = {text, text.upper(), text.lower()}
    # Given a condition on the system too, SQLite would read all of that system's records.
    query = select(*records["entity_id", "entity_type", "system", "local_id", "status"])
    rows = connection.execute(query.where(records.local_id.in_({*spellings, local_id})))
    held = (own for own in rows if own.entity_type == entity_type and own.entity_id)
    return sorted(own for own in held if own.local_id in spellings or own.system == system)


class Searcher:
    """Safe to share between threads."""

    def __init__(self, hub: Hub, database: Database) -> None:
        self.hub, self.database = hub, database
        self._indexes: dict[str, InvertedIndex] = {}
        self._lock = threading.Lock()

    def warm(self, entity_type: str) -> None:
        """Does the work that the first search after a load would otherwise wait for."""
        if index := self._index(entity_type):
            index.segments()

    def search(
        self,
        entity_type: str,
        text: str = "",
        fields: Mapping[str, str] | None = None,
        *,
        mode: Mode = Mode.WEIGHTED,
        system: str | None = None,
        offset: int = 0,
        limit: int = 20,
        hidden: Collection[str] = (),
    ) -> Hits:
        """`system` says by whose conventions, such as the order of a date, `fields` are read.

        `hidden` fields are not searched, or the hits would tell their values. A whole identifier tells nothing new.
        """
        text, fields = checked_search(text, fields)
        if not (index := self._index(entity_type)):
            return Hits()
        vocabulary = index.vocabulary
        searchable = searchable_fields(vocabulary.attributes)
        barred = {own.name for name, (own, kind) in searchable.items() if name in hidden and kind != "identifier"}
        for name in fields:
            if name not in searchable:
                raise RejectedError(f"There is no field '{name}' to search. {choices(name, list(searchable))}")
            if searchable[name][0].name in barred:
                raise ForbiddenError(f"Your role may not search by '{name}', as it may not see it.")
        named = self._named(entity_type, text) if not fields else []
        ranking = Ranking(index.segments(), vocabulary.conventions)
        clauses = box_clauses(vocabulary, text, lambda term: bool(ranking.holders(term).size))
        clauses += field_clauses(vocabulary, fields, system)
        clauses = [[term for term in clause if term.facet.attribute.name not in barred] for clause in clauses]
        if len(clauses) > MOST_DETAILS:
            raise RejectedError(f"A search takes at most {MOST_DETAILS} words.")
        # An id names its entity, and near misses beside it would only be noise.
        entities, scores = ranking.rank(clauses, Mode.EXACT if named else mode)
        others = ~np.isin(entities, named)
        entities, scores = entities[others], scores[others]
        best = np.argsort(-scores, kind="stable")[: offset + limit]
        found = [
            *((entity, 1.0) for entity in named),
            *zip(entities[best].tolist(), scores[best].tolist(), strict=True),
        ]
        return self._page(found, len(named) + len(entities), offset, limit)

    def holders(self, entity_type: str, identifier: str | None, value: str, offset: int = 0, limit: int = 20) -> Hits:
        """The entities that hold an identifier, however it is spelt. It is named by its field or issuer, or is any."""
        if not (index := self._index(entity_type)):
            return Hits()
        vocabulary = index.vocabulary
        fields = searchable_fields(vocabulary.attributes)
        known = {
            name: own for field, (own, kind) in fields.items() if kind == "identifier" for name in (field, own.name)
        }
        if identifier and identifier not in known:
            raise RejectedError(f"There is no identifier '{identifier}'. {choices(identifier, list(known))}")
        attributes = [known[identifier]] if identifier else list(known.values())
        clause = [term for attribute in attributes for term in identifier_terms(vocabulary, attribute, value)]
        entities, _ = Ranking(index.segments(), vocabulary.conventions).rank([clause], Mode.EXACT)
        return self._page([(own, 1.0) for own in entities[: offset + limit].tolist()], len(entities), offset, limit)

    def ranking(self, entity_type: str) -> tuple[Vocabulary, Ranking] | None:
        """For a caller that makes its own clauses. None while the index is empty."""
        index = self._index(entity_type)
        return (index.vocabulary, Ranking(index.segments(), index.vocabulary.conventions)) if index else None

    def _index(self, entity_type: str) -> InvertedIndex | None:
        models = schema.models.c
        active = (models.entity_type == entity_type) & (models.status == "active")
        with self._lock, self.database.reading() as connection:
            if not (generation := generation_of(connection, entity_type)):
                return None
            if entity_type not in self._indexes or self._indexes[entity_type].generation != generation:
                row = connection.execute(select(schema.models).where(active)).mappings().one()
                vocabulary = Vocabulary(FrozenModel.from_row(row, self.hub.folder))
                folder = self.hub.work / "search" / entity_type
                self._indexes[entity_type] = InvertedIndex(self.database, vocabulary, generation, folder)
            return self._indexes[entity_type]

    def _named(self, entity_type: str, text: str) -> list[int]:
        """The entities that the text names as an EUID, a local id, or `SYSTEM/LOCAL_ID`."""
        entities, text = schema.entities.c, text.replace("\0", "")
        with self.database.reading() as connection:
            query = select(entities.entity_id, entities.status, entities.survivor_id)
            row = connection.execute(
                query.where(entities.euid.in_({text, text.upper()}), entities.entity_type == entity_type)
            ).first()
            while row and row.survivor_id:
                row = connection.execute(query.where(entities.entity_id == row.survivor_id)).first()
            holders = [own.entity_id for own in records_named(connection, entity_type, text)]
            return list(dict.fromkeys([*([row.entity_id] if row and row.status != "retired" else []), *holders]))

    def _page(self, found: Sequence[tuple[int, float]], total: int, offset: int, limit: int) -> Hits:
        scores = dict(found[offset : offset + limit])
        entities, records = schema.entities.c, schema.records.c
        hits = {}
        with self.database.reading() as connection:
            query = select(entities.entity_id, entities.euid, schema.golden_records.c.data)
            query = query.outerjoin(schema.golden_records).where(entities.entity_id.in_(scores))
            for entity, euid, golden in connection.execute(query):
                hits[entity] = Hit(euid=euid, score=round(scores[entity], 4), golden=golden or {}, records=[])
            members = select(records.entity_id, records.system, records.local_id).order_by(records.record_id)
            for entity, system, local_id in connection.execute(
                members.where(records.entity_id.in_(scores), records.status == "active")
            ):
                hits[entity].records.append(RecordId(system=system, local_id=local_id))
        following = offset + limit if offset + limit < total else None
        return Hits(total=total, hits=[hits[entity] for entity in scores if entity in hits], next_offset=following)
