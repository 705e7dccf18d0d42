"""Which entities meet the clauses, and how well. Each clause may be met by any of an entity's records."""

import math
import string
from collections.abc import Callable, Iterator, Sequence
from enum import StrEnum
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from mdm.standardize import Conventions
from mdm.standardize.nicknames import full_forms, listed_names
from mdm.stewardship.search.clauses import Named, Term
from mdm.stewardship.search.postings import Postings, Rows, Texts, as_texts
from mdm.stewardship.search.segment_files import Ids, Segment
from mdm.stewardship.search.terms import Facet, sounds

# What a near miss is worth, beside the text itself.
_NICKNAME, _TYPING_ERROR, _PIECE, _SOUNDS = 0.8, 0.7, 0.55, (0.6, 0.4)
_LEAST_OF_BEST = 0.55
_MISTYPED = ("birth_date", "date", "phone")


class Mode(StrEnum):
    EXACT = "exact"
    """Every detail agrees, in its standard form."""
    PHONETIC = "phonetic"
    """Every detail agrees, and words may only sound alike."""
    WEIGHTED = "weighted"
    """Rare details count most, near misses count in part, and a detail may be wrong."""


class Ranking:
    def __init__(self, segments: Sequence[Segment], conventions: Conventions) -> None:
        self._segments, self._conventions = segments, conventions

    def holders(self, term: Term | Named) -> Ids:
        if isinstance(term, Named):
            return np.array(term.entities, np.int64)
        texts = as_texts([term.text])
        return self._entities(term, Postings.starting, texts[0]) if term.is_start else self._listed(term, texts)

    def between(self, facet: Facet, first: str, end: str) -> Ids:
        return self._entities(Term(facet, first), Postings.between, first.encode(), end.encode())

    def everyone(self) -> list[Ids]:
        return [entities[entities > 0] for entities in (segment.entities_at(slice(None)) for segment in self._segments)]

    def rank(self, clauses: Sequence[Sequence[Term | Named]], mode: Mode) -> tuple[Ids, NDArray[np.float32]]:
        """Entities in order of id, and their scores. A score of 1 meets every clause exactly."""
        named = (max(term.entities) for clause in clauses for term in clause if isinstance(term, Named))
        size = max([0, *named, *(segment.last_entity for segment in self._segments)]) + 1
        records = sum(len(segment.records) for segment in self._segments)
        total, met, possible = np.zeros(size, np.float32), np.zeros(size, np.uint8), 0.0
        for clause in clauses:
            exact = [(term.fit, self.holders(term)) for term in clause]
            near = [(term.fit * worth, found) for term in clause for worth, found in self._near(term, mode)]
            best = max((worth for worth, found in exact if found.size), default=1.0)
            holders = sum(found.size for _, found in exact) or sum(found.size for _, found in near)
            weight = math.log2(2 + records / max(holders, 1))
            closeness = np.zeros(size, np.float32)
            for worth, found in sorted(exact + near, key=lambda pair: pair[0]):
                closeness[found] = worth / best
            total += weight * closeness
            met += closeness > 0
            possible += weight
        wanted = total >= _LEAST_OF_BEST * total.max() if mode == Mode.WEIGHTED else met == len(clauses)
        entities = np.flatnonzero(wanted & (met > 0))
        return entities, total[entities] / np.float32(possible or 1)

    def _near(self, term: Term | Named, mode: Mode) -> Iterator[tuple[float, Ids]]:
        if mode == Mode.EXACT or isinstance(term, Named) or term.is_start:
            return
        facet, text = term.facet, term.text
        if facet.in_words and len(text) > 1:
            for which, code in enumerate(sounds(text, self._conventions)):
                if code:
                    yield _SOUNDS[which], self._entities(term, Postings.sounding, which, code.encode())
        if mode != Mode.WEIGHTED:
            return
        if facet.label in ("given", "middle"):
            yield _NICKNAME, self._listed(term, _namesakes(text))
        if 4 <= len(text) <= 30 and (facet.in_words or facet.attribute.kind in _MISTYPED):
            yield _TYPING_ERROR, self._listed(term, _one_edit_away(text))
        if facet.in_words and (len(text) >= 3 or facet.label == "given"):
            yield _PIECE, self._entities(term, Postings.starting, text.encode())
        if facet.attribute.kind == "phone" and len(text) == 7:
            yield _NICKNAME, self._entities(term, Postings.ending, text.encode())

    def _listed(self, term: Term, texts: Texts) -> Ids:
        return self._entities(term, Postings.listed, texts)

    def _entities(self, term: Term, find: Callable[..., Rows], *arguments: object) -> Ids:
        name = term.facet.name
        found = [
            segment.entities_at(find(segment.facets[name], *arguments))
            for segment in self._segments
            if name in segment.facets
        ]
        entities = np.concatenate([np.empty(0, np.int64), *found])
        return entities[entities > 0]


@lru_cache(maxsize=1024)
def _namesakes(given: str) -> Texts:
    """Its formal names and its nicknames."""
    return as_texts([*full_forms(given), *(name for name in listed_names() if given in full_forms(name))])


@lru_cache(maxsize=32)
def _one_edit_away(text: str) -> Texts:
    letters = string.digits if text.isdigit() else string.ascii_lowercase
    cuts = [(text[:place], text[place:]) for place in range(len(text) + 1)]
    edits = {head + tail[1:] for head, tail in cuts}
    edits |= {head + tail[1] + tail[0] + tail[2:] for head, tail in cuts[:-2]}
    edits |= {head + letter + tail[skip:] for head, tail in cuts for letter in letters for skip in (0, 1)}
    return as_texts(sorted(edits))
