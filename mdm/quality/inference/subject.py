"""Finds the party that a file's rows only belong to, such as the supplier in a list of products."""

from collections.abc import Sequence

from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, Reading

OF_GOODS = {"product", "sku", "asin", "article"}
_PARTY_NAMES = {"business_name", "name", *NAME_PARTS}
_PARTY_DETAILS = {*_PARTY_NAMES, *ADDRESS_PARTS, "phone", "email", "website"}
_TITLES = {"heading", "text", "circumstance", "words"}
_ROWS_PER_PARTY = 3


def leading(readings: Sequence[Reading]) -> Reading | None:
    """A file starts with what it is about: its first column that could name something."""
    naming = (r for r in readings if r.meaning in _PARTY_NAMES | _TITLES and (r.by_name or r.column.mean_words >= 1.5))
    return min(naming, key=lambda reading: reading.column.place, default=None)


def of_owner(readings: Sequence[Reading]) -> list[Reading]:
    """The columns about a party that several things of the leading column share. Matched on those, they would merge."""
    lead = leading(readings)
    # A list of visits or invoices repeats its party too, but says who exactly that is.
    if lead is None or any(reading.meaning in ("birth_date", "sex", "identifier") for reading in readings):
        return []
    if lead.meaning not in {*_TITLES, "name", "person_name"} or lead.column.variety <= 0.5:
        return []
    details = [r for r in readings if r is not lead and r.meaning in _PARTY_DETAILS and r.column.values]
    if lead.meaning == "text" and not OF_GOODS.isdisjoint(lead.column.header.terms):
        return details
    shared = [r for r in details if _ROWS_PER_PARTY * r.column.uniqueness <= lead.column.uniqueness]
    names = [reading for reading in shared if reading.meaning in _PARTY_NAMES]
    # Branches share their company's name, but each has an address of its own.
    are_branches = any(reading.meaning in ("address", "street") and reading not in shared for reading in details)
    if not names or are_branches:
        return []
    # A plain name may be a person's, who is found at that address.
    is_plain = lead.meaning in _PARTY_NAMES and not lead.qualifiers
    return [reading for reading in shared if not (is_plain and reading.meaning in ADDRESS_PARTS)]
