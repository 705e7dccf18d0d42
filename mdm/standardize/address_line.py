"""The rules that give each token of an address line its role."""

from collections.abc import Iterable
from itertools import count, product, takewhile

from mdm.standardize.grammar import COMMA, Shape, phrase_from, phrase_until
from mdm.standardize.locale import Locale

IDENTIFIERS = frozenset({"number", "letter", "mixed"})
_DESIGNATORS = frozenset({"unit", "unit_prefix", "unit_word", "number_sign", "floor", "building"})


class AddressLine:
    """Settles a line from its end inwards: country, postcode and region, then boxes and units, then the street."""

    def __init__(self, shape: Shape, locale: Locale, field: str) -> None:
        self.shape = shape
        # Padded, so that a rule may look a few places past either end.
        self.tags = [*(form.tags for form in shape), *[frozenset[str]()] * 4]
        self.locale = locale
        self.field = field
        self.roles: list[str | None] = [None] * len(shape)
        self.open = [form != COMMA for form in shape]
        self.type_first = locale.settings["street_type_position"] == "first" or self._leads_with_type()

    def _leads_with_type(self) -> bool:
        """As "32 rue Hadley" does in Canada, and "12 Avenue Road" does not."""
        if not self.locale["leading_street_types"]:
            return False
        start = next((place for place, tags in enumerate(self.tags) if "leading_type" in tags), None)
        if start is None or (start and not self._has(start - 1, "number", "comma")):
            return False
        following = takewhile(lambda place: self._has(place, "word", "letter"), count(start + 1))
        name = [place for place in following if self._has(place, "word")]
        return bool(name) and not self._has(name[-1], "strong_type", "direction")

    def read(self) -> list[str | None]:
        self._take_boxes()
        self._take_care_of()
        end = self._take_country(self._last_word(len(self.shape)))
        self._take_region(self._take_postcode(end))
        self._take_units()
        self._take_street_and_city()
        self._take_last_house_number()
        return self.roles

    def _give(self, places: Iterable[int], role: str | None) -> None:
        for place in places:
            if self.open[place]:
                self.roles[place], self.open[place] = role, False

    def _has(self, place: int, *tags: str) -> bool:
        return not self.tags[place].isdisjoint(tags)

    def _last_word(self, end: int) -> int:
        while end and self.shape[end - 1] == COMMA:
            end -= 1
        return end

    def _take_boxes(self) -> None:
        for place in range(len(self.shape) - 1):
            if self.shape[place].word and (length := phrase_from(self.shape, place, self.locale["po_boxes"])):
                number = place + length + self._has(place + length, "number_sign")
                if self.open[place] and self._has(number, "number", "mixed"):
                    self._give(range(place, number), None)
                    self._give([number], "po_box")

    def _take_care_of(self) -> None:
        """An agent's name is no part of the address. It ends at a comma, a box, a unit or a house number."""
        for start, role in product(range(len(self.shape)), ("care_of", "attention")):
            if self.shape[start].word and (length := phrase_from(self.shape, start, self.locale[f"address_{role}"])):
                end = start + length
                while end < len(self.shape) and self.open[end] and not self._has(end, "number", *_DESIGNATORS):
                    end += 1
                # In "c/o Acme Hauptstr. 5" there is no telling where the street begins.
                ends_street = self._has(end, "number") and not self._has(end + 1, "word", "letter", "ordinal")
                self._give(range(start, start + length if ends_street else end), role)

    def _take_country(self, end: int) -> int:
        if not (length := phrase_until(self.shape, end, self.locale["countries"])):
            return end
        start = end - length
        # CA after a city is California. After a postcode or a region it is Canada.
        is_region = phrase_until(self.shape, end, self.locale["regions"]) >= length or self._has(start, "region")
        before = self._last_word(start) - 1
        closed = self._has(before, "postcode", "postcode_end", "plus_four") and before > 0
        closed = closed and (not is_region or any(self._has(place, "region") for place in range(before)))
        before_city = self.locale.settings["postcode_position"] == "before_city"
        after_city = any(
            self._has(place, "postcode") and (before_city or self._has(place - 1, "number"))
            for place in range(1, start - 1)
        )
        set_off = self._has(start - 1, "comma") or after_city or (self._has(before, "region") and before > 2)
        if (closed or (set_off and not is_region)) and not self._has(start, "type", "direction"):
            self._give(range(start, end), "country")
            return self._last_word(start)
        return end

    def _take_postcode(self, end: int) -> int:
        """Returns where the words before the postcode end."""
        before_city = self.locale.settings["postcode_position"] == "before_city"
        for place in range(end - 1, -1, -1):
            start = place - (self._has(place, "postcode_end") and self._has(place - 1, "postcode_start"))
            if not self.open[place] or (start == place and not self._has(place, "postcode")):
                continue
            after = place + 1 + self._has(place + 1, "plus_four")
            if self._has(start, "digits"):
                earlier = range(start)
                after_street = any(self._has(other, "digits", "type") or self.roles[other] for other in earlier)
                is_last = after >= end or (before_city and (after_street or start > 0 or self.field == "address_2"))
                before_region = after_street and self._has(after, "comma") and self._has(start - 1, "word")
                is_last |= (
                    before_region
                    and not self._has(start - 1, "type")
                    and 0 < self._region_length(end) == end - after - 1
                )
                names_street = any(self._has(other, "type") for other in range(after, end)) and not after_street
                is_number = self._has(start - 1, "unit", "number_sign", "route") and not self._has(start - 1, "region")
                if is_number or names_street or not (is_last or (after_street and self._has(start - 1, "comma"))):
                    continue
                if start == 0 and after >= end:
                    continue
            self._give(range(start, place + 1), "postcode")
            self._give(range(place + 1, after), "plus_four")
            if after < end:
                self._give((other for other in range(after, end) if self._has(other, "cedex", "digits")), None)
                self._take_region(end, after_postcode=after)
                self._give(range(after, end), "city" if before_city else "extra")
            return self._last_word(start)
        return end

    def _take_region(self, end: int, after_postcode: int = 0) -> None:
        if not (length := self._region_length(end)):
            return
        start = end - length
        is_floor = self._has(start, "floor") and self._has(start - 1, "ordinal")
        if is_floor or not all(self.open[start:end]) or "region" in self.roles:
            return
        commas = sum(self.shape[place] == COMMA for place in range(start))
        if after_postcode:
            found = start > after_postcode and self._has(start - 1, "comma")
        elif self._has(start - 1, "comma"):
            # New York on its own after the street is the city.
            earlier_city = not self.type_first and any(self._has(place, "strong_type") for place in range(start - 2))
            found = commas > 1 or earlier_city or self._has(start, "region_code")
        else:
            street_ended = any(
                self.roles[place] or (self._has(place, "strong_type") and not self._is_saint(place))
                for place in range(1, start - 1)
            )
            if self._has(start, "type", "direction", "unit") and not commas:
                # CT may be a court, and NE a direction.
                found = street_ended and ("postcode" in self.roles or not self._has(start - 1, "type"))
            else:
                found = bool(commas) or street_ended or (self._has(start, "region_code") and "postcode" in self.roles)
            found = found and not (self._has(start - 1, "particle") or (commas and self._names_city(start)))
        if found:
            self._give(range(start, end), "region")

    def _region_length(self, end: int) -> int:
        return phrase_until(self.shape, end, self.locale["regions"]) or int(self._has(end - 1, "region"))

    def _names_city(self, start: int) -> bool:
        """As in Port Washington or West New York."""
        return not self._has(start, "region_code") and self._has(start - 1, "direction", "city_prefix")

    def _take_units(self) -> None:
        for place in range(len(self.shape)):
            if not self.open[place] or self.tags[place].isdisjoint(_DESIGNATORS):
                continue
            value = place + 1 + self._has(place + 1, "number_sign")
            follows = value < len(self.open) and self.open[value] and self._has(value, *IDENTIFIERS)
            if self._has(place, "unit_prefix"):
                # In Scotland's "2/1 10 High Street", both numbers are the flat's.
                self._give(range(place, place + 1 + self._has(place + 2, "number")), "unit")
            elif self._has(place, "unit_word"):
                if self._has(place - 1, "strong_type", "comma") and not self._has(place + 1, "word"):
                    self._give([place], "extra")
            elif self._has(place, "floor") and self._has(place - 1, "ordinal") and self.open[place - 1]:
                self._give([place - 1, place], "extra")
            elif follows and self._has(place, "floor", "building"):
                self._give(range(place, value + 1), "extra")
            elif self._has(place, "number_sign") and (place == 0 and self._has(value + 1, "word")):
                self._give([place], None)  # "No. 12 High Street"
            elif self._has(place, "unit", "number_sign") and not self._has(place - 1, "route"):
                named = self._has(value, "word") and self.open[value] and not self._has(value, "type")
                ends = value + 1 >= len(self.shape) or not self.open[value + 1]
                if follows or (named and ends and self._has(place - 1, "type", "comma")):
                    letter = self._has(value + 1, "letter") and not self._has(value + 2, "word", "number")
                    letter = letter or (self._has(value, "letter") and self._has(value + 1, "digits") and place > 1)
                    self._give(range(place, value), None)
                    self._give(range(value, value + 1 + letter), "extra" if "unit" in self.roles else "unit")

    def _stretches(self) -> list[list[int]]:
        """The runs of words still open."""
        stretches: list[list[int]] = []
        for place, is_open in enumerate(self.open):
            if is_open and place and self.open[place - 1]:
                stretches[-1].append(place)
            elif is_open:
                stretches.append([place])
        return stretches

    def _take_street_and_city(self) -> None:
        stretches = self._stretches()
        for index, stretch in enumerate(stretches[:-1]):
            # "12, High Street"
            bare = self._has(stretch[0], "number") and all(self._has(p, *IDENTIFIERS, "repeat") for p in stretch)
            following = stretches[index + 1]
            if bare and len(stretch) < 3 and index < 2 and stretch[0] < 4 and not self._has(following[0], "number"):
                stretches[index : index + 2] = [stretch + following]
                break
        if not stretches:
            return
        likeness = [self._street_likeness(stretch) for stretch in stretches]
        index = likeness.index(max(likeness))
        placed = not {"postcode", "region", "country", "po_box"}.isdisjoint(self.roles)
        if likeness[index] < 2 and self.field == "address_2" and not placed:
            for stretch in stretches:
                bare = all(self._has(place, *IDENTIFIERS) for place in stretch) and "unit" not in self.roles
                self._give(stretch, "unit" if bare and len(stretch) < 3 else "extra")
            return
        last = stretches[-1]
        if likeness[index] == 0 and placed and "city" not in self.roles and ("po_box" in self.roles or index == 0):
            self._give(stretches.pop(), "city")
            if not stretches or "po_box" in self.roles:
                self._give(range(len(self.shape)), "extra")
                return
        for stretch in stretches[index + 1 :]:
            if all(self._has(place, *IDENTIFIERS) for place in stretch) and "unit" not in self.roles:
                self._give(stretch, "unit")
        if last is not stretches[index] and "city" not in self.roles:
            self._give(last, "city")
        self._take_street(stretches[index], may_hold_city="city" not in self.roles, placed=placed)
        self._give(range(len(self.shape)), "extra")

    def _street_likeness(self, stretch: list[int]) -> int:
        numbered = self._has(stretch[0], "number") and len(stretch) > 1
        named = stretch if self.type_first else stretch[1:]
        if any(self._has(place, "strong_type", "route") for place in named):
            return 3 + numbered
        if numbered and (self.field != "address_2" or self._has(stretch[-1], "type")):
            return 3
        return int(any(self._has(place, "type") for place in named) and self.field != "address_2" and stretch[0] == 0)

    def _take_street(self, places: list[int], may_hold_city: bool, placed: bool) -> None:
        places = self._take_house_number(self._take_landmark(places))
        if not places:
            return
        if self.type_first:
            if self._has(places[0], "type") and len(places) > 1:
                self._give(places[:1], "street_type")
            if len(places) > 1 and self._has(places[-1], "number") and self._has(places[-2], "word"):
                is_date = any(self._has(place, "number") for place in places[:-1])
                if not is_date and not self._has(places[-2], "particle", "type", "route"):
                    self._give(places[-1:], "unit" if "house_number" in self.roles else "house_number")
            self._give(places, "street_name")
            return
        end = self._street_end(places, may_hold_city, placed)
        street, rest = places[:end], places[end:]
        ends_with_direction = len(rest) == 1 or not may_hold_city or not self._has(rest[0] if rest else -1, "spelt_out")
        if rest and self._has(rest[0], "direction") and (ends_with_direction or self._has(rest[1], *IDENTIFIERS)):
            self._give([rest.pop(0)], "direction")
        while rest and self._has(rest[0], *IDENTIFIERS):
            self._give([rest.pop(0)], "unit" if "unit" not in self.roles[places[-1] + 1 :] else "extra")
        self._give(
            rest, "city" if may_hold_city and not any(self._has(p, "number", "ordinal") for p in rest) else "extra"
        )

        if len(street) > 1 and self._has(street[-1], "type"):
            self._give([street.pop()], "street_type")
        if len(street) > 1 and self._has(street[0], "direction"):
            self._give([street.pop(0)], "direction")
            if len(street) > 1 and self._has(street[0], "direction"):
                self._give([street.pop(0)], "direction")
        self._give(street, "street_name")

    def _take_landmark(self, places: list[int]) -> list[int]:
        """Returns the places before directions such as "between 5th and 6th"."""
        for index, place in enumerate(places[2:-1], 2):
            ended = self._has(place - 1, "strong_type", "direction") and not self._has(place + 1, "strong_type")
            if self._has(place, "landmark") and ((ended and index > 2) or len(places) - index > 3):
                self._give(places[index:], "extra")
                return places[:index]
        return places

    def _take_house_number(self, places: list[int]) -> list[int]:
        """Returns the places after it."""
        index = next((i for i, place in enumerate(places) if self._has(place, "number")), 0)
        first = places[index]
        if index:
            # "Rose Cottage 12 High Street", but neither "Route 9" nor "West 47 Street".
            follows = places[index + 1 :]
            named = any(self._has(place, "type") for place in (follows[:1] if self.type_first else follows[1:]))
            if not named or self._has(first - 1, "route", "direction", "particle") or self.field == "street":
                index, first = 0, places[0]
        if not self._has(first, "number") and not (self._has(first, "mixed") and len(places) > 2):
            return places
        rest = places[index + 1 :]
        if len(rest) == 1 and self._has(rest[0], "strong_type") and not self.type_first:
            return places  # "51 Street"
        self._give(places[:index], "extra")
        self._give([first], "house_number")
        if len(rest) > 1:
            named = not self._has(rest[1], "type") or (len(rest) > 2 and self._has(rest[-1], "strong_type"))
            letter = self._has(rest[0], "letter") and not self._has(rest[0], "direction", "particle") and named
            if self.type_first:
                letter = self._has(rest[0], "letter") and self._has(rest[1], "type")
            if letter or self._has(rest[0], "fraction", "repeat", "plus_four"):
                self._give([rest.pop(0)], "house_number")
        return rest

    def _take_last_house_number(self) -> None:
        """Most of Europe writes "Via Roma 12". A bare number after a street is a unit only if the house has one."""
        street = [place for place, role in enumerate(self.roles) if role in ("street_name", "street_type")]
        numbered_apart = self.field == "street" and "street_type" in self.roles
        if not street or numbered_apart or "house_number" in self.roles or self._has(street[-1], "number"):
            return
        start = street[-1] + 1 + self._has(street[-1] + 1, "comma")
        for place in range(start, len(self.roles)) if self._has(start, "number") else ():
            if self.roles[place] != "unit":
                break
            self.roles[place] = "house_number"

    def _street_end(self, places: list[int], may_hold_city: bool, placed: bool) -> int:
        """How many of the words name the street, its type included."""
        end = self._route_end(places)
        if may_hold_city:
            end = end or self._type_end(places, "strong_type") or (placed and self._type_end(places, "type"))
            if not end and "region" in self.roles and len(places) > 1 and not self._has(places[-1] + 1, "comma"):
                # With neither type nor comma to go by, the city is the last word, as in "Broadway New York NY".
                end = len(places) - 1 - (len(places) > 2 and self._has(places[-2], "city_prefix"))
        return end or self._end_before_unit(places, may_hold_city)

    def _route_end(self, places: list[int]) -> int:
        """State Route 11, County Road 5 and Avenue B end with their number or letter."""
        for index, place in enumerate(places[:-1]):
            if not self._has(place + 1, *IDENTIFIERS):
                continue
            leading = all(self._has(other, "direction") for other in places[:index])
            qualified = self._has(place, "numbered_type") and self._has(place - 1, "route_qualifier")
            if self._has(place + 1, "number", "mixed"):
                # "East Street 2" has a unit, and "North Loop 1604 East" has none.
                typed = leading and self._has(place, "type") and (not index or self._has(place, "numbered_type"))
                found = qualified or typed or self._has(place, "route")
            else:
                typed = (
                    leading and self._has(place, "strong_type") and not (index and self._has(place + 1, "direction"))
                )
                found = self._has(place + 1, "letter") and (qualified or typed or self._has(place, "route"))
            if found and not self._has(place + 2, "strong_type"):
                return index + 2 + (place + 2 in places and self._has(place + 2, "route_suffix"))
        return 0

    def _type_end(self, places: list[int], tag: str) -> int:
        """Where the street ends on a line that goes on to the city with no comma."""
        types = [index for index, place in enumerate(places) if index and self._has(place, tag)]
        if types and self._is_saint(places[types[0]]) and places[types[0]] != places[-1]:
            types.pop(0)
        if not types:
            return 0
        end = types[0] + 1
        while end < len(places) and self._has(places[end], "type"):
            following = places[end + 1] if end + 1 < len(places) else -1
            if self._has(following, "word") and not self._has(following, "type", "direction"):
                break  # It begins the city, as in St Louis.
            end += 1
        later = [index for index in types if index >= end and not self._has(places[index], "city_prefix")]
        ends_city = "region" in self.roles and later == [len(places) - 1]
        return later[-1] + 1 if later and not ends_city else end

    def _is_saint(self, place: int) -> bool:
        """As in "12 St James Court" and "N St Louis Ave"."""
        named = self._has(place + 1, "word") and not self._has(place + 1, "direction")
        return named and self._has(place, "city_prefix") and self._has(place - 1, "direction", "number", "city_prefix")

    def _end_before_unit(self, places: list[int], may_hold_city: bool) -> int:
        end = len(places)
        while end > 1 and self._has(places[end - 1], *IDENTIFIERS, "direction"):
            if end == 2 and self._has(places[0], "direction"):
                break
            # A last word or letter is part of the name, unless the name is whole without it.
            whole = self._has(places[end - 2], "type", "number", "ordinal") or (end > 2 and not may_hold_city)
            if self._has(places[end - 1], "spelt_out", "letter") and not whole:
                break
            end -= 1
        return end
