"""An entity's records as a tree that grows rightwards, joined by the links that hold them together."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count, pairwise

from mdm.services.live.commands import RecordId
from mdm.services.live.views import AssumedMatch, Judgement
from mdm.web.wording import chance

_WIDTH, _HEIGHT, _COLUMN, _ROW = 136, 44, 224, 56


@dataclass(frozen=True)
class Node:
    record: RecordId
    x: float
    y: float


@dataclass(frozen=True)
class Edge:
    path: str
    label: str
    tone: str
    x: float
    y: float
    """Where the label goes."""


class LinkPicture:
    node_width, node_height = _WIDTH, _HEIGHT

    def __init__(
        self, records: Sequence[RecordId], matches: Sequence[AssumedMatch], judgements: Sequence[Judgement]
    ) -> None:
        self._links: dict[RecordId, dict[RecordId, tuple[str, str]]] = defaultdict(dict)
        present = set(records)
        for match in matches:
            if {match.record, match.partner} <= present:
                tone = "good" if (match.probability or 1) >= 0.95 else "warn"
                self._link(match.record, match.partner, "rule" if match.rule else chance(match.probability), tone)
        for judgement in judgements:
            sides = [drawn for side in judgement.sides if (drawn := [record for record in side if record in present])]
            for a, b in pairwise(sides if judgement.same else []):
                self._link(a[0], b[0], "steward", "info")
        self.nodes: list[Node] = []
        self.edges: list[Edge] = []
        self._rows = count()
        self._placed: set[RecordId] = set()
        for record in sorted(records, key=lambda record: -len(self._links[record])):
            if record not in self._placed:
                self._place(record, 0)
        self.width = max((node.x for node in self.nodes), default=0) + _WIDTH + 1
        self.height = max((node.y for node in self.nodes), default=0) + _HEIGHT + 1

    def _link(self, a: RecordId, b: RecordId, label: str, tone: str) -> None:
        self._links[a][b] = self._links[b][a] = label, tone

    def _place(self, record: RecordId, depth: int) -> Node:
        fresh = [other for other in self._links[record] if other not in self._placed]
        self._placed.update([record, *fresh])
        children = [self._place(other, depth + 1) for other in fresh]
        y = (children[0].y + children[-1].y) / 2 if children else 1 + _ROW * next(self._rows)
        self.nodes.append(node := Node(record, 1 + depth * _COLUMN, y))
        for child in children:
            x, start, end = node.x + _WIDTH, node.y + _HEIGHT / 2, child.y + _HEIGHT / 2
            path = f"M{x} {start}C{x + 20} {start} {x + 4} {end} {x + 24} {end}H{child.x}"
            self.edges.append(Edge(path, *self._links[record][child.record], child.x - 36, end))
        return node
