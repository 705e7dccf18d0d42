"""Writes standard parts as one line."""

from mdm.model.attributes import Kind
from mdm.standardize.locale import Locale
from mdm.standardize.reader import Parts


def write(kind: Kind, parts: Parts, locale: Locale) -> str:
    match kind:
        case "person_name":
            return _name(parts)
        case "address":
            return _address(parts, locale)
        case "business_name":
            trading = _join(" ", parts.get("trading_name"), parts.get("trading_legal_form"))
            return _join(" ", parts["name"], parts.get("legal_form"), _labelled("dba ", trading))
        case "phone":
            code = _labelled("+", parts.get("country"))
            return _join(" ", code, parts["number"], _labelled("x", parts.get("extension")))
        case "coordinates":
            return f"{parts['latitude']!r}, {parts['longitude']!r}"
        case "birth_date" | "date":
            return f"{parts['value'][:4]}-{parts['value'][4:6]}-{parts['value'][6:]}"
    return str(parts["value"])


def _join(separator: str, *pieces: str | None) -> str:
    return separator.join(filter(None, pieces))


def _labelled(label: str, part: str | None) -> str | None:
    return part and label + part


def _name(parts: Parts) -> str:
    """Hyphens hold together the words of one part."""
    given, middle, family = (parts.get(part, "").replace(" ", "-") for part in ("given", "middle", "family"))
    forenames = _join(" ", parts.get("title"), given, middle)
    if given and family:
        return _join(", ", family, forenames, parts.get("generation"))
    return _join(" ", forenames, family, parts.get("generation"))


def _address(parts: Parts, locale: Locale) -> str:
    settings, part = locale.settings, parts.get
    name = part("street_name")
    if name and name.isdigit() and settings["house_number_position"] == "first":
        name += "th" if name[-2:-1] == "1" else {"1": "st", "2": "nd", "3": "rd"}.get(name[-1], "th")
    type_first = settings["street_type_position"] == "first" and settings["house_number_position"] == "first"
    type_first |= settings["house_number_position"] == "last" and part("street_type") in locale["leading_street_types"]
    typed = (part("street_type"), name) if type_first else (name, part("street_type"))
    street = _join(" ", part("direction"), *typed)
    numbered = (street, part("house_number"))
    line = _join(" ", *(numbered if settings["house_number_position"] == "last" else reversed(numbered)))
    if settings["postcode_position"] == "before_city":
        place = _join(", ", _join(" ", part("postcode"), part("city")), part("region"))
    else:
        place = _join(", ", part("city"), _join(" ", part("region"), part("postcode")))
    box = _labelled(f"{next(iter(locale['po_boxes']), 'box')} ", part("po_box"))
    return _join(", ", part("extra"), _join(" ", line, _labelled("#", part("unit"))), box, place, part("country"))
