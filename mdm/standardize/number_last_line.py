"""The rules for address lines where the house number follows the street, as in most of the world."""

from mdm.standardize.address_line import IDENTIFIERS, AddressLine
from mdm.standardize.grammar import phrase_at, phrase_until


class NumberLastLine(AddressLine):
    """Goes by numbers and commas, so it needs no words of the language. It accepts a number that comes first too."""

    def read(self) -> list[str | None]:
        self._take_boxes()
        self._take_care_of()
        end = self._take_country(self._last_word(len(self.shape)))
        after_postcode = self._find_postcode(end)
        self._take_grouped_box()
        self._take_region(self._last_open(end))
        if after_postcode and (
            self.locale.settings["postcode_position"] == "before_city" or self.roles[0] == "postcode"
        ):
            self._take_city_from(after_postcode)
        self._drop_number_signs()
        self._take_units()
        self._take_street_and_city()
        self._give(range(len(self.shape)), "extra")
        return self.roles

    def _last_open(self, end: int) -> int:
        while end and not self.open[end - 1]:
            end -= 1
        return end

    def _take_country(self, end: int) -> int:
        """In "Bern BE" and "Cagliari CA", the code is no country's."""
        countries = self.locale["countries"]
        start = end - phrase_until(self.shape, end, countries)
        if start == end or not any(self._has(place, "number", "mixed") for place in range(start)):
            return end
        name = phrase_at(self.shape, start, end)
        is_home = countries[name] == self.locale.code
        if len(name) == 2 and not is_home and (name in self.locale["regions"] or not self._has(start - 1, "comma")):
            return end
        closes_place = self._has(start - 1, "word", "comma", "postcode", "postcode_end") and not self._has(
            start - 1, "particle", "type"
        )
        self._give(range(start, end) if closes_place else (), "country")
        return self._last_word(start) if closes_place else end

    def _find_postcode(self, end: int) -> int:
        """Returns the place after it, or 0."""
        for place in range(end - 1, -1, -1):
            halved = self._has(place, "postcode_end") and self._has(place - 1, "postcode_start")
            for start in (place - 1, place) if halved else (place,):
                if all(self.open[start : place + 1]) and self._is_postcode(start, place, end):
                    self._give(range(start, place + 1), "postcode")
                    self._give((other for other in range(place, end) if self._has(other, "cedex")), None)
                    return place + 1
        return 0

    def _is_postcode(self, start: int, last: int, end: int) -> bool:
        numbered = any(self._has(place, "number") for place in range(start))
        opens_piece = start == 0 or self._has(start - 1, "comma")
        before_word = (
            last + 1 < end and self._has(last + 1, "word", "letter") and not self._has(last + 1, "leading_type")
        )
        if start == last and not self._has(last, "postcode"):
            # It has lost a zero, or is another country's.
            return self._has(last, "long_number") and numbered and opens_piece and before_word
        if self._has(start - 1, "unit", "number_sign") and not self._has(start - 1, "region"):
            return False
        if start == 0:
            return last + 1 < end and not self._has(last + 1, "leading_type") and not self._ends_with_type(last + 1)
        # The only number of "Corrientes 1234" or "Corrientes, 1234" is the house's.
        pieces = sum(self._has(place, "comma") for place in range(start))
        return numbered or pieces > opens_piece or (opens_piece and before_word) or not self._has(last, "short_number")

    def _ends_with_type(self, place: int) -> bool:
        while self._has(place + 1, "word"):
            place += 1
        return self._has(place, "strong_type")

    def _take_grouped_box(self) -> None:
        """Postfach 10 20 30."""
        for place in range(1, len(self.shape)):
            if self.roles[place - 1] == "po_box" and self._has(place, "digits"):
                self._give([place], "po_box")

    def _take_region(self, end: int, after_postcode: int = 0) -> None:
        """Provinces are named after their cities, so a region is taken only where a city is left."""
        length = self._region_length(end)
        start = end - length
        if not length or not all(self.open[start:end]):
            return
        pieces = [piece for piece in self._stretches() if piece[0] < start]
        if not pieces or not self._has(max(place for place in pieces[-1] if place < start), "word"):
            return
        is_set_off = self._has(start, "region_code") or pieces[-1][-1] < start
        has_street = len(pieces) > 1 or "postcode" in self.roles[: pieces[0][0]]
        if is_set_off and has_street and not self._has(start - 1, "particle"):
            self._give(range(start, end), "region")

    def _take_city_from(self, start: int) -> None:
        following = next((piece for piece in self._stretches() if piece[0] >= start), None)
        if following and (following[0] == start or not any(self._has(place, "number") for place in following)):
            self._give(following, "city")

    def _drop_number_signs(self) -> None:
        """The first number is the house's, as in "Calle Mayor nº 5". A sign before a later one marks a unit."""
        first = next((place for place, is_open in enumerate(self.open) if is_open and self._has(place, "number")), 0)
        is_abbreviation = self._has(first - 1, "letter") and self._has(first - 2, "comma")
        if (is_abbreviation or self._has(first - 1, "number_sign")) and not self._has(first - 2, "unit"):
            self._give([first - 1], None)

    def _take_street_and_city(self) -> None:
        pieces = self._pieces()
        if not pieces:
            return
        likeness = list(map(self._street_likeness, pieces))
        index = likeness.index(max(likeness))
        placed = not {"postcode", "region", "country", "po_box"}.isdisjoint(self.roles)
        if likeness[index] < 2 and self.field == "address_2" and not placed:
            if len(pieces) == 1 and len(pieces[0]) < 3 and self._are_identifiers(pieces[0]):
                self._give(pieces[0], "unit")
            return
        ends_with_place = index < len(pieces) - 1 or (placed and not likeness[index])
        is_name = self._has(pieces[-1][0], "word", "letter") and not self._are_identifiers(pieces[-1])
        if "city" not in self.roles and ends_with_place and is_name:
            self._give(pieces.pop(), "city")
        if "city" not in self.roles and placed and index == 1 and not self._is_numbered(pieces[0]):
            self._give(pieces[0], "city")  # From the large to the small, as in Hungary.
        if index == len(pieces) or ("po_box" in self.roles and not likeness[index]):
            return
        self._take_street(pieces[index], may_hold_city="city" not in self.roles, placed=placed)
        for piece in pieces[index + 1 :]:
            if self._are_identifiers(piece) and "unit" not in self.roles:
                self._give(piece, "unit")

    def _are_identifiers(self, places: list[int]) -> bool:
        return all(self._has(place, *IDENTIFIERS) for place in places)

    def _pieces(self) -> list[list[int]]:
        """The stretches, with a number that a comma parts from its street joined to it."""
        pieces: list[list[int]] = []
        for piece in self._stretches():
            before = pieces[-1] if pieces else []
            wants_number = (
                before and not self._has(before[-1], "number", "letter") and not self._has(before[0], "number")
            )
            is_number = self._has(piece[0], "number") and (
                len(piece) < 3 or self._are_identifiers(piece) or self._has(before[0] if before else -1, "type")
            )
            lone_number = len(pieces) == 1 and self._has(before[0], "number") and self._are_identifiers(before)
            if (wants_number and is_number and not self._has(piece[0] + 1, "leading_type")) or lone_number:
                before += piece
            else:
                pieces.append(piece)
        return pieces

    def _street_likeness(self, stretch: list[int]) -> int:
        typed = any(self._has(place, "strong_type") for place in stretch) and len(stretch) > 1
        numbered = any(self._has(place, "number") for place in stretch) and not self._are_identifiers(stretch)
        return 2 * typed + numbered

    def _take_street(self, places: list[int], may_hold_city: bool, placed: bool) -> None:
        index = self._house_number_index(places)
        street, rest = places, list[int]()
        if index is not None:
            end = index + 1
            # A letter before a name, as in "12 A. Mickiewicza", is an initial.
            while (
                end < len(places) and self._extends_number(places[end]) and (index or self._has(places[end], "repeat"))
            ):
                end += 1
            self._give(places[index:end], "house_number")
            street, rest = (places[:index], places[end:]) if index else (places[end:], [])
        while rest and self._has(rest[0], *IDENTIFIERS):
            self._give([rest.pop(0)], "unit")
        self._give(
            rest, "city" if may_hold_city and self.field != "street" and not self._is_numbered(rest) else "extra"
        )
        if len(street) > 1 and self._has(street[0], "leading_type"):
            self._give(street[:1], "street_type")
        elif len(street) > 1 and self._has(street[-1], "type"):
            self._give(street[-1:], "street_type")
        self._give(street, "street_name")

    def _is_numbered(self, places: list[int]) -> bool:
        return any(self._has(place, "number") for place in places)

    def _extends_number(self, place: int) -> bool:
        is_letter = self._has(place, "letter") and self._has(place - 1, "digits")
        return is_letter or self._has(place, "repeat", "fraction")

    def _house_number_index(self, places: list[int]) -> int | None:
        """The first of the last run of numbers: a name may hold one, as Via 9 Maggio does, and a unit may follow."""
        numbers = [index for index, place in enumerate(places) if self._has(place, "number")]
        if not numbers or (len(places) == 2 and self._has(places[0], "leading_type")):
            return None
        for index in numbers:
            closes_name = self._has(places[index - 1], "strong_type") and not self._has(
                places[index - 1], "leading_type"
            )
            if index > 1 and closes_name:
                return index
        if self._has(places[0], "number") and len(places) > 1 and self._has(places[1], "leading_type"):
            return 0
        index = numbers[-1]
        while (earlier := [other for other in numbers if 0 < other < index]) and self._are_identifiers(
            places[earlier[-1] : index]
        ):
            index = earlier[-1]
        # "Avenida 9 de Julio" has no house number.
        is_date = index == 1 and self._has(places[0], "leading_type") and self._has(places[index] + 1, "word")
        return None if is_date else index
