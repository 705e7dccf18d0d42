"""Made-up files with many relatives and few duplicates: the shape in which relatives pass for matches."""

from dataclasses import replace
from datetime import timedelta
from itertools import islice
from random import Random

import polars as pl

from mdm.sample.people import Town


def families(records, seed, *, duplicates=0.0, twins=0.3, gaps=0.1, borrowed=0.1, prefix="p"):
    """Rows, and each one's `person`. `borrowed` is the share of relatives registered under another's SSN."""
    random = Random(seed)
    rows = []
    for number, person in enumerate(_relatives(random, twins, borrowed)):
        for visit in range(1 + (random.random() < duplicates)):
            row = _row(person, random, gaps)
            if visit:
                field = random.choice(["first_name", "last_name", "address", "phone"])
                row[field] = _mistyped(row[field], random)
            rows.append({"id": f"{prefix}{len(rows)}", **row, "person": f"{prefix}{number}"})
        if len(rows) >= records:
            break
    return pl.DataFrame(rows, infer_schema_length=None)


def with_visit_columns(rows, count, seed):
    """Columns of many shapes that say nothing of who a row is, under headers that give nothing away."""
    random = Random(seed)
    shapes = [
        lambda: f"{random.gauss(5, 1):.1f}",
        lambda: random.choice(["red", "amber", "green"]),
        lambda: f"K{random.randrange(300)}",
        lambda: f"2024-{random.randint(1, 12):02}-{random.randint(1, 28):02}",
        lambda: str(random.randrange(20, 200)),
        lambda: random.choice(["Y", "N", "N", "N"]),
    ]
    return rows.with_columns(
        pl.Series(f"zq{chr(97 + n // 26)}{chr(97 + n % 26)}", [shapes[n % len(shapes)]() for _ in range(len(rows))])
        for n in range(count)
    )


def _relatives(random, twins, borrowed):
    people = Town(random).people()
    while True:
        head, *others = islice(people, 12)
        members = {head.given: head}
        for other in random.sample(others, random.randint(1, 4)):
            last = list(members.values())[-1]
            member = replace(other, family=head.family, home=head.home, generation="", email=head.email)
            if random.random() < twins:
                member = replace(member, born=last.born, ssn=f"{int(last.ssn) + 1:09}")
            if random.random() < borrowed:
                member = replace(member, ssn=head.ssn)
            if not {member.given, member.nickname} & {name for each in members.values() for name in _names(each)}:
                members[member.given] = member
        yield from members.values()
        if random.random() < 0.05:
            born = head.born + timedelta(random.randint(8000, 12000))
            yield replace(head, born=born, ssn=f"{random.randint(10**8, 6 * 10**8)}")


def _names(person):
    return filter(None, (person.given, person.nickname))


def _row(person, random, gaps):
    home = person.home
    optional = {
        "middle_name": person.middle, "sex": person.sex, "dob": person.born.isoformat(), "ssn": person.ssn,
        "phone": home.phone, "email": person.email,
    }  # fmt: skip
    return {
        "first_name": person.given,
        "last_name": person.family,
        **{name: None if random.random() < gaps else value or None for name, value in optional.items()},
        "address": f"{home.street} {home.street_type}",
        "city": home.city,
        "state": home.state,
        "zip": home.postcode,
    }


def _mistyped(text, random):
    if not text or len(text) < 5:
        return text
    at = random.randrange(1, len(text) - 1)
    return text[:at] + text[at + 1] + text[at] + text[at + 2 :]
