"""Made-up files, and what their columns are taken for."""

import random

import polars as pl

from mdm.model.locations import Location
from mdm.model.rows import POSITION
from mdm.quality.inference.proposal import Choices, Origin, SourceFile, propose

GIVEN = ["Mary", "John", "Aiko", "Pierre", "Tariq", "Linda", "Oluchi", "Peter", "Sophie", "Ingrid", "David", "Zoltan"]
SYLLABLES = ["bar", "kel", "mon", "dra", "vik", "sol", "tan", "rud", "pel", "gor"]


def people(count=150, seed=0):
    pick = random.Random(seed)

    def word():
        return "".join(pick.sample(SYLLABLES, 3)).title()

    towns = [f"{pick.choice(['North ', '', '', 'Port '])}{word()}" for _ in range(40)]
    return pl.DataFrame(
        {
            "id": f"P{number + 1:05}",
            "given_name": pick.choice(GIVEN),
            "family_name": pick.choice(["Smith", "Garcia", "Nguyen"]) if pick.random() < 0.15 else word(),
            "sex": pick.choice("FM"),
            "birth_date": f"{pick.randint(1930, 2015)}-{pick.randint(1, 12):02}-{pick.randint(1, 28):02}",
            "identifier": f"{pick.randint(100, 665)}-{pick.randint(10, 99)}-{pick.randint(1000, 9999)}",
            "address": f"{pick.randint(1, 900)} {word()} {pick.choice(['St', 'Road', 'Ave'])}",
            "city": pick.choice(towns),
            "region": pick.choice(["MA", "NY", "NJ"]),
            "postcode": f"{pick.randint(1000, 14999):05}",
            "phone": f"({pick.randint(201, 989)}) 555-{pick.randint(1000, 9999)}",
            "email": f"{word().lower()}@example.org",
        }
        for number in range(count)
    )


def infer(*, several_types=False, chosen=None, **frames):
    files = [
        SourceFile(
            name,
            Origin(Location(path=f"{name}.csv")),
            pl.DataFrame(frame).cast(pl.String).with_row_index(POSITION).lazy(),
        )
        for name, frame in frames.items()
    ]
    return propose(files, chosen or Choices(), several_types=several_types).config


def taken_for(config, name="a"):
    """Each column's type, or `id`, or None where it is no evidence."""
    source = config.sources[name]
    fields = config.entity_types[source.entity_type].fields
    found = {source.id.columns[0]: "id"} if source.id else {}
    for field, value in source.fields.items():
        found |= dict.fromkeys(value.columns, fields[field].type if fields[field].match else None)
    return found


def businesses():
    name = pl.format("{} {}", "family_name", pl.Series(["Bakery", "& Sons Ltd", "Dental Clinic"] * 50))
    return people().select("address", "postcode", "phone", name=name, contact_name=pl.format("{} Lee", "given_name"))
