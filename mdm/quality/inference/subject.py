"""Finds the party that a file's rows only belong to, such as the supplier in a list of products."""

from collections.abc import Sequence

from mdm.quality.inference.headers import ADDRESS_PARTS
from mdm.quality.inference.meanings import NAME_PARTS, Reading

OF_GOODS = {"product", "sku", "asin", "article"}
_PARTY_NAMES = {"business_name", "name", *NAME_PARTS}
_PARTY_DETAILS = {*_PARTY_NAMES, *ADDRESS_PARTS, "phone", "email", "website"}
_TITLES = {"heading", "text", "circumstance", "words"}
_ROWS_PER_PARTY = 3
_FEW_NAMES, _ENOUGH_ROWS = 0.1, 100
_AS_VARIED = 1.05


def leading(readings: Sequence[Reading]) -> Reading | None:
    """A file starts with what it is about. Only a list of goods is often sorted under their supplier's name."""
    naming = [r for r in readings if r.meaning in _PARTY_NAMES | _TITLES and (r.by_name or r.column.mean_words >= 1.5)]
    naming.sort(key=lambda reading: reading.column.place)
    if any(not OF_GOODS.isdisjoint(reading.column.header.terms) for reading in readings):
        titles = [r for r in naming if r.meaning == "text" and _is_shared(naming[0], among=r)]
        naming = titles or naming
    return naming[0] if naming else None


def _is_shared(reading: Reading, among: Reading) -> bool:
    return _ROWS_PER_PARTY * reading.column.uniqueness <= among.column.uniqueness


def in_charge(readings: Sequence[Reading]) -> list[Reading]:
    """Names under a header that the lists lack, such as a school's principal, where the row is not about them."""
    guessed = [reading for reading in readings if reading.meaning == "person_name" and not reading.by_name]
    lead = leading(readings)
    if lead and lead.meaning == "business_name":
        # In a list of contacts, the company and its address repeat, and they do not.
        sites = max(r.column.uniqueness for r in readings if r is lead or r.meaning == "address")
        return [reading for reading in guessed if reading.column.uniqueness <= _AS_VARIED * sites]
    return [r for r in guessed if len(r.column.values) >= _ENOUGH_ROWS and r.column.variety < _FEW_NAMES]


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
    shared = [r for r in details if _is_shared(r, among=lead)]
    names = [reading for reading in shared if reading.meaning in _PARTY_NAMES]
    # Branches share their company's name, but each has an address of its own.
    are_branches = any(reading.meaning in ("address", "street") and reading not in shared for reading in details)
    if not names or are_branches:
        return []
    # A plain name may be a person's, who is found at that address.
    is_plain = lead.meaning in _PARTY_NAMES and not lead.qualifiers
    return [reading for reading in shared if not (is_plain and reading.meaning in ADDRESS_PARTS)]
