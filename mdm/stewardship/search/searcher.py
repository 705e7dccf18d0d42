"""Search and look-up by identifier."""

import threading
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from mdm.model.access import ForbiddenError
from mdm.model.mistakes import choices
from mdm.services.hub import Hub
from mdm.services.live.commands import RecordId
from mdm.services.live.errors import RejectedError
from mdm.services.matching.frozen_model import active_models
from mdm.stewardship.search.clauses import (
    Named,
    box_clauses,
    field_clauses,
    identifier_terms,
    record_terms,
    searchable_fields,
)
from mdm.stewardship.search.ranking import Mode, Ranking
from mdm.stewardship.search.segment_files import Ids
from mdm.stewardship.search.segments import InvertedIndex
from mdm.stewardship.search.terms import Vocabulary
from mdm.store.database import Database
from mdm.store.entities import golden_of, survivor_of
from mdm.store.live_queries import ENTITIES_BY_EUID, fetch
from mdm.store.models import generation_of
from mdm.store.records import active_members, records_named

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


def ranked(
    index: InvertedIndex, text: str, fields: Mapping[str, str], mode: Mode, named_by: Callable[[str], Sequence[int]],
    system: str | None = None, barred: Collection[str] = (),
) -> tuple[Ids, NDArray[np.float64]]:  # fmt: skip
    """Entities and scores: first those whose id is the whole text, then the best. No `barred` attribute counts."""
    vocabulary, named = index.vocabulary, [] if fields else named_by(text)
    ranking = Ranking(index.segments(), vocabulary.conventions)
    clauses = box_clauses(vocabulary, text, lambda term: bool(ranking.holders(term).size), named_by)
    clauses += field_clauses(vocabulary, fields, system)
    clauses = [
        [term for term in clause if isinstance(term, Named) or term.facet.attribute.name not in barred]
        for clause in clauses
    ]
    if len(clauses) > MOST_DETAILS:
        raise RejectedError(f"A search takes at most {MOST_DETAILS} words.")
    # An id names its entity, and near misses beside it would only be noise.
    entities, scores = ranking.rank(clauses, Mode.EXACT if named else mode)
    best = np.argsort(-scores, kind="stable")
    best = best[~np.isin(entities[best], named)]
    return np.append(np.array(named, np.int64), entities[best]), np.append(np.ones(len(named)), scores[best])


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
        searchable = searchable_fields(index.vocabulary.attributes)
        barred = {facet.name for name, (facet, kind) in searchable.items() if name in hidden and kind != "identifier"}
        for name in fields:
            if name not in searchable:
                raise RejectedError(f"There is no field '{name}' to search. {choices(name, list(searchable))}")
            if searchable[name][0].name in barred:
                raise ForbiddenError(f"Your role may not search by '{name}', as it may not see it.")
        named_by = cache(partial(self._named, entity_type))
        return self._page(*ranked(index, text, fields, mode, named_by, system, barred), offset, limit)

    def holders(self, entity_type: str, identifier: str | None, value: str, offset: int = 0, limit: int = 20) -> Hits:
        """The entities that hold an identifier, however it is spelt. It is named by its field or issuer, or is any."""
        if not (index := self._index(entity_type)):
            return Hits()
        vocabulary = index.vocabulary
        fields = searchable_fields(vocabulary.attributes)
        known = {
            name: facet
            for field, (facet, kind) in fields.items()
            if kind == "identifier"
            for name in (field, facet.name)
        }
        if identifier and identifier not in known:
            raise RejectedError(f"There is no identifier '{identifier}'. {choices(identifier, list(known))}")
        attributes = [known[identifier]] if identifier else list(known.values())
        clause = [term for attribute in attributes for term in identifier_terms(vocabulary, attribute, value)]
        entities, _ = Ranking(index.segments(), vocabulary.conventions).rank([clause], Mode.EXACT)
        return self._page(entities, np.ones(len(entities)), offset, limit)

    def sharing_identifiers(self, entity_type: str, values: Mapping[str, Any], limit: int = 5) -> list[tuple[str, Hit]]:
        """The entities that hold one of a record's identifiers, each with that identifier's name."""
        if not (index := self.ranking(entity_type)):
            return []
        (vocabulary, ranking), found = index, []
        for attribute in vocabulary.attributes:
            if attribute.kind == "identifier" and not attribute.of_another:
                entities, scores = ranking.rank([record_terms(vocabulary, attribute, values)], Mode.EXACT)
                hits = self._page(entities, scores.astype(np.float64), 0, limit).hits
                found += [(attribute.name, hit) for hit in hits]
        return found

    def ranking(self, entity_type: str) -> tuple[Vocabulary, Ranking] | None:
        """For a caller that makes its own clauses. None while the index is empty."""
        index = self._index(entity_type)
        return (index.vocabulary, Ranking(index.segments(), index.vocabulary.conventions)) if index else None

    def _index(self, entity_type: str) -> InvertedIndex | None:
        with self._lock, self.database.reading() as connection:
            if not (generation := generation_of(connection, entity_type)):
                return None
            if entity_type not in self._indexes or self._indexes[entity_type].generation != generation:
                vocabulary = Vocabulary(active_models(connection, self.hub.folder, entity_type)[0])
                folder, memory = self.hub.work / "search" / entity_type, self.hub.config.operations.memory
                self._indexes[entity_type] = InvertedIndex(self.database, vocabulary, generation, folder, memory)
            return self._indexes[entity_type]

    def _named(self, entity_type: str, text: str) -> list[int]:
        """The entities that the text names as an EUID, a local id, or `SYSTEM/LOCAL_ID`."""
        text = text.replace("\0", "")
        with self.database.reading() as connection:
            named = [survivor_of(connection, row) for row in fetch(connection, ENTITIES_BY_EUID, {text, text.upper()})]
            living = [row for row in named if row.entity_type == entity_type and row.status != "retired"]
            return list(
                dict.fromkeys(row.entity_id for row in (*living, *records_named(connection, entity_type, text)))
            )

    def _page(self, entities: Ids, all_scores: NDArray[np.float64], offset: int, limit: int) -> Hits:
        total, page = len(entities), slice(offset, offset + limit)
        scores = dict(zip(entities[page].tolist(), all_scores[page].tolist(), strict=True))
        with self.database.reading() as connection:
            hits = {
                entity: Hit(euid=euid, score=round(scores[entity], 4), golden=golden, records=[])
                for entity, (euid, golden) in golden_of(connection, scores).items()
            }
            for entity, system, local_id in active_members(connection, scores):
                hits[entity].records.append(RecordId(system=system, local_id=local_id))
        following = offset + limit if offset + limit < total else None
        return Hits(total=total, hits=[hits[entity] for entity in scores if entity in hits], next_offset=following)
