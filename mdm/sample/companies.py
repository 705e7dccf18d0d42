"""Made-up groups of companies and their contacts, as a sales system and an accounts system hold them."""

import csv
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from random import Random

from mdm.sample.people import Home, Town

_TRADES = ("Logistics", "Foods", "Engineering", "Medical", "Software", "Energy", "Construction", "Media", "Motors")
_FORMS = {"Inc": "Incorporated", "LLC": "L.L.C.", "Ltd": "Limited", "Corp": "Corporation"}
_ROLES = ("Buyer", "Finance Director", "Plant Manager", "Owner", "Engineer")
_FILES = "companies", "suppliers", "contacts"


@dataclass(frozen=True)
class _Company:
    name: str
    form: str
    office: Home
    parent: int | None


def write_companies(folder: Path, records: int, seed: int = 1) -> tuple[list[Path], dict[str, str]]:
    """About that many records in three files. Also gives the company or person behind each local id."""
    random = Random(seed)
    # One of each household, since a father and son at one firm could not be told apart.
    people = (next(members) for _, members in groupby(Town(random).people(), key=lambda person: person.home))
    companies: list[_Company] = []
    rows: dict[str, list[dict[str, str]]] = {name: [] for name in _FILES}
    truth: dict[str, str] = {}
    suppliers: set[int] = set()
    brands: set[str] = set()
    while len(truth) < records:
        first, brand = len(companies), next(people).home.street.split()[1]
        brand += f" {next(people).family}" * (brand in brands)
        brands.add(brand)
        trades = random.sample(_TRADES, random.choice((1, 1, 2, 3, 5, 8)))
        for number, trade in enumerate(["Holdings"] * (len(trades) > 1) + trades, first):
            founder = next(people)
            parent = random.randrange(first, number) if number > first else None
            companies.append(company := _Company(f"{brand} {trade}", random.choice(list(_FORMS)), founder.home, parent))
            rows["companies"].append(_in_sales(number, company))
            truth[f"C{number + 1001}"] = f"company {number}"
            if random.random() < 0.5 or not number:
                suppliers.add(number)
                rows["suppliers"].append(_in_accounts(number, company, parent in suppliers))
                truth[f"V{number + 70001}"] = f"company {number}"
            for _ in range(random.choice((0, 1, 2, 3)) if number else 2):
                person, role, known_as = next(people), random.choice(_ROLES), f"person {len(truth)}"
                for given in (person.given, *[person.nickname or person.given] * (random.random() < 0.15)):
                    truth[local_id := f"P{len(truth) + 1:05}"] = known_as
                    names = {"contact_id": local_id, "first_name": given, "last_name": person.family}
                    details = {"email": person.email, "phone": company.office.phone, "job_title": role}
                    rows["contacts"].append(names | details | {"company_id": f"C{number + 1001}"})
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in rows.items():
        with (folder / f"{name}.csv").open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, list(table[0]))
            writer.writeheader()
            writer.writerows(table)
    return [folder / f"{name}.csv" for name in _FILES], truth


def _in_sales(number: int, company: _Company) -> dict[str, str]:
    office = company.office
    return {
        "company_id": f"C{number + 1001}",
        "company_name": f"{company.name} {company.form}",
        "address": f"{office.street} {office.street_type}",
        "city": office.city,
        "state": office.state,
        "zip": office.postcode,
        "phone": office.phone,
        "parent_company_id": "" if company.parent is None else f"C{company.parent + 1001}",
    }


def _in_accounts(number: int, company: _Company, knows_parent: bool) -> dict[str, str]:
    office = company.office
    return {
        "vendor_no": f"V{number + 70001}",
        "vendor_name": f"{company.name} {_FORMS[company.form]}".upper(),
        "street": f"{office.street} {office.short_type}".upper(),
        "town": office.city.upper(),
        "postcode": office.postcode,
        "telephone": f"({office.phone[:3]}) {office.phone[3:6]}-{office.phone[6:]}",
        "parent_vendor_no": f"V{(company.parent or 0) + 70001}" if knows_parent else "",
    }
