"""What sort of thing a file describes."""

from collections.abc import Sequence

from mdm.quality.inference.meanings import Reading, has_legal_forms, names_businesses, person_share
from mdm.quality.inference.subject import OF_GOODS, in_charge, of_owner

GENERIC = "item"
_PERSON_ISSUERS = {"ssn", "nhs", "nir", "nino", "tfn", "medicare", "passport", "driving_licence", "national_id"}
_PERSON_ISSUERS |= {"medicaid", "health_number"}
BUSINESS_ISSUERS = {"ein", "vat", "siren", "siret", "abn", "acn", "duns", "lei", "company_number", "charity_number"}
BUSINESS_ISSUERS |= {"charter", "fdic", "rssd", "cik", "uei", "cage", "ccn", "finess", "kvk", "cnpj", "cif"}
_STAFF = {"contact", "owner", "director", "ceo", "president", "officer"}
_OF_WORKS = {"author", "editor", "venue", "journal", "booktitle", "publisher", "pages", "isbn", "issn", "doi"}
_NAMED_AFTER_PEOPLE = {"property", "estate", "vessel", "boat"}
_NAMING = ("name", "business_name")
_SELDOM_FILLED = 0.25
_LIFETIME = 50


def is_staff(reading: Reading) -> bool:
    return not _STAFF.isdisjoint(reading.column.header.terms)


def is_seldom_filled(reading: Reading) -> bool:
    """What few rows have, such as a citation's institution and address, is not what the file is about."""
    return reading.column.height > 20 and reading.column.filled < _SELDOM_FILLED


def signs(readings: Sequence[Reading]) -> dict[str, float]:
    """Points for each entity type that the file's columns suggest."""
    others = [*of_owner(readings), *in_charge(readings)]
    readings = [reading for reading in readings if reading not in others]
    titles = [r for r in readings if r.meaning == "heading" and r.column.mean_words >= 3 and not is_seldom_filled(r)]
    words = {word for reading in readings for word in reading.column.header.terms}
    readings = [reading for reading in readings if not (titles and is_seldom_filled(reading))]
    meanings = {reading.meaning for reading in readings}
    employed = any(r.meaning in _NAMING and not is_staff(r) for r in readings)
    present = {reading.meaning for reading in readings if not (employed and is_staff(reading))}
    issuers = {reading.issuer for reading in readings}
    prose = any(r.meaning in ("text", "heading", "words") and r.column.mean_words >= 5 for r in readings)
    places = set() if prose else {"city", "region", "latitude", "coordinates"}
    reachable = bool(meanings & {"address", "street", "postcode", "phone", "email", *places})
    # Beside a description, a company is a product's maker, unless nothing else names the row.
    is_named_otherwise = bool(meanings & {"name", "heading"}) or not any(
        r.meaning == "business_name" and r.column.variety > 0.6 for r in readings
    )

    is_named_once = sum(r.meaning in (*_NAMING, "person_name", "family_name") for r in readings) == 1

    points = dict.fromkeys((GENERIC, "organization", "person", "product"), 0.0)
    points["person"] += 3 * bool(meanings & {"birth_date", "birth_year"}) + 2 * ("sex" in meanings)
    points["person"] += 3 * bool(issuers & _PERSON_ISSUERS) + 2 * len(present & {"given_name", "family_name"})
    points["person"] += 3 * ("person_name" in present and (reachable or not prose))
    points["organization"] += 3 * bool(issuers & BUSINESS_ISSUERS)
    points["organization"] += ("business_name" in meanings) * (
        0.5 if prose and is_named_otherwise and not reachable else 2.5
    )
    points["product"] += 2 * len(meanings & {"price", "model"}) + 1.5 * ("brand" in meanings)
    points["product"] += 3 * ("gtin" in issuers) + 2 * bool(words & OF_GOODS)
    points[GENERIC] += 0.9
    for column in (
        reading.column for reading in readings if reading.meaning == "name" and not (employed and is_staff(reading))
    ):
        if is_named_once and " ".join(column.header.qualifiers) in _NAMED_AFTER_PEOPLE:
            points[GENERIC] += 2
        elif person_share(column) >= 0.2:
            points["person"] += 3
        elif has_legal_forms(column) or (names_businesses(column) and not prose):
            points["organization"] += 2.6
        elif reachable or "website" in meanings:
            # Names of people that the lists lack are still two or three plain words.
            plain = column.share(r"[^\W\d_][^\s\d&]*,?( [^\W\d_][^\s\d&]*){1,2}") > 0.9
            unmarked = column.share_with_word("businesses") < 0.05 and "website" not in meanings
            points["person" if plain and unmarked else "organization"] += 1.5 if plain and unmarked else 2.6
    if reachable:
        points["organization"] += 1
        # In a language that the lists lack, dates that span a lifetime may be all that tells people from firms.
        born = any(r.meaning == "date" and r.column.years_spanned >= _LIFETIME for r in readings)
        points["person"] += 1.05 if born else 0.95
        points["product"] /= 2
    if titles and len(words & _OF_WORKS) >= 2:
        # A work's authors, and its publisher's town, are not what the row describes.
        points["person"] = points["organization"] = 0
    return points


def entity_of(files: Sequence[Sequence[Reading]]) -> str:
    points = [signs(readings) for readings in files]
    return max(points[0], key=lambda entity: sum(point[entity] for point in points))


def sure_entity_of(readings: Sequence[Reading]) -> str | None:
    """The file's entity type, where no other comes near."""
    (best, most), (_, second), *_ = sorted(signs(readings).items(), key=lambda item: -item[1])
    return best if most >= 3.5 and second <= 1 else None


def likely_entity_of(readings: Sequence[Reading]) -> str | None:
    """A person or an organization, where the file is clearly more like the one than like anything else."""
    (best, most), (_, second), *_ = sorted(signs(readings).items(), key=lambda item: -item[1])
    return best if best in ("person", "organization") and most >= 2.5 and most - second >= 1.4 else None
