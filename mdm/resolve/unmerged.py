"""A resolution without the merges that would make two existing entities one. Those pairs go to review instead."""

import numpy as np

from mdm.match.arrays import Ints, distinct, pack, where_true
from mdm.match.links import Links
from mdm.resolve.components import components
from mdm.resolve.resolver import Resolution


def without_merges(found: Resolution, before: Ints, homes: Ints) -> Resolution:
    """`before` are the labels that the resolver started from. `homes` numbers each record's entity, or is 0.

    The merges are made again in their order, the strongest of each round first. The duplicates whose entities come out
    otherwise have no weight, and must be scored again.
    """
    home = np.zeros(len(homes), np.int64)
    np.maximum.at(home, before, homes)
    held = distinct(pack(found.label, home)[home > 0]) >> 32
    crowded = np.zeros(len(homes), bool)
    crowded[held[1:][held[1:] == held[:-1]]] = True
    if not crowded.any():
        return found
    crowded, merges = crowded.take(found.label), found.merges
    a, b = before.take(merges.left), before.take(merges.right)
    kept, parent = np.ones(len(a), bool), dict[int, int]()

    def root(cluster: int) -> int:
        while cluster in parent:
            cluster = parent[cluster]
        return cluster

    for merge in where_true(crowded.take(a)).tolist():
        x, y = sorted((root(a[merge]), root(b[merge])))
        if home[x] and home[y] and home[x] != home[y]:
            kept[merge] = False
        else:
            parent[y], home[x] = x, max(home[x], home[y])
    label = components(len(homes), a[kept], b[kept])[0].take(before)
    duplicates = Links.joined([found.duplicates, merges.take(where_true(~kept))])
    duplicates.weight[crowded.take(duplicates.left) | crowded.take(duplicates.right)] = np.nan
    return found._replace(label=label, merges=merges.take(where_true(kept)), duplicates=duplicates)
