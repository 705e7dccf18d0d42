"""Addresses. The street is judged given the place, so that one move or one shared home counts once."""

from types import MappingProxyType

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, combine, combine_present, where_true
from mdm.match.comparators.base import Comparator, Entries, KeyHint
from mdm.match.frequencies import Spread
from mdm.match.levels import MISSING, Comparison, Levels, Outcome, exact_levels
from mdm.match.priors import prior_levels
from mdm.match.values import Part

PLACE, STREET = prior_levels("address", "place"), prior_levels("address", "street")
(SAME_POSTCODE, POSTCODE_ONLY, POSTCODE_TYPO, CITY_ONLY, CLOSE_POSTCODE, OTHER_PLACE,
 SAME_CITY, CITY_TYPO, OTHER_CITY, SAME_REGION, OTHER_REGION) = range(1, 12)  # fmt: skip

SAME, CLOSE, OTHER_UNIT, NUMBER_TYPO, SAME_STREET, SAME_NUMBER, DIFFERENT = range(1, 8)
HERE, UNKNOWN, ELSEWHERE = range(3)
_CONTEXTS = np.array([UNKNOWN, HERE, HERE, HERE, HERE, ELSEWHERE, ELSEWHERE, HERE, HERE, ELSEWHERE, UNKNOWN, ELSEWHERE])
_STREET_OFFSET = (_CONTEXTS * DIFFERENT).astype(np.uint8)


class AddressComparator(Comparator):
    defaults = MappingProxyType({"similar": 0.88})
    of_businesses = False

    def arrange(self) -> None:
        self.parts = self.values.parts

    def prepare(self) -> None:
        parts = self.parts
        self.postcode_chance = self.chances("postcode", parts["postcode"], Spread(0.001))
        self.city_chance = self.chances("city", parts["city"], Spread(0.005))
        self.region_chance = self.chances("region", parts["region"], Spread(0.2))
        line = self._line()
        postcode = parts["postcode"].digests
        place = np.where(postcode == 0, parts["city"].digests, postcode)
        self.line_chance = self.row_chances("line", line, Spread(1e-5, personal=True))
        self.home_chance = self.row_chances("home", combine_present(line, place), Spread(1e-6, personal=True))
        self.has_line = (line != 0) | (parts["extra"].codes != 0) | (parts["house_number"].codes != 0)
        self._has_second_lines = bool(np.count_nonzero(parts["extra"].codes))
        self.comparisons = (
            Comparison(f"{self.name}.place", "place", PLACE, key_part=f"{self.name}.postcode"),
            Comparison(f"{self.name}.street", "street", STREET, key_part=f"{self.name}.line"),
        )

    def _line(self) -> Digests:
        street = self.parts["street_name"].digests
        line = combine(street, self.parts["house_number"].digests)
        return np.where(street == 0, self.parts["po_box"].digests, line)

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        place = self._place(a, b)
        level = np.zeros(len(a), np.uint8)
        lined = where_true(self.has_line.take(a) & self.has_line.take(b))
        level[lined] = self._street(a.take(lined), b.take(lined))
        if self.of_businesses:
            # An agent takes in the post of thousands of firms, however few of them the data holds.
            agent_a, agent_b = self.parts["care_of"].at(a, b)
            level[(agent_a != 0) & (agent_b != 0) & (level <= OTHER_UNIT)] = MISSING
        chance = np.ones(len(a), np.float32)
        if len(alike := where_true((level != MISSING) & (level <= OTHER_UNIT))):
            x, y = a.take(alike), b.take(alike)
            here = np.maximum(self.home_chance.take(x), self.home_chance.take(y)) / place.chance.take(alike)
            anywhere = np.maximum(self.line_chance.take(x), self.line_chance.take(y))
            chance[alike] = np.where(_CONTEXTS.take(place.level.take(alike)) == HERE, np.minimum(here, 1), anywhere)
        level += _STREET_OFFSET.take(place.level) * (level != MISSING)
        return [place, Outcome(level, chance)]

    def _place(self, a: Ints, b: Ints) -> Outcome:
        postcodes, cities = self.parts["postcode"], self.parts["city"]
        (code_a, code_b), (city_a, city_b) = postcodes.at(a, b), cities.at(a, b)
        city, code = self._names(cities, city_a, city_b), exact_levels(code_a, code_b, 3)
        if len(differing := where_true(code == 3)):
            code[differing[self._close_postcodes(code_a.take(differing), code_b.take(differing))]] = 2
        level = _PLACE_BY_POSTCODE_AND_CITY.take(code * np.uint8(4) + city)

        chance = np.maximum(self.postcode_chance.take(code_a), self.postcode_chance.take(code_b))
        if len(by_city := where_true((code != 1) & ((city == 1) | (city == 2)))):
            chance[by_city] = np.maximum(self.city_chance[city_a.take(by_city)], self.city_chance[city_b.take(by_city)])
        unplaced = where_true(level == MISSING)
        if not len(unplaced):
            return Outcome(level, chance)
        region_a, region_b = self.parts["region"].at(a.take(unplaced), b.take(unplaced))
        level[unplaced] = np.array([MISSING, SAME_REGION, OTHER_REGION]).take(exact_levels(region_a, region_b, 2))
        chance[unplaced] = self.region_chance.take(region_a)
        return Outcome(level, chance)

    def _close_postcodes(self, a: Ints, b: Ints) -> Bools:
        """One character wrong, two swapped, or of a long code only the last two different."""
        words = self.parts["postcode"].words
        packed = np.ascontiguousarray(words.chunks[:, 0])
        differing = (packed.take(a) ^ packed.take(b)).view(np.uint8).reshape(-1, 8) != 0
        places = differing.view(np.uint64).ravel()
        count = np.bitwise_count(places)
        close: Bools = count <= 1
        two = where_true((count == 2) & (places & (places >> np.uint64(8)) != 0))
        if not len(two):
            return close
        x, y = a.take(two), b.take(two)
        length = words.length.take(x)
        tail = (length >= 6) & (places.take(two) >> (8 * (length - 1)).astype(np.uint64) != 0)
        close[two] = (words.letters.take(x) == words.letters.take(y)) | (tail & (length == words.length.take(y)))
        return close

    def _alike(self, part: Part, a: Ints, b: Ints) -> Bools:
        """Whether differing names are one name mistyped, or cut short."""
        words, alike = part.words, np.zeros(len(a), bool)
        left, right = words.bigrams.take(a), words.bigrams.take(b)
        fewer = np.minimum(np.bitwise_count(left), np.bitwise_count(right))
        shared = np.bitwise_count(left & right)
        close = where_true((shared + 3 >= fewer) | (shared * 3 >= fewer * 2))
        if not len(close):
            return alike
        close = close[words.may_resemble(a.take(close), b.take(close))]
        if not len(close):
            return alike
        # 63rd and 64th Street are not one street misspelt.
        close = close[words.digits.take(a.take(close)) == words.digits.take(b.take(close))]
        x, y = a.take(close), b.take(close)
        found = words.are_similar(x, y, self.number("similar"))
        if len(rest := where_true(~found & (np.minimum(words.length.take(x), words.length.take(y)) >= 4))):
            x, y = x.take(rest), y.take(rest)
            found[rest] = words.one_starts_other(x, y) | (words.edits(x, y, 1) == 1)
        alike[close] = found
        return alike

    def _names(self, part: Part, a: Ints, b: Ints) -> Levels:
        """Missing, 1 for the same name, 2 for a like one and 3 for another."""
        level = exact_levels(a, b, 3)
        if len(differing := where_true(level == 3)):
            level[differing[self._alike(part, a.take(differing), b.take(differing))]] = 2
        return level

    def _street(self, a: Ints, b: Ints) -> Levels:
        parts = self.parts
        street_a, street_b = parts["street_name"].at(a, b)
        street = self._names(parts["street_name"], street_a, street_b)
        if self._has_second_lines:
            self._try_second_lines(street, street_a, street_b, *parts["extra"].at(a, b))
        number_a, number_b = parts["house_number"].at(a, b)
        number = exact_levels(number_a, number_b, 3)
        if len(doubtful := where_true((number == 3) & (street != 3))):
            words, x, y = parts["house_number"].words, number_a.take(doubtful), number_b.take(doubtful)
            in_range = words.one_starts_other(x, y) & (np.abs(words.length.take(x) - words.length.take(y)) > 2)
            number[doubtful[(words.edits(x, y, 1) == 1) | in_range]] = 2
        level = _STREET_BY_NAME_AND_NUMBER.take(street * np.uint8(4) + number)

        if len(alike := where_true((level == SAME) | (level == CLOSE))):
            x, y = a.take(alike), b.take(alike)
            for part, lower in ((parts["direction"], NUMBER_TYPO), (parts["unit"], OTHER_UNIT)):
                if len(part.words) > 1:
                    level[alike[exact_levels(*part.at(x, y), 2) == 2]] = lower
        if len(parts["po_box"].words) > 1:
            box = exact_levels(*parts["po_box"].at(a, b), DIFFERENT)
            level = np.where((box == SAME) | (level == MISSING), box, level)
        return level

    def _try_second_lines(self, street: Levels, street_a: Ints, street_b: Ints, extra_a: Ints, extra_b: Ints) -> None:
        """Lines get swapped or lost, so a building's name may stand in for the street's."""
        rest = where_true(((street == 3) | (street == MISSING)) & ((extra_a != 0) | (extra_b != 0)))
        for left, right in ((street_a, extra_b), (extra_a, street_b), (extra_a, extra_b)) if len(rest) else ():
            found = self._names(self.parts["street_name"], left.take(rest), right.take(rest))
            street[rest[(found == 1) | (found == 2)]] = 2

    def key_hints(self) -> list[KeyHint]:
        return [
            KeyHint("line", {"place": 0.62}, 2e-6),
            KeyHint("postcode", {"place": 0.72}, 2e-3),
            KeyHint("city", {"place": 0.7}, 0.02),
            KeyHint("house_number", {"place": 0.74}, 5e-3),
        ]

    def derived_parts(self) -> list[str]:
        return ["line"]

    def derived(self, part: str) -> Entries:
        return Entries(self.values.record, self._line())


# Rows and columns: missing, same, mistyped, different.
_PLACE_BY_POSTCODE_AND_CITY = np.array([
    MISSING, SAME_CITY, CITY_TYPO, OTHER_CITY,
    SAME_POSTCODE, SAME_POSTCODE, SAME_POSTCODE, POSTCODE_ONLY,
    CLOSE_POSTCODE, POSTCODE_TYPO, POSTCODE_TYPO, CLOSE_POSTCODE,
    OTHER_PLACE, CITY_ONLY, CITY_ONLY, OTHER_PLACE,
], np.uint8)  # fmt: skip
_STREET_BY_NAME_AND_NUMBER = np.array([
    MISSING, SAME_NUMBER, MISSING, DIFFERENT,
    CLOSE, SAME, NUMBER_TYPO, SAME_STREET,
    SAME_STREET, CLOSE, NUMBER_TYPO, SAME_STREET,
    DIFFERENT, SAME_NUMBER, DIFFERENT, DIFFERENT,
], np.uint8)  # fmt: skip
