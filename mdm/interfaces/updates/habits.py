"""How a system spells its values, as learnt from its own records."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import date

from mdm.model.fields import FieldType

_DATE_FORMATS = [
    *(mark.join(order) for order in (("%m", "%d", "%Y"), ("%d", "%m", "%Y"), ("%Y", "%m", "%d")) for mark in "/-. "),
    *(mark.join(order) for order in (("%-m", "%-d", "%Y"), ("%-d", "%-m", "%Y")) for mark in "/."),
    *("%Y%m%d", "%d%m%Y", "%m%d%Y", "%d %b %Y", "%-d %b %Y", "%d-%b-%Y", "%-d %B %Y", "%b %-d, %Y", "%B %-d, %Y"),
    *("%m/%d/%y", "%d/%m/%y", "%d-%b-%y"),
]
_CODED = ("sex", "country", "region", "title", "generation")


class Habit:
    """Of one field. `spelt` gives the golden spelling of one of the system's own."""

    def __init__(self, kind: FieldType, texts: Iterable[str], spelt: Callable[[str], str | None]) -> None:
        self._spelt, counts = spelt, Counter(texts)
        cased = [text for text in counts if text.upper() != text.lower()]
        self._is_upper = len(cased) >= 3 and kind != "email" and all(text.isupper() for text in cased)
        self._codes = {spelt(text): text for text, _ in reversed(counts.most_common())} if kind in _CODED else {}
        formats: Counter[str] = Counter()
        for text in list(counts)[:50] if kind in ("birth_date", "date") else ():
            formats.update(form for form in _DATE_FORMATS if _dated(spelt(text), form).upper() == text.upper())
        self._formats = [form for form, _ in formats.most_common(2)]
        is_digits = kind in ("phone", "identifier", "postcode")
        layouts = Counter(re.sub(r"\d", "9", text) for text in counts.elements() if is_digits)
        self._layouts = [layout for layout, _ in layouts.most_common(3) if not re.search(r"[^\W\d]|[{}]", layout)]

    def spelling(self, golden: str) -> str:
        """The golden spelling itself, where none of the system's reads back as the same value."""
        fitting = (text for text in self._candidates(golden) if text and self._spelt(text) == golden)
        text = next(fitting, golden)
        return text.upper() if self._is_upper else text

    def _candidates(self, golden: str) -> Iterator[str | None]:
        yield self._codes.get(golden)
        yield from (_dated(golden, form) for form in self._formats)
        digits = re.sub(r"\D", "", golden)
        for layout in self._layouts:
            places = layout.count("9")
            # A national number has lost its country code, and may have gained a zero.
            for wanted in (digits[-places:], "0" + digits[1 - places :]):
                if len(wanted) == places:
                    yield layout.replace("9", "{}").format(*wanted)


def _dated(iso: str | None, form: str) -> str:
    with suppress(ValueError):
        return date.fromisoformat(iso or "").strftime(form)
    return ""
