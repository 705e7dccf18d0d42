"""An entity between its neighbours: those that link to it on the left, and those that it links to on the right."""

from collections.abc import Sequence
from dataclasses import dataclass

from mdm.stewardship.relationships.views import Relationship

_WIDTH, _HEIGHT, _GAP, _ROW = 196, 44, 128, 54
_MOST_A_SIDE = 7


@dataclass(frozen=True)
class Neighbour:
    x: float
    y: float
    path: str
    """From where the link starts to where it leads."""
    label_x: float
    link: Relationship | None
    """None stands for all that do not fit."""


class NeighbourPicture:
    node_width, node_height = _WIDTH, _HEIGHT

    def __init__(self, links: Sequence[Relationship], more_incoming: bool) -> None:
        left = _fitting([link for link in links if link.direction == "incoming"], more_incoming)
        right = _fitting([link for link in links if link.direction == "outgoing"], False)
        self.height = _ROW * max(len(left), len(right), 1) - _ROW + _HEIGHT + 8
        self.x, self.y = 4 + (_WIDTH + _GAP) * bool(left), (self.height - _HEIGHT) / 2
        self.width = self.x + _WIDTH + (_WIDTH + _GAP) * bool(right) + 4
        self.neighbours = [
            self._placed(link, self.y + _ROW * (number - (len(side) - 1) / 2), side is right)
            for side in (left, right)
            for number, link in enumerate(side)
        ]

    def _placed(self, link: Relationship | None, y: float, is_right: bool) -> Neighbour:
        here, there = self.y + _HEIGHT / 2, y + _HEIGHT / 2
        if is_right:
            edge = self.x + _WIDTH
            path = f"M{edge} {here}C{edge + 24} {here} {edge + 4} {there} {edge + 28} {there}H{edge + _GAP - 2}"
            return Neighbour(edge + _GAP, y, path, edge + _GAP - 54, link)
        edge = self.x
        path = (
            f"M{edge - _GAP} {there}H{edge - 40}C{edge - 16} {there} {edge - 36} {here} {edge - 12} {here}H{edge - 2}"
        )
        return Neighbour(edge - _GAP - _WIDTH, y, path, edge - _GAP + 46, link)


def _fitting(links: list[Relationship], has_more: bool) -> list[Relationship | None]:
    """Each relation gets a place before any gets a second."""
    turns = {
        id(link): [other.relation for other in links[:n]].count(link.relation) for n, link in enumerate(links[:200])
    }
    if len(links) <= _MOST_A_SIDE and not has_more:
        return [*sorted(links, key=lambda link: link.relation)]
    chosen = sorted(links[:200], key=lambda link: turns[id(link)])[: _MOST_A_SIDE - 1]
    return [*sorted(chosen, key=lambda link: link.relation), None]
