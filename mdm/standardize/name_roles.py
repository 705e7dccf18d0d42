"""The rules that give each token of a person's name its role."""

from collections.abc import Collection, Sequence

from mdm.standardize.grammar import COMMA, Shape, phrase_from

EPITHETS = ("elder", "younger")
_SUFFIXES = frozenset({"generation", "credential"})


class NameRoles:
    """The roles of one name's tokens, as they are settled. `left` holds the places of the words still open."""

    def __init__(self, shape: Shape) -> None:
        self.shape = shape
        self.tags = [form.tags for form in shape]
        self.roles: list[str | None] = [None] * len(shape)
        self.left = [place for place, form in enumerate(shape) if form != COMMA]

    def give(self, places: Sequence[int], role: str | None) -> None:
        for place in places:
            self.roles[place] = role
        self.left = [place for place in self.left if place not in places]

    @property
    def is_inverted(self) -> bool:
        return COMMA in self.shape

    def take_body(self) -> None:
        """Sets aside what makes "Ann Ross Inc" or "Estate of Ann Ross" another party than Ann Ross."""
        marks = [place for place in self.left if "body" in self.tags[place]]
        # Trust is also a given name.
        names = [place for place in self.left if "title" not in self.tags[place]]
        if marks == names[:1] and [self.shape[place].word for place in names[1:2]] != ["of"]:
            return
        if len(marks) < len(self.left):
            self.give(marks, "partner")

    def take_partner(self, field: str, trailers: Collection[str]) -> None:
        """Sets aside the second of two people: "Walter and Edith Ross", "Walter Ross and Edith Lee", "Mr and Mrs"."""
        words, tags = self.left, self.tags
        for index, place in enumerate(words[1:-1], 1):
            before, after = words[:index], words[index + 1 :]
            # "Y" and "e" also join two family names, or are initials.
            if "conjunction" not in tags[place] or ("initial" in tags[place] and (field != "given_name" or after[1:])):
                continue
            if "initial" in tags[place] and "initial" in tags[before[0]] | tags[after[0]]:
                continue
            if any(phrase_from(self.shape, other, trailers) for other in words[2 : index + 1]):
                return  # "et al", "attorney and notary"
            if all("title" in tags[other] for other in (*before, after[0])):
                after = after[:1]
            elif any(tags[other] & {"rank", "ordinal"} or self.shape[other].word == "of" for other in before[1:]):
                return  # "Duke of Kent and Strathearn"
            elif field == "person_name" and not self.is_inverted and self._names(before) < 2 and after[1:]:
                after = after[:-1]  # The family name at the end is that of both.
            self.give([place], None)
            self.give(after, "partner")
            return

    def _names(self, places: Sequence[int]) -> int:
        return sum(self.tags[place].isdisjoint({"title", "initial"}) for place in places)

    def take_peerage(self) -> None:
        """Sets aside "5th Earl of", and after a whole name and a comma, the place too."""
        words = self.left
        for index, place in enumerate(words):
            tags, ends = self.tags[place], place + 1 == len(self.shape) or self.shape[place + 1] == COMMA
            after_ordinal = index > 0 and "ordinal" in self.tags[words[index - 1]]
            before_of = not ends and self.shape[place + 1].word == "of"
            set_off = index > 1 and self.shape[place - 1] == COMMA
            ordinal = "ordinal" in tags and not ("generation" in tags and ends and (index or len(words) == 1))
            rank = "rank" in tags and (after_ordinal or before_of or (set_off and not ends and "name" not in tags))
            if self.shape[place].word == "the" and index and not ends:
                self.give(words[index : index + 2] if self.shape[place + 1].word in EPITHETS else [place], "suffix")
            elif ordinal or rank or "style" in tags or (self.shape[place].word == "of" and not ends):
                self.give(words[index:] if set_off else [place], "suffix")

    def mark_possible_whole(self, field: str) -> None:
        """Parts off the word that would be the other name, had the whole name been typed into this field."""
        role = field.removesuffix("_name")
        places = [place for place, given in enumerate(self.roles) if given == role]
        if role == "given" and len(places) > 1 and "initial" not in self.tags[places[-1]]:
            self.roles[places[-1]] = "given_end"
        elif role == "family" and len(places) > 1 and "particle" not in self.tags[places[0]]:
            self.roles[places[0]] = "family_start"

    def read_affixes(self) -> None:
        for tag in ("generation", "title"):
            self.give([place for place in self.left if tag in self.tags[place]], tag)

    def read_given(self) -> None:
        self._take_nickname()
        self._take_titles(names_needed=1)
        self._take_generations(names_needed=len(self.shape))
        if len(self.left) > 1 and "initial" not in self.tags[self.left[0]]:
            while "initial" in self.tags[self.left[-1]] and len(self.left) > 1:
                self.give(self.left[-1:], "middle")
        self.give(self.left, "given")

    def read_middle(self) -> None:
        self._take_generations(names_needed=len(self.shape))
        self.give(self.left, "middle")

    def read_family(self) -> None:
        if len(self.left) > 1:
            self._take_titles(names_needed=len(self.shape))
        self._take_generations(names_needed=1)
        self._take_credentials(names_needed=1)
        comma = next((place for place in self.left if self._after_comma(place)), None)
        self.give([place for place in self.left if comma is None or place < comma], "family")
        self.give(self.left[:1], "given")
        self.give(self.left, "middle")

    def read_whole(self, trades: Collection[str], family_first: bool) -> None:
        self._take_nickname()
        self._take_titles(names_needed=2)
        for place in self.left[2:]:
            if phrase_from(self.shape, place, trades):
                self.give([later for later in self.left if later >= place], "suffix")
                break
        self._take_generations(names_needed=2)
        self._take_credentials(names_needed=2)
        commas = [place for place in self.left[1:] if self._after_comma(place)]
        if commas:
            self.give([place for place in self.left if place < commas[0]], "family")
            self._take_titles(names_needed=1)
            self.give([place for place in self.left if commas[1:] and place >= commas[1]], "middle")
        elif family_first and self.left:
            names = (at for at, place in enumerate(self.left[:-1]) if "particle" not in self.tags[place])
            self.give(self.left[: next(names, 0) + 1], "family")
        elif self.left:
            self.give(self._family_places(), "family")
        joined = (
            len(self.left) > 1 and "particle" in self.tags[self.left[0]] and "initial" not in self.tags[self.left[1]]
        )
        self.give(self.left[: 2 if joined and "given" not in self.tags[self.left[0]] else 1], "given")
        self.give(self.left, "middle")

    def _after_comma(self, place: int) -> bool:
        earlier = [other for other in self.left if other < place]
        between = range(earlier[-1], place) if earlier else ()
        # The comma in "George, Duke of Kent" belongs to the rank.
        ranked = any(self.roles[other] == "suffix" and self.tags[other].isdisjoint(_SUFFIXES) for other in between)
        return not ranked and any(self.shape[other] == COMMA for other in between)

    def _family_places(self) -> list[int]:
        left, tags = self.left, self.tags
        if all("family_first" in tags[place] for place in left):
            return left[:1]
        rest = [tags[place] for place in left[1:]]
        is_syllabic = sum(1 if "syllable" in each else 2 if "syllables" in each else 3 for each in rest) == 2
        leads = "may_lead" in tags[left[0]] and (is_syllabic or (len(rest) > 1 and "inner" in rest[0]))
        if (leads or "leading_family" in tags[left[0]]) and "leading_family" not in tags[left[-1]]:
            return left[:1]  # "Nguyen Van Minh", "Le Thi Hoa"
        if len(left) > 2 and "initial" in tags[left[-1]] and "initial" not in tags[left[0]]:
            return left[:1]  # "Smith John A."
        for index in range(1, len(left) - 1):
            if "particle" in tags[left[index]] and "given" not in tags[left[index]]:
                return left[index:]
        if len(left) == 2 and "particle" in tags[left[0]] and "given" not in tags[left[0]] and "title" in self.roles:
            return left
        return left[-1:]

    def _take_nickname(self) -> None:
        opens = next((place for place in self.left[1:] if "opens" in self.tags[place]), None)
        if opens is not None:
            closes = next((place for place in self.left if place >= opens and "closes" in self.tags[place]), None)
            inside = [place for place in self.left if closes is not None and opens <= place <= closes]
            self.give([place for place in inside if "generation" not in self.tags[place]], "nickname")

    def _take_titles(self, names_needed: int) -> None:
        """A title that is also a name (Major, Earl) counts only where enough words follow it."""
        while self.left:
            place = self.left[0]
            tags, following = self.tags[place], [self.tags[other] for other in self.left[1:]]
            if self.shape[place].word == "and" and "title" in self.roles:
                self.give([place], None)
                continue
            names = sum(not other & {"initial", *_SUFFIXES} for other in following)
            if "title" not in tags or ("name" in tags and (names < names_needed or COMMA in self.shape[place:][:2])):
                return
            if "generation" in tags and not following:
                return
            self.give([place], "title")

    def _take_generations(self, names_needed: int) -> None:
        """Junior, Senior, I and V are also names or initials, so they count only at the end of enough others."""
        names = [place for place in self.left if self.tags[place].isdisjoint(_SUFFIXES)]
        for place in self.left:
            tags = self.tags[place]
            if "doubtful" in tags:
                inverted = "initial" in tags and any(self._after_comma(other) for other in names)
                if inverted or len(names) < names_needed or names[-1] > place:
                    continue
            if "generation" in tags:
                self.give([place], "generation")

    def _take_credentials(self, names_needed: int) -> None:
        while len(self.left) > names_needed and "credential" in (tags := self.tags[self.left[-1]]):
            # Ma and Do are family names, and "J.D." may be initials, unless set off from a whole name.
            before = self.left[-2]
            set_off = self._after_comma(self.left[-1]) or "generation" in self.roles[before:]
            inverted = any(self._after_comma(place) for place in self.left[1:-1])
            if "initial" in tags:
                if not set_off and inverted:
                    return
            elif "name" in tags and not set_off:
                return
            self.give(self.left[-1:], "suffix")
