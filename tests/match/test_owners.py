"""Files whose rows repeat a party that they only belong to. The data is invented."""

from itertools import product

import polars as pl
import pytest

from mdm import api

pytestmark = pytest.mark.slow

FIRMS = [
    "Quill Supplies Ltd|14 Mill St|978-555-0131",
    "Dunlin Trading Inc|902 Shore Rd|508-555-0164",
    "Gannet Labs GmbH|225 Brae Blvd|201-555-0110",
]
WORDS = list(
    product(["Brass", "Cobalt", "Fathom", "Juniper", "Marble", "Tundra"], ["Valve", "Relay", "Gasket", "Pump"])
)
THINGS = [f"{one} {two}" for one, two in WORDS]
PEOPLE = list(map(" ".join, product(["Maria", "John", "Susan", "Peter"], ["Smith", "Garcia", "Miller", "Davis"])))


def owned(header, names):
    """The first is there twice, as `copy`."""
    rows = [f"r{n}|{name}|{FIRMS[n % len(FIRMS)]}" for n, name in enumerate(names)]
    return "\n".join([f"id|{header}|address|phone", *rows, f"copy|{names[0].upper()}|{FIRMS[0]}"])


@pytest.mark.parametrize(
    ("header", "names"),
    [
        ("product_name|supplier", THINGS),
        ("product_name|supplier", THINGS[:4]),
        ("Artikelbezeichnung|Lieferant", THINGS),
        ("material|vendor_name", THINGS),
        ("project_name|client", THINGS),
        ("job_title|company", THINGS),
        ("fund_name|management_company", [f"{name} Fund" for name in THINGS]),
        ("contact_name|company", PEOPLE),
    ],
)
def test_rows_do_not_merge_by_their_owner(match, header, names):
    assert match(rows=owned(header, names)).groups == {"copy r0", *(f"r{n}" for n in range(1, len(names)))}


def test_the_owners_are_matched_if_they_are_asked_for():
    lines = [line.split("|") for line in owned("product_name|supplier", THINGS).splitlines()]
    rows = pl.DataFrame(lines[1:], lines[0], orient="row")
    assert api.match({"rows": rows}, id="id", entity="organization").clusters["euid"].n_unique() == len(FIRMS)


def test_a_list_that_starts_with_its_companies_is_of_companies(match):
    rows = [f"r{n}|{FIRMS[n % len(FIRMS)]}|{name}" for n, name in enumerate(THINGS)]
    assert len(match(rows="\n".join(["id|supplier|address|phone|description", *rows])).groups) == len(FIRMS)


def test_goods_may_follow_their_suppliers_name(match):
    rows = [f"r{n}|{FIRMS[n % len(FIRMS)]}|{name}" for n, name in enumerate(THINGS)]
    assert len(match(rows="\n".join(["id|supplier|address|phone|product_name", *rows])).groups) == len(THINGS)
