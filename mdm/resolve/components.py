"""Connected components, with the edges that joined them."""

import numpy as np

from mdm.match.arrays import Ints, pack, where_true

_UNHOOKED = np.iinfo(np.int64).max


def components(nodes: int, a: Ints, b: Ints) -> tuple[Ints, Ints]:
    """Each node's lowest connected node, and the edges of a spanning forest."""
    root = np.arange(nodes, dtype=np.int32)
    edge = where_true(a != b)
    a, b = a.take(edge), b.take(edge)
    forest = [edge[:0]]
    while len(edge):
        # Every root hooks onto the lowest root beside it, which makes no cycle.
        hook = np.full(nodes, _UNHOOKED)
        np.minimum.at(hook, np.maximum(a, b), pack(np.minimum(a, b), edge))
        hooked = where_true(hook != _UNHOOKED)
        root[hooked] = hook.take(hooked) >> 32
        forest.append(hook.take(hooked) & 0xFFFFFFFF)
        moved = where_true(root != np.arange(nodes, dtype=np.int32))
        while not np.array_equal(higher := root.take(roots := root.take(moved)), roots):
            root[moved] = higher
        a, b = root.take(a), root.take(b)
        apart = where_true(a != b)
        a, b, edge = a.take(apart), b.take(apart), edge.take(apart)
    return root, np.concatenate(forest)
