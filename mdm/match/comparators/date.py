"""Dates, as eight digits, so that a mistyped one is still evidence."""

from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Ints, where_true
from mdm.match.comparators.base import Comparator, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import MISSING, Comparison, Outcome, Role, exact_levels
from mdm.match.priors import prior_levels
from mdm.match.words import Words

SAME, SWAPPED, TYPO, CLOSE, TWO_TYPOS, DIFFERENT, FITS, CLASHES = range(1, 9)
_DEFAULT_FROM, _CHANCE_OF_A_YEAR = 4, 0.015
# What each of the eight digits counts in the year, month and day, in the date with those two swapped, and in the date.
_PLACE_VALUES = np.array([
    [1000, 100, 10, 1, 0, 0, 0, 0], [0, 0, 0, 0, 10, 1, 0, 0], [0, 0, 0, 0, 0, 0, 10, 1],
    [10**7, 10**6, 10**5, 10**4, 10, 1, 1000, 100], [10**7, 10**6, 10**5, 10**4, 1000, 100, 10, 1],
], np.int32)  # fmt: skip


class DateComparator(Comparator):
    defaults = MappingProxyType({"days": 1})

    def prepare(self) -> None:
        self.part = self.values.parts["value"]
        digits = self.part.words.bytes[:, :8].astype(np.int32) - ord("0")
        self.year, self.month, self.day, self.turned, self.straight = _PLACE_VALUES @ digits.T
        months = (self.year * 12 + self.month - (1970 * 12 + 1)).astype("datetime64[M]")
        self.serial = months.astype("datetime64[D]").astype(np.int32) + self.day
        self.packed = np.ascontiguousarray(self.part.words.chunks[:, 0])
        self.partial = (self.day == 0) & (self.year >= 0)
        self._has_partial = bool(np.count_nonzero(self.partial))
        born = self.attribute.kind == "birth_date"
        self.chance = self.chances("value", self.part, Spread(4e-5 if born else 5e-4))
        if born and len(firsts := where_true((self.month == 1) & (self.day == 1))):
            self._doubt_new_years_days(firsts)
        role: Role = "other" if not born else "relative" if self.attribute.of_another else "birth_date"
        self.comparisons = (Comparison(self.name, role, prior_levels("date", self.attribute.kind), born),)

    def _doubt_new_years_days(self, codes: Ints) -> None:
        """Where the first of January stands in for an unknown birthday, it tells no more than its year."""
        table, words = self.table("value", self.part), self.part.words
        next_days = Words.of([f"{text[:4]}0102" for text in words.strings(codes)])
        is_default = table.counts_of(words.digest.take(codes)) > _DEFAULT_FROM * table.counts_of(next_days.digest)
        self.chance[codes[is_default]] = np.maximum(self.chance[codes[is_default]], _CHANCE_OF_A_YEAR)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        a, b = self.part.at(a, b)
        level = exact_levels(a, b, DIFFERENT)
        rest = where_true(level == DIFFERENT)
        x, y = a.take(rest).astype(np.intp), b.take(rest).astype(np.intp)
        left, right = self.packed.take(x), self.packed.take(y)
        places = ((left ^ right).view(np.uint8) != 0).view(np.uint64)
        wrong = np.bitwise_count(places)
        two = where_true(wrong == 2)
        level[rest.take(two)] = TWO_TYPOS
        level[rest[np.abs(self.serial.take(x) - self.serial.take(y)) <= self.number("days")]] = CLOSE
        level[rest[wrong == 1]] = TYPO
        if len(two):
            first = (places.take(two) & (places.take(two) >> np.uint64(8))) * np.uint64(255)
            left, right, byte = left.take(two), right.take(two), np.uint64(8)
            level[rest[two[(first != 0) & (((left ^ right >> byte) | (right ^ left >> byte)) & first == 0)]]] = TYPO
        level[rest[self.turned.take(x) == self.straight.take(y)]] = SWAPPED
        if self._has_partial:
            vague = where_true((self.partial.take(a) | self.partial.take(b)) & (level != MISSING))
            x, y = a.take(vague).astype(np.intp), b.take(vague).astype(np.intp)
            month_fits = (self.month[x] == self.month[y]) | (self.month[x] == 0) | (self.month[y] == 0)
            level[vague] = np.where((self.year[x] == self.year[y]) & month_fits, FITS, CLASHES)
        return [Outcome(level, np.maximum(self.chance.take(a), self.chance.take(b)))]

    def key_hints(self) -> list[KeyHint]:
        if self.attribute.kind == "birth_date":
            return [
                KeyHint("value", {"value": 0.85}, 4e-5),
                KeyHint("value:first4", {"value": 0.93}, 0.015),
                KeyHint("value:last4", {"value": 0.98, "birthday": 0.88}, 0.003, narrowing=True),
            ]
        return [KeyHint("value", {"value": 0.68}, 5e-4), KeyHint("value:first4", {"value": 0.75}, 0.1)]
