"""How three systems write the same people down, each in its own layout and with its own slips."""

import csv
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from random import Random

from anyascii import anyascii

from mdm.sample.people import Person, Town

Row = dict[str, str]


@dataclass(frozen=True)
class Sample:
    files: list[Path]
    truth: dict[str, int]
    """The person behind each local id. No two sources share a local id."""
    rejects: int
    repeats: int


def write_sample(folder: Path, records: int, seed: int = 1) -> Sample:
    """Writes that many sound records, with some rows that cannot be loaded and some that repeat an id."""
    random = Random(seed)
    rows: dict[str, list[list[str]]] = {name: [] for name in _SYSTEMS}
    headers: dict[str, list[str]] = {}
    truth: dict[str, int] = {}
    for number, person in enumerate(Town(random).people()):
        visits = [name for name in _SYSTEMS if random.random() < 0.6 or number == 0] or ["clinic"]
        visits += [random.choice(visits)] * (random.random() < 0.06)  # Registered twice.
        for name in visits[: records - len(truth)]:
            row = _SYSTEMS[name](len(truth) + 1, _as_heard(person, random), random)
            headers[name], values = list(row), list(row.values())
            rows[name].append(values)
            truth[values[0]] = number
        if len(truth) == records:
            break

    folder.mkdir(parents=True, exist_ok=True)
    spoilt = 0
    for name, header in headers.items():
        sound = list(rows[name])
        for _ in range(1 + len(sound) // 400):
            without_id, ragged, repeated = random.choices(sound, k=3)
            rows[name] += [["", *without_id[1:]], [f"{ragged[0]}0", *ragged[1:], "see", "notes"], repeated]
            spoilt += 1
        random.shuffle(rows[name])
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            csv.writer(file, delimiter=";" if name == "billing" else ",").writerows([header, *rows[name]])
    return Sample([folder / f"{name}.csv" for name in headers], truth, rejects=2 * spoilt, repeats=spoilt)


def _as_heard(person: Person, random: Random) -> Person:
    chance = random.random
    given = person.nickname if person.nickname and chance() < 0.2 else person.given
    born = person.born
    if born.day <= 12 and chance() < 0.04:
        born = born.replace(month=born.day, day=born.month)
    ssn = _slip(person.ssn, random) if chance() < 0.03 else person.ssn
    return replace(
        person,
        given=_slip(given, random) if chance() < 0.05 else given,
        family=_slip(person.family, random) if chance() < 0.06 else person.family,
        middle=random.choice([person.middle, person.middle[:1], ""]),
        born=born,
        ssn=random.choices([ssn, "", "999999999"], [70, 27, 3])[0],
        email=person.email if chance() < 0.5 else "",
        home=person.earlier_home if person.earlier_home and chance() < 0.4 else person.home,
    )


def _slip(text: str, random: Random) -> str:
    """Two neighbouring characters change places."""
    at = random.randint(1, len(text) - 2) if len(text) > 2 else 0
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]


def _clinic(number: int, person: Person, random: Random) -> Row:
    home, ssn = person.home, person.ssn
    return {
        "patient_id": f"C{number:07}",
        "first_name": person.given,
        "middle_name": person.middle,
        "last_name": person.family,
        "suffix": person.generation,
        "sex": person.sex,
        "date_of_birth": person.born.isoformat(),
        "ssn": ssn and f"{ssn[:3]}-{ssn[3:5]}-{ssn[5:]}",
        "address": f"{home.street} {home.street_type}" + (home.unit and f", Apt {home.unit}"),
        "city": home.city,
        "state": home.state,
        "zip": home.postcode,
        "phone": f"({home.phone[:3]}) {home.phone[3:6]}-{home.phone[6:]}" if random.random() < 0.85 else "",
        "email": person.email,
        "updated_at": str(datetime(2021, 1, 1) + timedelta(seconds=random.randrange(10**8))),
    }


def _billing(number: int, person: Person, random: Random) -> Row:
    home = person.home
    row = {
        "Account ID": f"B-{number:07}",
        "Surname": person.family,
        "Given Name": person.given,
        "Suffix": person.generation,
        "Street Address": f"{home.street} {home.short_type}" + (home.unit and f" #{home.unit}"),
        "Town": home.city,
        "State": home.state,
        "Postal Code": home.postcode + (f"-{random.randint(1000, 9999)}" if random.random() < 0.2 else ""),
        "Telephone": home.phone if random.random() < 0.7 else "N/A",
        "DOB": f"{person.born:%m/%d/%Y}",
        "Social Security No": person.ssn,
    }
    return {column: anyascii(value).upper() for column, value in row.items()}


def _lab(number: int, person: Person, random: Random) -> Row:
    home = person.home
    return {
        "id": f"L{number:07}",
        "lname": person.family,
        "fname": person.given,
        "gender": {"F": "female", "M": "male"}[person.sex] if random.random() < 0.95 else "unknown",
        "birthdate": f"{person.born:%Y%m%d}" if random.random() < 0.96 else "",
        "addr1": f"{home.street} {home.short_type}." if random.random() < 0.85 else "",
        "zipcode": home.postcode,
        "phone_number": f"+1 {home.phone[:3]} {home.phone[3:6]} {home.phone[6:]}" if random.random() < 0.6 else "",
        "e-mail": person.email,
    }


_SYSTEMS: dict[str, Callable[[int, Person, Random], Row]] = {"clinic": _clinic, "billing": _billing, "lab": _lab}
