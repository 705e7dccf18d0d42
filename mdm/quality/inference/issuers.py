"""Whether a column's values bear out the issuer that its name gives."""

from collections.abc import Sequence

from mdm.quality.inference import shapes
from mdm.quality.inference.column import Column
from mdm.standardize.identifier import UNCHECKED, is_ssn, validity_rule
from mdm.standardize.national_numbers import EUROPEAN_VAT, NATIONAL_IDS, keeps_national_rule, vat_number
from mdm.standardize.text import compact

# Of issuers whose short names have other meanings too: at a bank, a CIF is a customer's number.
_FORMS = {
    **dict.fromkeys(("charter", "rssd", "cik", "crd", "nmls"), r"[a-z]?\d{1,10}"),
    "fdic": r"\d{1,6}",
    "ccn": r"\d[\da-z]{4,5}",
    "cif": r"(es)?[a-w][- ]?\d[\d.]{6,8}-?[\da-j]",
}
_VALUES_CHECKED = 100
_FEWEST_FAILURES = 5
_BEYOND_CHANCE = 0.85
_USUAL_SHARE_OF_900S = 0.05


def has_form_of(column: Column, issuer: str | None) -> bool:
    form = _FORMS.get(issuer or "")
    return form is None or (column.share(form) >= 0.6 and (column.height <= 20 or len(column.distinct) > 5))


def issuer_of(column: Column) -> str | None:
    named = column.header.issuer
    if named in ("national_id", "tax_id") and column.share(shapes.SSN) >= 0.5:
        return "ssn"
    if named == "ssn" and column.values and column.share(shapes.NINE_DIGITS) < 0.5:
        return "nir" if column.share(r"[12]( ?[\dab]){12,14}") >= 0.5 else None
    return named


def checked_or_not(issuer: str | None, columns: Sequence[Column]) -> str | None:
    """An invalid number is no evidence, so a rule that the column as a whole does not keep must not apply to it."""
    rule = validity_rule(issuer)
    if not rule and issuer not in ("vat", "national_id"):
        return issuer
    values = {compact(value) for column in columns for value in column.distinct[:_VALUES_CHECKED]}
    values = {value for value in values if len(set(value)) > 2}  # Not 000-00-0000.
    if is_ssn(issuer):
        # Taxpayers who have no SSN get a number in the 900s, and so do made-up people.
        failures, tolerated = sum(len(value) == 9 and value[0] == "9" for value in values), _USUAL_SHARE_OF_900S
    elif not rule:
        failures, tolerated = _national_failures(issuer, values), 0.5
    else:
        failures, tolerated = sum(not rule(value) for value in values), 0.5
    is_unchecked = failures >= _FEWEST_FAILURES and failures > tolerated * len(values)
    return f"{issuer}{UNCHECKED}" if is_unchecked else issuer


def _national_failures(issuer: str | None, values: set[str]) -> int:
    """The countries are not known here, and a made-up number often keeps the rule of one country or another."""
    if issuer == "vat":
        passing = [{value for value in values if vat_number(value, code)[1]} for code in EUROPEAN_VAT]
    else:
        passing = [{value for value in values if keeps_national_rule(value, code)} for code in NATIONAL_IDS]
    anywhere = set[str]().union(*passing)
    return len(values) - (len(anywhere) if len(anywhere) >= _BEYOND_CHANCE * len(values) else max(map(len, passing)))
