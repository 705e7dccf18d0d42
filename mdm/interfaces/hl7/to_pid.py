"""A Patient, already masked, as a PID segment."""

from collections.abc import Mapping

from mdm.connectors.hl7.message import escaped
from mdm.connectors.hl7.pid import ADDRESS_USES, NAME_USES, SEXES
from mdm.connectors.patients.resources import Json
from mdm.interfaces.hl7.replies import segment

_PHONE_USES = {"work": "WPN", "mobile": "PRS", "temp": "VHN"}
_YES_OR_NO = {True: "Y", False: "N", None: ""}


def pid_of(number: int, identifiers: list[str], patient: Json, ssn: str | None) -> str:
    def day(name: str) -> str:
        return str(patient.get(name, "")).replace("-", "")

    contacts = [point for point in patient.get("telecom", ()) if point.get("use") != "old"]
    order = patient.get("multipleBirthInteger")
    fields = {
        1: str(number),
        3: "~".join(identifiers),
        5: "~".join(map(_name, patient.get("name", ()))),
        6: "~".join(escaped(extension["valueString"]) for extension in patient.get("extension", ())),
        7: day("birthDate"),
        8: _code(SEXES, patient.get("gender")),
        11: "~".join(map(_address, patient.get("address", ()))),
        13: "~".join(_contact(point) for point in contacts if point.get("use") != "work"),
        14: "~".join(_contact(point) for point in contacts if point.get("use") == "work"),
        19: escaped(ssn),
        24: "Y" if order else _YES_OR_NO[patient.get("multipleBirthBoolean")],
        25: escaped(order),
        29: day("deceasedDateTime"),
        30: "Y" if day("deceasedDateTime") else _YES_OR_NO[patient.get("deceasedBoolean")],
    }
    return segment("PID", fields)


def _code(meanings: Mapping[str, str], meaning: str | None) -> str:
    return next((code for code in meanings if meanings[code] == meaning), "")


def _components(*texts: str | None) -> str:
    return "^".join(map(escaped, texts)).rstrip("^")


def _name(name: Json) -> str:
    given, *middle = name.get("given") or [""]
    suffix, prefix = (" ".join(name.get(part, ())) for part in ("suffix", "prefix"))
    use = _code(NAME_USES, name.get("use", "official"))
    return _components(name.get("family") or name.get("text"), given, " ".join(middle), suffix, prefix, "", use)


def _address(address: Json) -> str:
    first, *rest = address.get("line") or [""]
    places = (address.get(part) for part in ("city", "state", "postalCode", "country"))
    return _components(first, ", ".join(rest), *places, _code(ADDRESS_USES, address.get("use")))


def _contact(point: Json) -> str:
    if point["system"] == "email":
        return _components("", "NET", "Internet", point["value"])
    use = point.get("use")
    return _components(point["value"], _PHONE_USES.get(use or "", "PRN"), "CP" if use == "mobile" else "PH")
