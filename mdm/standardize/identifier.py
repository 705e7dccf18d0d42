"""Identifiers, with the validity rule of their issuer.

The value keeps its letters and digits. A run of six or more digits, such as `234567`, is invalid under any issuer.
So is a masked number, such as `***-**-1234`.
Leading zeros that a spreadsheet drops from a company's number or a GTIN make no difference, nor does an ISBN's length.
Besides the issuers listed below, these have a rule:

- `ssn`, `duns`, and any module of python-stdnum, such as `nl.bsn`.
- `vat`, by its prefix or else by the record's country. The standard form has the prefix. With neither, it gets that of
  the one European country whose rule it keeps. If it keeps several, it does not equal the prefixed number.
- `national_id`, by the record's country, for 37 countries. Only a wrong check digit is invalid, since a number of
  another form may be another document's.
"""

import re
from collections.abc import Callable
from functools import cache

import polars as pl

from mdm.model.errors import ConfigError
from mdm.standardize.national_numbers import NATIONAL_IDS, keeps_national_rule, vat_number
from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.rounding import ZERO_FILLED, unrounded
from mdm.standardize.text import MAX_LENGTH, compact

UNCHECKED = "_unchecked"
"""Ends the name of an issuer whose numbers are not held to its rule, as made-up numbers cannot be."""

_SSN = "[0-9]{9}"
_NEVER_ISSUED = "^(?:000|666|9|...00)|0000$"
_STDNUM_MODULES = {
    "nhs": "gb.nhs", "utr": "gb.utr", "ein": "us.ein", "itin": "us.itin", "nir": "fr.nir", "siren": "fr.siren",
    "siret": "fr.siret", "abn": "au.abn", "acn": "au.acn", "tfn": "au.tfn", "sin": "ca.sin",
    "gtin": "ean", "upc": "ean", "ean": "ean", "isbn": "isbn", "issn": "issn", "iban": "iban", "lei": "lei",
    "isin": "isin", "imei": "imei",
}  # fmt: skip
# VAT and other tax numbers are left out: a company has one in each country, and a group may share one.
_REGISTERS = {
    "lei", "duns", "ein", "siren", "siret", "abn", "acn", "company_number", "charity_number", "charter", "fdic", "rssd",
    "cik", "crd", "nmls", "uei", "cage", "npi", "ccn", "finess", "kvk", "cnpj", "cif", "cvr", "regon", "ogrn",
    "gtin", "upc", "ean", "isbn", "issn", "isin", "imei", "vin", "doi",
    "us.ein", "fr.siren", "fr.siret", "au.abn", "au.acn", "br.cnpj", "es.cif", "dk.cvr", "pl.regon", "ru.ogrn",
    "ch.uid", "no.orgnr", "se.orgnr", "fi.ytunnus", "jp.cn", "cn.uscc", "sg.uen", "at.businessid",
}  # fmt: skip
# One number is written with and without leading zeros. These are its lengths in full; with none, the zeros are dropped.
_LENGTHS: dict[str, tuple[int, ...]] = {
    **dict.fromkeys(("cik", "rssd", "fdic", "charter", "crd", "nmls"), ()),
    **dict.fromkeys(("gtin", "upc", "ean"), (8, 12, 13, 14)),
    **dict.fromkeys(("ein", "duns", "siren", "acn"), (9,)),
    **dict.fromkeys(("siret", "cnpj"), (14,)),
    **dict.fromkeys(("company_number", "kvk"), (8,)),
}
_MOST_ZEROS_LOST = 3
_MASK = "[*•#]{2}|^[Xx]{3}[Xx -]*[0-9]{2,4}$"
# Typed to get past a required number. Each may also be somebody's, so it is kept and marked.
_RUNS = frozenset(
    (cycle * 12)[start : start + length]
    for cycles, starts, shortest in ((("0123456789", "9876543210"), 10, 6), (("12", "123", "1234", "12345"), 1, 8))
    for cycle in cycles
    for start in range(starts)
    for length in range(shortest, 15)
) | {"111223333", "112233445"}


def issuer_named(issuer: str | None) -> str:
    """In lower case, and the same whether or not its numbers are checked."""
    return (issuer or "").lower().removesuffix(UNCHECKED)


def is_register(issuer: str | None) -> bool:
    """Whether two valid numbers that differ are two entities, even one digit apart: sisters get the next number."""
    return issuer_named(issuer) in _REGISTERS


def is_ssn(issuer: str | None) -> bool:
    return issuer_named(issuer) in ("ssn", "us.ssn")


@cache
def validity_rule(issuer: str | None) -> Callable[[str], bool] | None:
    """An issuer is `ssn`, a short name such as `nhs`, or a module of python-stdnum such as `nl.bsn`."""
    if (issuer or "").lower().endswith(UNCHECKED):
        return None
    if is_ssn(issuer):
        return lambda value: bool(re.fullmatch(_SSN, value)) and not re.search(_NEVER_ISSUED, value)
    if issuer_named(issuer) == "duns":  # It has no check digit. Four more digits may name an account.
        return lambda value: bool(re.fullmatch("[0-9]{9}(?:[0-9]{4})?", value))
    name = _STDNUM_MODULES.get((issuer or "").lower(), (issuer or "").lower())
    if name not in _STDNUM_MODULES.values() and not re.fullmatch(r"[a-z]{2}\.\w+", name):
        return None
    from stdnum.util import get_cc_module

    country, _, number = name.rpartition(".")
    module = get_cc_module(country, number) if country else __import__(f"stdnum.{name}", fromlist=["is_valid"])
    if module is None or not hasattr(module, "is_valid"):
        raise ConfigError(f"issuer '{issuer}' is not a module of python-stdnum. Correct it, or use a name with no dot")
    is_valid = module.is_valid
    if name == "lei":  # stdnum tests only the check digits, which one in 97 codes of any other sort pass.
        return lambda value: len(value) == 20 and bool(is_valid(value.upper()))
    return lambda value: bool(is_valid(value.upper()))


class IdentifierReader(ValueReader):
    schema = schema_of(["value", "valid"])
    repeats = False

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        listed = context.locale.placeholders("identifier")
        self._placeholders = context.locale.filler_numbers | {entry.replace(" ", "") for entry in listed}
        self._rule = validity_rule(context.issuer)
        self._issuer = issuer_named(context.issuer)
        self._is_checked = not (context.issuer or "").lower().endswith(UNCHECKED)

    def one(self, text: str) -> Parts:
        text = text[:MAX_LENGTH].strip()
        text = unrounded(text[:-2] if re.fullmatch(r"[0-9]{4,}\.0", text) else text)
        value = compact(text)[:MAX_LENGTH]
        if is_ssn(self._issuer) and len(value) == 8 and value.isdigit():
            value = f"0{value}" if "-" not in text else value  # A spreadsheet drops the leading zero.
        if not value or value in self._placeholders:
            return {}
        is_void, value = value in _RUNS or bool(re.search(_MASK, text)), self._in_one_form(value)
        if self._issuer == "vat":
            value, verdict = vat_number(value, self.context.locale.code)
        elif self._issuer == "national_id":
            verdict = keeps_national_rule(value, self.context.locale.code) if self._is_checked else None
        else:
            verdict = self._rule(value) if self._rule else None
        return {"value": value, "valid": not is_void and (verdict is not False or not self._is_checked)}

    def _in_one_form(self, value: str) -> str:
        """Two forms of a register's number would otherwise be taken for two entities."""
        if self._issuer == "isbn" and len(value) == 10 and self._rule and self._rule(value):
            from stdnum import isbn

            return str(isbn.to_isbn13(value.upper()))
        if self._issuer not in _LENGTHS or not value.isdigit():
            return value
        digits = value.lstrip("0") or value
        length = next((length for length in _LENGTHS[self._issuer] if length >= len(digits)), len(digits))
        return digits.zfill(length) if length - len(digits) <= _MOST_ZEROS_LOST else value

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame] | None:
        if self._issuer == "vat" or (self._issuer == "national_id" and self.context.locale.code in NATIONAL_IDS):
            return None
        ssn = is_ssn(self._issuer)
        value = texts.str.replace_all("-", "", literal=True)
        value = value if ssn else value.str.to_lowercase()
        plain = value.str.contains(f"^{_SSN}$") if ssn else texts.str.contains("^[A-Za-z0-9][A-Za-z0-9-]*$")
        plain &= ~value.is_in([*self._placeholders, *_RUNS]) & (texts.str.len_bytes() <= MAX_LENGTH)
        if not ssn:
            plain &= ~texts.str.contains(f"{ZERO_FILLED}|{_MASK}")
            plain &= value.str.contains("^[0-9]{9}$") if self._issuer == "duns" else self._rule is None
        if (lengths := _LENGTHS.get(self._issuer)) is not None:
            plain &= ~value.str.starts_with("0") & (value.str.len_bytes().is_in(lengths) if lengths else True)
        valid = ~value.str.contains(_NEVER_ISSUED) if ssn and self._rule else plain
        return plain, pl.DataFrame({"value": value, "valid": valid})
