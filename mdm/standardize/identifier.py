"""Identifiers, with the validity rule of their issuer."""

import re
from collections.abc import Callable
from functools import cache

import polars as pl

from mdm.model.errors import ConfigError
from mdm.standardize.reader import Context, Parts, ValueReader, schema_of
from mdm.standardize.text import MAX_LENGTH, compact

_SSN = "[0-9]{9}"
_NEVER_ISSUED = "^(?:000|666|9|...00)|0000$"
_STDNUM_MODULES = {
    "nhs": "gb.nhs", "utr": "gb.utr", "ein": "us.ein", "itin": "us.itin", "nir": "fr.nir", "siren": "fr.siren",
    "siret": "fr.siret", "abn": "au.abn", "acn": "au.acn", "tfn": "au.tfn", "sin": "ca.sin", "vat": "vatin",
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


def is_register(issuer: str | None) -> bool:
    """Whether two valid numbers that differ are two entities, even one digit apart: sisters get the next number."""
    return (issuer or "").lower() in _REGISTERS


def is_ssn(issuer: str | None) -> bool:
    return issuer is not None and issuer.lower() in ("ssn", "us.ssn")


@cache
def validity_rule(issuer: str | None) -> Callable[[str], bool] | None:
    """An issuer is `ssn`, a short name such as `nhs`, or a module of python-stdnum such as `nl.bsn`."""
    if is_ssn(issuer):
        return lambda value: bool(re.fullmatch(_SSN, value)) and not re.search(_NEVER_ISSUED, value)
    name = _STDNUM_MODULES.get((issuer or "").lower(), (issuer or "").lower())
    if name not in _STDNUM_MODULES.values() and not re.fullmatch(r"[a-z]{2}\.\w+", name):
        return None
    from stdnum.util import get_cc_module

    country, _, number = name.rpartition(".")
    module = get_cc_module(country, number) if country else __import__(f"stdnum.{name}", fromlist=["is_valid"])
    if module is None or not hasattr(module, "is_valid"):
        raise ConfigError(f"issuer '{issuer}' is not a module of python-stdnum. Correct it, or use a name with no dot")
    is_valid = module.is_valid
    return lambda value: bool(is_valid(value.upper()))


class IdentifierReader(ValueReader):
    schema = schema_of(["value", "valid"])
    repeats = False

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        listed = context.locale.placeholders("identifier")
        self._placeholders = context.locale.filler_numbers | {entry.replace(" ", "") for entry in listed}
        self._rule = validity_rule(context.issuer)

    def one(self, text: str) -> Parts:
        text = text[:MAX_LENGTH].strip()
        value = compact(text[:-2] if re.fullmatch(r"[0-9]{4,}\.0", text) else text)[:MAX_LENGTH]
        if is_ssn(self.context.issuer) and len(value) == 8 and value.isdigit():
            value = f"0{value}" if "-" not in text else value  # A spreadsheet drops the leading zero.
        if not value or value in self._placeholders:
            return {}
        return {"value": value, "valid": self._rule is None or self._rule(value)}

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame] | None:
        ssn = is_ssn(self.context.issuer)
        value = texts.str.replace_all("-", "", literal=True)
        value = value if ssn else value.str.to_lowercase()
        plain = value.str.contains(f"^{_SSN}$") if ssn else texts.str.contains("^[A-Za-z0-9][A-Za-z0-9-]*$")
        plain &= ~value.is_in(list(self._placeholders)) & (texts.str.len_bytes() <= MAX_LENGTH)
        if self._rule and not ssn:
            plain &= pl.Series([False])
        valid = ~value.str.contains(_NEVER_ISSUED) if ssn else plain
        return plain, pl.DataFrame({"value": value, "valid": valid})
