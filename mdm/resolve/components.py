"""Connected components, with the edges that joined them."""

from collections.abc import Iterable

import numpy as np

from mdm.match.arrays import Ints, distinct, pack, where_true

_UNHOOKED = np.iinfo(np.int64).max
_NODES_AT_ONCE = 1_000_000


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


def roots_of(nodes: int, edges: Iterable[tuple[Ints, Ints]]) -> Ints:
    """Each node's lowest connected node, from edges that come in batches. A batch costs only its own length."""
    parent = np.arange(nodes, dtype=np.int32)
    for left, right in edges:
        ends = np.concatenate((left, right), dtype=np.intp)
        parent[ends] = roots = _climbed(parent, parent.take(ends))
        if len(met := distinct(roots)):
            parent[met] = np.arange(len(met))  # For now, each one's place.
            places = parent.take(roots)
            parent[met] = met.take(components(len(met), places[: len(left)], places[len(left) :])[0])
    for start in range(0, nodes, _NODES_AT_ONCE):
        _climbed(parent, parent[start : start + _NODES_AT_ONCE])
    return parent


def _climbed(parent: Ints, nodes: Ints) -> Ints:
    """Replaces each of the nodes with its root."""
    moving = where_true(parent.take(nodes) != nodes)
    while len(moving):
        nodes[moving] = higher = parent.take(nodes.take(moving))
        moving = moving[parent.take(higher) != higher]
    return nodes
