"""Matching without writing."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic_core import to_json

from mdm.match.bars import REASONS, Bar
from mdm.services.live.candidates import holders_of, neighbours_of
from mdm.services.live.reviews import share_a_seat
from mdm.services.live.rules import Rules
from mdm.services.live.state import Version
from mdm.services.live.views import Candidate
from mdm.services.live.workspace import Reader
from mdm.store.live_queries import MEMBERS_BESIDE

_WORTH_SHOWING = 6
"""Bits below the duplicate threshold."""


def as_version(rules: Rules, values: Mapping[str, Any], system: str | None) -> Version:
    """Values that a load would reject are matched all the same: a caller may know only some of them."""
    record = rules.read(values, system).record
    return Version(system or "", "", "active", None, datetime.now(UTC), None, 0, to_json(rules.values(record)).decode())


def probe(reader: Reader, sought: Version, limit: int) -> list[Candidate]:
    rules = reader.rules
    rules.find_keys([sought])
    near = neighbours_of(sought.keys or (), holders_of(reader, sought.keys or ()), rules.max_block)
    versions, places = [sought], dict[str, list[int]]()
    records: dict[int, int] = {}
    for record_id, euid, *state in reader.fetch(MEMBERS_BESIDE, near):
        records[record_id] = len(versions)
        places.setdefault(euid, []).append(len(versions))
        versions.append(Version(*state))
    if not places:
        return []
    pool, settings = rules.pool(versions, [0] * len(versions)), rules.settings
    found = dict(zip(places, pool.explain([([0], own) for own in places.values()]), strict=True))
    possible = {
        euid
        for euid, own in found.items()
        if own.weight >= settings.duplicate_threshold.bits and own.bar != REASONS[Bar.FORBID_RULE]
        if not share_a_seat(rules, [sought], [versions[place] for place in places[euid]])
    }
    joins = {e for e in possible if found[e].weight >= settings.match_threshold.bits and not found[e].bar}
    if len(joins) > 1:  # Only the resolver knows whether they can all be one.
        labels = {place: own[0] for own in places.values() for place in own}
        pairs = [(records[number], 0) for number in near if number in records]
        label = pool.resolve([labels.get(place, 0) for place in range(len(versions))], pairs).label
        joins = {euid for euid, own in places.items() if label[own[0]] == label[0]}
    candidates = []
    for euid, own in sorted(found.items(), key=lambda item: (-item[1].weight, item[0]))[:limit]:
        if own.weight >= settings.duplicate_threshold.bits - _WORTH_SHOWING:
            verdict: Literal["match", "review", "no_match"]
            verdict = "match" if euid in joins else "review" if euid in possible else "no_match"
            candidates.append(
                Candidate(euid=euid, probability=own.probability, weight=own.weight, verdict=verdict, explanation=own)
            )
    return candidates
