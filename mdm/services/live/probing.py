"""Matching without writing."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from pydantic_core import to_json

from mdm.match.bars import FORBIDDING
from mdm.match.explanation import Explanation
from mdm.services.live.candidates import holders_of, neighbours_of
from mdm.services.live.reader import Reader
from mdm.services.live.rules import Rules
from mdm.services.live.state import Version
from mdm.services.live.views import Candidate
from mdm.store.live_queries import MEMBERS_BESIDE

_WORTH_SHOWING = 6
"""Bits below the duplicate threshold."""


def as_version(rules: Rules, values: Mapping[str, Any], system: str | None) -> Version:
    """Values that a load would reject are matched all the same: a caller may know only some of them."""
    record = rules.read(values, system).record
    return Version(system or "", "", "active", None, datetime.now(UTC), None, 0, to_json(rules.values(record)).decode())


@dataclass(slots=True)
class _Probe:
    """One sought record. The numbers are places in the pool."""

    place: int
    entities: dict[str, list[int]] = field(default_factory=dict)
    near: list[int] = field(default_factory=list)
    """The records that share a key with it."""
    found: dict[str, Explanation] = field(default_factory=dict)
    possible: set[str] = field(default_factory=set)
    joins: set[str] = field(default_factory=set)


def probe(reader: Reader, sought: Sequence[Version], limit: int) -> list[list[Candidate]]:
    """Each record's candidates, best first. They share the queries and one pool, but do not bear on each other."""
    rules, settings = reader.rules, reader.rules.settings
    probes, versions, scopes = _gather(reader, sought)
    asked = [(probe, euid) for probe in probes for euid in probe.entities]
    if not asked:
        return [[] for _ in probes]
    pool = rules.pool(versions, scopes)
    least = settings.duplicate_threshold.bits - _WORTH_SHOWING
    sides = [([probe.place], probe.entities[euid]) for probe, euid in asked]
    for number, found in pool.explain_hopeful(sides, least).items():
        probe, euid = asked[number]
        probe.found[euid] = found
        if found.weight < settings.duplicate_threshold.bits or found.bar in FORBIDDING:
            continue
        if not rules.share_a_seat([versions[probe.place]], [versions[place] for place in probe.entities[euid]]):
            probe.possible.add(euid)
            if found.weight >= settings.match_threshold.bits and not found.bar:
                probe.joins.add(euid)
    # Only the resolver knows whether several entities that a record joins can all be one.
    if torn := [probe for probe in probes if len(probe.joins) > 1]:
        labels = {place: places[0] for probe in torn for places in probe.entities.values() for place in places}
        pairs = [(place, probe.place) for probe in torn for place in probe.near]
        places = range(len(versions))
        homes = None if rules.stewardship.auto_merge else [labels.get(place, -1) + 1 for place in places]
        label = pool.resolve([labels.get(place, place) for place in places], pairs, homes=homes).label
        for probe in torn:
            probe.joins = {euid for euid, places in probe.entities.items() if label[places[0]] == label[probe.place]}
    return [_candidates(probe, least, limit) for probe in probes]


def _gather(reader: Reader, sought: Sequence[Version]) -> tuple[list[_Probe], list[Version], list[int]]:
    """The pool's records and scopes: each sought one, then the whole entities of those that share a key with it."""
    reader.rules.find_keys(sought)
    holders = holders_of(reader, {key for probe in sought for key in probe.keys or ()})
    nears = [neighbours_of(probe.keys or (), holders, reader.rules.max_block) for probe in sought]
    stored: dict[int, tuple[str, Version]] = {}
    members: dict[str, list[int]] = defaultdict(list)
    for record_id, euid, *state in reader.fetch(MEMBERS_BESIDE, {number for near in nears for number in near}):
        stored[record_id] = euid, Version(*state)
        members[euid].append(record_id)
    reader.rules.standard_file.fill({record_id: version for record_id, (_, version) in stored.items()})
    probes, versions, scopes = list[_Probe](), list[Version](), list[int]()
    for number, (version, near) in enumerate(zip(sought, nears, strict=True)):
        probes.append(probe := _Probe(len(versions)))
        versions.append(version)
        euids, is_near = {stored[record_id][0] for record_id in near if record_id in stored}, set(near)
        for record_id in sorted(record_id for euid in euids for record_id in members[euid]):
            probe.entities.setdefault(stored[record_id][0], []).append(len(versions))
            probe.near += [len(versions)] * (record_id in is_near)
            versions.append(stored[record_id][1])
        scopes += [number] * (len(versions) - len(scopes))
    return probes, versions, scopes


def _candidates(probe: _Probe, least: float, limit: int) -> list[Candidate]:
    return [
        Candidate(
            euid=euid,
            probability=found.probability,
            weight=found.weight,
            verdict="match" if euid in probe.joins else "review" if euid in probe.possible else "no_match",
            explanation=found,
        )
        for euid, found in sorted(probe.found.items(), key=lambda item: (-item[1].weight, item[0]))[:limit]
        if found.weight >= least
    ]
