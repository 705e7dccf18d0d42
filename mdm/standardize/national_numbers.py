"""VAT numbers and national ids, whose rule depends on the record's country."""

import re
from functools import cache
from types import ModuleType

_VAT_PREFIXES = {"el": "gr", "xi": "gb"}
# These add the tax's name to the company's number, which people often leave off.
_REGISTER_AS_VAT = {"ch": "uid", "no": "orgnr"}
_VAT_SUFFIX = re.compile("(?<=[0-9]{9})(?:mwst|tva|iva|tpv|mva)$")
EUROPEAN_VAT = (
    "at", "be", "bg", "ch", "cy", "cz", "de", "dk", "ee", "es", "fi", "fr", "gb", "gr", "hr", "hu", "ie", "it", "lt",
    "lu", "lv", "mt", "nl", "no", "pl", "pt", "ro", "se", "si", "sk",
)  # fmt: skip
# The modules of python-stdnum for the numbers that a country gives its people, where they have a check digit.
NATIONAL_IDS = {
    "at": "vnr", "be": "nn bis", "bg": "egn pnf", "br": "cpf", "ca": "sin", "ch": "ssn", "cl": "rut", "cn": "ric",
    "cz": "rc", "do": "cedula", "ec": "ci", "ee": "ik", "es": "dni nie", "fi": "hetu", "fr": "nir", "gr": "amka",
    "hr": "oib", "ie": "pps", "il": "idnr", "in": "aadhaar", "is": "kennitala", "it": "codicefiscale", "jp": "in_",
    "lt": "asmens", "mx": "curp", "nl": "bsn", "no": "fodselsnummer", "pl": "pesel", "pt": "cc", "ro": "cnp",
    "se": "personnummer", "si": "emso", "sk": "rc", "th": "pin", "tr": "tckimlik", "ua": "rntrc", "za": "idnr",
}  # fmt: skip


@cache
def _module(country: str, name: str) -> ModuleType | None:
    from stdnum.util import get_cc_module

    module = get_cc_module(country, name)
    return module if isinstance(module, ModuleType) else None


def _vat_module(country: str) -> ModuleType | None:
    return _module(country, _REGISTER_AS_VAT.get(country, "vat"))


def vat_number(value: str, country: str) -> tuple[str, bool | None]:
    """The number with its country's prefix, and whether it keeps that country's rule. None if it has no rule."""
    value = _VAT_SUFFIX.sub("", value)
    stated = _VAT_PREFIXES.get(value[:2], value[:2])
    is_prefixed = stated.isalpha() and _vat_module(stated) is not None
    # A French or Mexican number may itself start with two letters, and a Swiss one starts with CHE.
    readings = [(stated, value[2:]), (stated, value)] * is_prefixed + [(country, value)]
    for code, number in readings:
        if (module := _vat_module(code)) and module.is_valid(number.upper()):
            return _prefixed(code, re.sub("[^a-z0-9]", "", module.compact(number.upper()).lower())), True
    if is_prefixed:
        return value, False
    if _vat_module(country):
        return _prefixed(country, value), False
    if len(fitting := vat_countries(value)) == 1:
        return vat_number(value, fitting[0])
    return value, None if re.search("[0-9]{5}", value) else False


def vat_countries(value: str) -> list[str]:
    """The European countries whose rule a number keeps."""
    return [code for code in EUROPEAN_VAT if (module := _vat_module(code)) and module.is_valid(value.upper())]


def _prefixed(country: str, number: str) -> str:
    return ("el" if country == "gr" else country) + number.removeprefix(country)


def keeps_national_rule(value: str, country: str) -> bool | None:
    """None for a number of another length or form, which may be of a document that has no rule here."""
    from stdnum.exceptions import InvalidChecksum, ValidationError

    verdict = None
    for name in NATIONAL_IDS.get(country, "").split():
        try:
            if module := _module(country, name):
                module.validate(value.upper())
                return True
        except InvalidChecksum:
            verdict = False
        except ValidationError:
            continue
    return verdict
