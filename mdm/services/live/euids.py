"""Who keeps an EUID when records are regrouped. Writes, stewards' splits, plans and rollbacks all ask here."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple


class Claim(NamedTuple):
    """One record's claim to an entity's EUID, for the cluster that the record will be in."""

    entity_id: int
    cluster: int
    record_id: int
    is_active: bool = True
    is_promised: bool = False
    """A plan, a steward or the history has assigned it that EUID. Otherwise it only holds it now."""


def award_euids(claims: Iterable[Claim], mover: int | None = None) -> dict[int, list[int]]:
    """Each cluster's entities, oldest first. The first survives and the rest lead to it. A cluster with none is new.

    An EUID goes to the cluster with most promises of it, and then with most of its active records. In a tie it does not
    go with `mover`, the cluster of the record that changed, and then it goes with the oldest record.
    """
    parts: dict[tuple[int, int], tuple[int, int, bool, int]] = {}
    for entity_id, cluster, record_id, is_active, is_promised in claims:
        promises, active, stays, age = parts.get((entity_id, cluster), (0, 0, cluster != mover, -record_id))
        parts[entity_id, cluster] = promises + is_promised, active + is_active, stays, max(age, -record_id)
    winners = dict(sorted(parts, key=parts.__getitem__))
    awarded = defaultdict(list)
    for entity_id, cluster in sorted(winners.items()):
        awarded[cluster].append(entity_id)
    return awarded
