"""Match, search and look-up. None writes. Details go in the body, where proxies do not log them."""

from typing import Annotated

from fastapi import Query
from pydantic import BaseModel, Field

from mdm.api.bodies import Body, Name, Values
from mdm.api.guard import guarded_router
from mdm.api.rules import Index, Rule, Searching
from mdm.match.explanation import Explanation
from mdm.model.access import Permission
from mdm.services.live.trying import Standardized
from mdm.services.live.views import Candidate
from mdm.stewardship.search.ranking import Mode
from mdm.stewardship.search.searcher import LONGEST_TEXT, Hits

router = guarded_router("Finding")

Matching = Annotated[Index, Rule(Permission.READ, "match")]
Trying = Annotated[Index, Rule(Permission.READ, audited_as=None)]
"""The answer is made of what was sent, and of no entity."""
Layout = Annotated[
    str | None, Query(max_length=1000, description="Whose layout the body has. Default: the entity type's fields.")
]
Text = Annotated[str, Field(max_length=LONGEST_TEXT, coerce_numbers_to_str=True)]
Offset = Annotated[int, Field(ge=0, le=100_000, description="How many to pass over.")]
PageSize = Annotated[int, Field(ge=1, le=200, description="The most to answer with.")]
Words = Annotated[Text, Field(description="Details in any order, an EUID or a local id.")]
Strictness = Annotated[Mode, Field(description="How closely the details must agree.")]


class Candidates(BaseModel):
    candidates: list[Candidate]


class Keys(BaseModel):
    keys: list[str] = Field(description="64-bit integers, as text, since JavaScript would round them.")


class Pair(Body):
    a: Values = Field(description="One record.")
    b: Values = Field(description="The other.")
    system_a: Name | None = Field(None, description="Whose layout `a` has. Default: the entity type's fields.")
    system_b: Name | None = Field(None, description="The same for `b`.")


class Search(Body):
    q: Words = ""
    fields: dict[str, Text] = Field({}, description="By the entity type's field names. A last * matches any ending.")
    mode: Strictness = Mode.WEIGHTED
    system: Name | None = Field(None, description="Whose conventions, such as the order of a date, the fields follow.")
    offset: Offset = 0
    limit: PageSize = 20


class Lookup(Body):
    value: Text = Field(description="The whole identifier.")
    identifier: Name | None = Field(None, description="Its field or issuer. Default: any.")
    offset: Offset = 0
    limit: PageSize = 20


@router.post("/match")
def match(index: Matching, values: Values, system: Layout = None, limit: PageSize = 10) -> Candidates:
    """The entities that a record may belong to, best first, as adding it would score them."""
    return Candidates(candidates=index.match(values, system, limit))


@router.post("/keys")
def get_keys(index: Trying, values: Values, system: Layout = None) -> Keys:
    """A record's keys. Two records are compared only if they share one."""
    return Keys(keys=[str(key) for key in index.keys(values, system)])


@router.post("/standardize")
def standardize_record(index: Trying, values: Values, system: Layout = None) -> Standardized:
    """A record as a write would map, cleanse and standardize it, and why it would be refused. Writes nothing."""
    return index.standardize(values, system)


@router.post("/score")
def score_records(index: Trying, body: Pair) -> Explanation:
    """The score of two records, step by step. Neither need be in the index."""
    return index.score(body.a, body.b, body.system_a, body.system_b)


@router.post("/search")
def search(index: Searching, body: Search) -> Hits:
    """The entities that fit some partial details."""
    return index.search(body.q, body.fields, mode=body.mode, system=body.system, offset=body.offset, limit=body.limit)


@router.get("/search")
def search_text(
    index: Searching, q: Words, mode: Strictness = Mode.WEIGHTED, offset: Offset = 0, limit: PageSize = 20
) -> Hits:
    """A search for the text of one search box."""
    return index.search(q, mode=mode, offset=offset, limit=limit)


@router.post("/lookup")
def look_up(index: Searching, body: Lookup) -> Hits:
    """The entities that hold an identifier, however it is spelt."""
    return index.lookup(body.value, body.identifier, offset=body.offset, limit=body.limit)
