"""The records that each changed record must be compared with, as they were when its turn came.

Unlike a load, this sees an identifier to be borrowed only if its other holder shares a key with the new record.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from mdm.match.links import find_links
from mdm.services.live.admission import Step
from mdm.services.live.reader import Reader
from mdm.services.live.state import Version
from mdm.services.live.workspace import Workspace

NEIGHBOURS = 24
"""In a block that is too large, a record meets this many others, as it does in bulk."""


def holders_of(reader: Reader, keys: Collection[int], spare: int = 0) -> dict[int, set[int]]:
    """Enough of each key's records to choose from, even when `spare` of them have gone."""
    holders = defaultdict(set)
    for key, record_id in reader.key_holders(reader.rules.comparing(keys), reader.rules.max_block + spare):
        holders[key].add(record_id)
    return holders


def neighbours_of(keys: Iterable[int], holders: dict[int, set[int]], max_block: int) -> list[int]:
    found: set[int] = set()
    for key in keys:
        if block := holders.get(key):
            found.update(block if len(block) < max_block else sorted(block)[-NEIGHBOURS:])
    return sorted(found)


def keys_of(version: Version | None) -> set[int]:
    return (version and version.active and version.keys) or set()


def find_candidates(space: Workspace, steps: Sequence[Step]) -> None:
    """Fills in each step's neighbours and links, with one look-up and one pool for all."""
    changing = [(step, step.record, step.after) for step in steps if step.after and step.record]
    space.rules.find_keys([each for step, *_ in changing for each in (step.before, step.after) if each and each.active])
    wanted = {key for step, _, after in changing if step.rematch for key in keys_of(after)}
    leaving = Counter(key for step, *_ in changing for key in keys_of(step.before))
    holders = holders_of(space, wanted, max(leaving.values(), default=0))
    current: dict[int, Version] = {}
    compared, max_block = set(space.rules.comparing(wanted)), space.rules.max_block
    met: dict[Step, list[tuple[int, Version | None]]] = {}
    for step, record, after in changing:
        for key in keys_of(step.before):
            holders[key].discard(record.record_id)
        keys = keys_of(after) & compared
        if step.rematch:
            met[step] = [(number, current.get(number)) for number in neighbours_of(keys, holders, max_block)]
        for key in keys:
            holders[key].add(record.record_id)
        current[record.record_id] = after
    space.numbered({number for found in met.values() for number, _ in found})
    space.recall_standard_values()

    places: dict[Version, int] = {}
    left, right, owners = [], [], {}
    for step, neighbours in met.items():
        step.neighbours = [(space.records[n], version or space.records[n].version) for n, version in neighbours]
        for record, version in step.neighbours:
            assert step.after is not None
            left.append(places.setdefault(version, len(places)))
            right.append(places.setdefault(step.after, len(places)))
            owners[left[-1], right[-1]] = step, record
    if places:
        links = find_links(space.rules.pool(list(places)).scorer, np.array(left), np.array(right))
        for a, b, weight, bar, rule in zip(*(column.tolist() for column in links), strict=True):
            step, record = owners[a, b]
            step.links[record] = weight, bar, rule
