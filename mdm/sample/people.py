"""The people behind the sample: households that share a surname, an address and a phone."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from importlib.resources import files
from random import Random

import yaml
from anyascii import anyascii


@dataclass(frozen=True)
class Home:
    street: str
    street_type: str
    short_type: str
    unit: str
    city: str
    state: str
    postcode: str
    phone: str


@dataclass(frozen=True)
class Person:
    given: str
    nickname: str
    middle: str
    family: str
    generation: str
    sex: str
    born: date
    ssn: str
    email: str
    home: Home
    earlier_home: Home | None


class Town:
    def __init__(self, random: Random) -> None:
        self._random = random
        words = yaml.safe_load(files("mdm.sample").joinpath("words.yaml").read_text("utf-8"))
        self._towns: list[list[str]] = words.pop("towns")
        self._words: dict[str, list[str]] = {name: text.split() for name, text in words.items()}

    def people(self) -> Iterator[Person]:
        while True:
            yield from self._household()

    def _household(self) -> list[Person]:
        chance = self._random.random
        family = self._pick("family") if chance() < 0.35 else self._place_name()
        home, earlier = self._home(), self._home() if chance() < 0.15 else None
        year = self._random.randint(1938, 1998)
        head = self._person(family, self._random.choice("FM"), year, home, earlier)
        members = [head]
        if chance() < 0.5:
            members.append(self._person(family, "M" if head.sex == "F" else "F", year + 2, home, earlier))
        if chance() < 0.35:
            child = self._person(family, self._random.choice("FM"), year + 25, home, earlier)
            if chance() < 0.1:
                twin = self._person(family, self._random.choice("FM"), year, home, earlier)
                members += [replace(twin, born=child.born)] * (twin.given != child.given)
            elif head.sex == child.sex == "M" and chance() < 0.25:
                child = replace(child, given=head.given, nickname=head.nickname, middle=head.middle, generation="Jr")
            members.append(child)
        return members

    def _person(self, family: str, sex: str, year: int, home: Home, earlier: Home | None) -> Person:
        between, names = self._random.randint, "female" if sex == "F" else "male"
        given, _, nickname = self._pick(names).partition("/")
        middle = self._pick(names).partition("/")[0] if self._random.random() < 0.7 else ""
        born = date(year, 1, 1) + timedelta(between(0, 364))
        ssn = f"{between(1, 665):03}{between(1, 99):02}{between(1, 9999):04}"
        email = anyascii(f"{given}.{family}{between(1, 999)}@example.org").lower().replace("'", "")
        return Person(given, nickname, middle, family, "", sex, born, ssn, email, home, earlier)

    def _home(self) -> Home:
        between = self._random.randint
        city, state, zip_start, area = self._random.choice(self._towns)
        street_type, short_type = self._pick("street_types").split("/")
        unit = f"{between(1, 30)}{self._random.choice('ABCD')}" if self._random.random() < 0.2 else ""
        street, postcode = f"{between(1, 4999)} {self._place_name()}", f"{zip_start}{between(1, 30):02}"
        phone = f"{area}{between(2, 9)}{between(20, 99)}{between(0, 9999):04}"
        return Home(street, street_type, short_type, unit, city, state, postcode, phone)

    def _place_name(self) -> str:
        return self._random.choice(self._words["stems"]) + self._random.choice(self._words["endings"])

    def _pick(self, name: str) -> str:
        words = self._words[name]
        return words[int(len(words) * self._random.random() ** 1.6)]
