"""Names that are not one person's: a newborn's temporary name, and two people in one field."""

import re

import numpy as np

from mdm.match.arrays import Ints
from mdm.match.levels import Levels
from mdm.match.names.vocabulary import OTHER_NEWBORN, SAME, TEMPORARY, TWO_PEOPLE
from mdm.match.values import Values

_ORDER = re.compile(
    r"(?:^| |baby|boy|girl|twin|triplet|male|infant|newborn|b[bg]|(?=[0-9]))"
    r"([a-d1-4]|one|two|three|i{1,3})(?:st|nd|rd|th)?\b"
)
_ORDERS = ("a 1 one i", "b 2 two ii", "c 3 three iii", "d 4")
_NUMBERS = {spelling: number for number, spellings in enumerate(_ORDERS, 1) for spelling in spellings.split()}


def _birth_order(name: str) -> int:
    """Zero if it gives none. BabyB alone may be a boy or the second child."""
    orders = _ORDER.findall(name)
    return _NUMBERS[orders[-1]] if orders and name.split()[0] != "babyb" else 0


class StandIns:
    def __init__(self, values: Values) -> None:
        self._given, self._temporary, self._partner = (values.parts[name] for name in ("given", "temporary", "partner"))
        self.rows = (self._temporary.codes != 0) | (self._partner.codes != 0)
        names = self._temporary.words.strings()
        self._order = np.array([_birth_order(name) if name else 0 for name in names], np.uint8)
        # Baby alone is also a given name, and what some systems put for any that is missing.
        self._is_sure = np.array([name not in ("", "baby") for name in names])

    def given_levels(self, a: Ints, b: Ints, level: Levels) -> Levels:
        """The given name's level for pairs of rows, from the one that they have as ordinary names."""
        level = level.copy()
        x, y = self._temporary.at(a, b)
        level[self._is_sure.take(x) | self._is_sure.take(y) | ((x != 0) & (y != 0))] = TEMPORARY
        order_x, order_y = self._order.take(x), self._order.take(y)
        level[(order_x != order_y) & (order_x != 0) & (order_y != 0)] = OTHER_NEWBORN
        x, y = self._partner.at(a, b)
        partner_x, partner_y = self._partner.words.digest.take(x), self._partner.words.digest.take(y)
        given_x, given_y = (self._given.words.digest.take(codes) for codes in self._given.at(a, b))
        level[x != y] = TWO_PEOPLE
        level[(x != 0) & (y != 0) & (partner_x == given_y) & (partner_y == given_x)] = SAME
        return level
