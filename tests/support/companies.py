"""Families of companies whose true entities are known: sisters, numbered funds, holdings, branches, one agent."""

import csv
import random
from itertools import count

SYLLABLES = [
    "bar", "cor", "del", "fen", "gal", "hol", "kes", "lin", "mar", "nor", "pel", "quen", "ros", "tal", "ven", "wick",
    "ard", "by", "don", "ford", "more", "ton", "vale", "ash", "bex", "cal", "dray", "eld", "fos", "grim", "hax", "ives",
    "jor", "kip", "lud", "mox", "nev", "orm", "pry", "rud", "syl", "thor", "ulm",
]  # fmt: skip
TRADES = ["Logistics", "Foods", "Textiles", "Software", "Marine", "Dental", "Roofing", "Chemicals", "Mining"]
FORMS = ["Inc.", "LLC", "Ltd", "GmbH", "B.V.", "S.r.l.", "Pty Ltd", "Sp. z o.o."]
SPELT_OUT = {"Inc.": "Incorporated", "LLC": "L.L.C.", "Ltd": "Limited", "B.V.": "BV", "S.r.l.": "SRL"}
NUMERALS = ["II", "III", "IV", "V", "VI", "VII", "VIII", "IX"]
COUNTRIES = ["UK", "Ireland", "Canada", "Austria", "Australia", "Singapore"]
AGENT = {"address": "c/o Keystone Agents, 900 Charter St", "city": "Dover", "zip": "19901", "phone": ""}
COLUMNS = ("id", "company_name", "address", "city", "zip", "phone", "website")


class Companies:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.words = set()

    def word(self):
        """One that is unlike every other, so that no two families are related by chance."""
        while (syllables := frozenset(chosen := self.random.sample(SYLLABLES, 4))) in self.words:
            pass
        self.words.add(syllables)
        return "".join(chosen).title()

    def office(self):
        number = self.random.randrange
        return {
            "address": f"{number(1, 3000)} {self.random.choice(SYLLABLES).title()}{self.random.choice(SYLLABLES)} Rd",
            "city": f"{self.random.choice(SYLLABLES).title()}field",
            "zip": str(number(10000, 99000)),
            "phone": f"617-{number(200, 999)}-{number(1000, 9999)}",
        }

    def family(self):
        """Each member's values. They share what the family's kind would have them share."""
        brand, form, size = self.word(), self.random.choice(FORMS), self.random.randint(2, 5)
        trade, *trades = self.random.sample(TRADES, size + 1)
        office = self.office() | {"website": f"{brand.lower()}.example"}
        match self.random.choice(["sisters", "funds", "holding", "abroad", "forms", "branches", "agent", "alone"]):
            case "sisters":
                names = [f"{brand} {each} {form}" for each in trades]
            case "funds":
                names = [f"{brand} Capital Fund {numeral}, L.P." for numeral in NUMERALS[:size]]
            case "holding":
                names = [f"{brand} {trade} {role}{form}" for role in ("", "Holdings ", "Finance ")]
            case "abroad":
                names = [f"{brand} {trade} ({country}) Ltd" for country in self.random.sample(COUNTRIES, size)]
            case "forms":
                names = [f"{brand} {trade} {each}" for each in ("GmbH", "GmbH & Co. KG", "AG")]
            case "branches":
                return [office | self.office() | {"company_name": f"{brand} Cafe"} for _ in range(size)]
            case "agent":
                number = self.random.randrange(100, 9000)
                return [AGENT | {"company_name": f"{number + step} {brand} Street LLC"} for step in range(size)]
            case _:
                names = [f"{brand} {trade} {form}"]
        return [office | {"company_name": name} for name in names]

    def retyped(self, company):
        """The same company as another system would have it."""
        name = company["company_name"]
        first, rest = name.split(" ", 1)
        match self.random.choice(["case", "form", "numeral", "slip"]):
            case "form":
                name = " ".join(SPELT_OUT.get(word, word) for word in name.split())
            case "numeral":
                name = " ".join(
                    str(NUMERALS.index(w[:-1]) + 2) if w[:-1] in NUMERALS and w[-1] == "," else w for w in name.split()
                )
            case "slip" if first.isalpha():
                place = self.random.randrange(2, len(first))
                name = f"{first[:place]}{first[place + 1 :]} {rest}"
            case _:
                name = name.upper()
        dropped = {self.random.choice(["phone", "website"]): ""}
        return company | dropped | {"company_name": name, "address": company["address"].replace(" Rd", " Road")}


def write_companies(path, families, duplicates=0.0, seed=0):
    """Writes the file, and gives the true entity of each id."""
    maker, ids, truth = Companies(seed), count(1), {}
    companies = [company for _ in range(families) for company in maker.family()]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, COLUMNS)
        writer.writeheader()
        for entity, company in enumerate(companies):
            for record in [company, *([maker.retyped(company)] if maker.random.random() < duplicates else [])]:
                truth[local_id := f"c{next(ids)}"] = entity
                writer.writerow(record | {"id": local_id})
    return truth
