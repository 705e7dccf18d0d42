"""Values with no inner structure: sex, codes, labels and free text.

A sex is `f`, `m` or `x`. A code loses punctuation and spaces, a string loses punctuation, and a text keeps both.
A measure keeps its point, stroke and sign in all of them, so 2.5 is not 25. Many Chinese characters sound alike, so a
text that has some ends in a made-up word, which is the same only for the same characters.
"""

import re
import zlib
from string import ascii_lowercase

import polars as pl

from mdm.standardize.reader import Context, Parts, ValueReader
from mdm.standardize.text import MAX_LENGTH, fold, squeeze, unescape, words

_TAG = re.compile(r"</?(?:br|p|b|i|u|em|strong|span|div|li|ul|ol|sub|sup) ?/?>")
_MEASURE = re.compile(
    r"(?<![\w.,/])((?:(?<!\S)-)?(?:\d{1,3}[.,]\d\d?|0[.,]\d+|(?<!\S)\.\d+)|\d\d?/\d\d?)(?![.,/]?\d)", re.ASCII
)
_HAN = re.compile("[\u3400-\u9fff]")
_MICRO = re.compile("\N{GREEK SMALL LETTER MU}(?=[a-z])")
_OHM = re.compile(r"(?<=\d) ?([Mmk]?) ?[\N{GREEK CAPITAL LETTER OMEGA}\N{OHM SIGN}](?!\w)", re.IGNORECASE)


def _folded(text: str) -> str:
    """Spells out the signs of units first. Folded, micro and mega would both be milli."""
    if not (text := unescape(text)).isascii():
        text = _OHM.sub(lambda found: f" {found[1].replace('M', 'meg')}ohm", text)
        text = _MICRO.sub("u", text.lower())
    return fold(text)


def _word_for_characters(text: str) -> str:
    if not (characters := sorted(set(_HAN.findall(text)))):
        return ""
    digest = zlib.crc32("".join(characters).encode())
    return " " + "".join(ascii_lowercase[digest // 26**place % 26] for place in range(6))


class SexReader(ValueReader):
    def one(self, text: str) -> Parts:
        value = self.context.locale["sexes"].get(words(text[:MAX_LENGTH].removesuffix(".0")))
        return {"value": value} if value else {}


class LabelReader(ValueReader):
    """A `string` keeps its words apart. A `code` does not, so AB-12 is AB12."""

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._separator = "" if field == "code" else " "
        self._placeholders = {entry.replace(" ", self._separator) for entry in context.locale.placeholders("text")}

    def one(self, text: str) -> Parts:
        pieces = _MEASURE.split(_folded(text))
        kept = (piece.replace(",", ".") if n % 2 else words(piece) for n, piece in enumerate(pieces))
        value = self._separator.join(" ".join(kept).split())
        return {"value": value} if value and value not in self._placeholders else {}

    def ordinary(self, texts: pl.Series) -> tuple[pl.Series, pl.DataFrame]:
        lowered = texts.str.to_lowercase()
        plain = texts.str.contains(f"^[A-Za-z0-9]+(?:{self._separator}[A-Za-z0-9]+)*$")
        return plain & ~lowered.is_in(list(self._placeholders)), lowered.to_frame("value")


class TextReader(ValueReader):
    """Punctuation stays, since it holds a model number or a decimal together."""

    def __init__(self, context: Context, field: str) -> None:
        super().__init__(context, field)
        self._placeholders = context.locale.placeholders("text")

    def one(self, text: str) -> Parts:
        # A space after each & and < leaves nothing that a second pass could take for markup.
        value = squeeze(_TAG.sub(" ", _folded(text)).replace("&", " & ").replace("<", "< "))
        named = words(value[:MAX_LENGTH])
        is_given = (named or len(value) > MAX_LENGTH) and named not in self._placeholders
        return {"value": value + _word_for_characters(text)} if is_given else {}
