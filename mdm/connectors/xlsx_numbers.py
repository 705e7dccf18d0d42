"""A cell's number as text: a date as ISO 8601, a code with the zeros that its format shows, and no exponent."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Decimal
from functools import partial

from mdm.model.rows import text_of

Spelling = Callable[[str], str]

_BUILT_IN = dict.fromkeys(map(str, (*range(14, 18), 22, *range(27, 37), *range(50, 59))), "yyyy")
_BUILT_IN |= dict.fromkeys(map(str, (*range(18, 22), 45, 46, 47)), "hh")
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^\]]*\]|general|.', re.IGNORECASE | re.DOTALL)
_NUMBER = re.compile(r"[-+]?(\d{1,40}\.?\d{0,40}|\.\d{1,40})([eE][-+]?\d\d?)?", re.ASCII)


def spelling_of(number: str, code: str | None, from_1904: bool) -> Spelling:
    tokens = _TOKEN.findall((code or _BUILT_IN.get(number, ""))[:255])
    conditional = any(token.startswith(("[<", "[>", "[=")) for token in tokens)
    tokens = tokens[: tokens.index(";")] if ";" in tokens else tokens
    marks = {token.lower() for token in tokens}
    if marks & {"y", "d"} or ("m" in marks and not marks & {"h", "s", "[h]"}):
        return partial(_date, from_1904)
    if marks & {"h", "s"}:
        return partial(_time, from_1904)
    digits = [token for token in tokens if token in "0#"]
    if "0" not in digits[:-1] or marks & {",", "%", "e", "/", "@", "?"} or tokens.count(".") == 1:
        return plain
    mask = digits if conditional else [token for token in tokens if token[0] not in "[_*"]
    return partial(_masked, mask)


def plain(value: str) -> str:
    if not _NUMBER.fullmatch(value):
        return value
    number = Decimal(value)
    # Excel shows 15 digits. The 16th and 17th that it writes are noise from binary fractions.
    if number != number.to_integral_value() or "e" in value.lower():
        number = Decimal(f"{number:.15g}")
    text = format(number, "f")
    return text.rstrip("0").removesuffix(".") if "." in text else text


def _masked(mask: list[str], value: str) -> str:
    if not (text := plain(value)).isdecimal():
        return text
    digits, shown = list(text), []
    last = next(at for at, token in enumerate(mask) if token in "0#")
    for at, token in reversed(list(enumerate(mask))):
        if token not in "0#":
            shown.append(token[1:] if token[0] == "\\" else token.strip('"'))
        elif digits:
            shown.append("".join(digits) if at == last else digits.pop())
        elif "0" in mask[: at + 1]:
            shown.append("0")
    return "".join(reversed(shown))


def _date(from_1904: bool, value: str) -> str:
    if not _NUMBER.fullmatch(value) or not 0 <= (days := float(value)) < 2_950_000:
        return plain(value)
    # Excel counts a 29 February 1900 that never was.
    start = datetime(1904, 1, 1) if from_1904 else datetime(1899, 12, 31 if days < 60 else 30)
    return text_of(start + timedelta(seconds=round(days * 86_400))) or value


def _time(from_1904: bool, value: str) -> str:
    if not _NUMBER.fullmatch(value) or not 0 <= float(value) < 1:
        return _date(from_1904, value)
    return (datetime.min + timedelta(seconds=round(float(value) * 86_400))).time().isoformat()
