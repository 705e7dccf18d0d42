"""A child's place among those of one birth, and whether there were several.

A birth order is written like `2`, `second` or `Twin B`, and a multiple birth like `Y`, `twin` or `singleton`.
"""

import re

from mdm.standardize.reader import Parts, ValueReader
from mdm.standardize.text import MAX_LENGTH, words

_ORDINALS = ("first", "second", "third", "fourth", "fifth", "sixth", "seventh", "eighth")
_ORDERS = {spelling: str(order) for order, word in enumerate(_ORDINALS, 1) for spelling in (word, chr(96 + order))}
_NUMBERED = re.compile(r"0*([1-8])(?:st|nd|rd|th| 0| of [2-8]| [2-8])?")
_CHILD = re.compile("^(?:twin|triplet|baby|infant) ")
_ANSWERS = {
    **dict.fromkeys(("j", "ja", "oui", "si", "sim", "quadruplet", "quadruplets"), "y"),
    **dict.fromkeys(("nein", "nee", "non", "nao"), "n"),
    **dict.fromkeys(("y", "yes", "t", "true", "twin", "twins", "triplet", "triplets", "multiple"), "y"),
    **dict.fromkeys(("n", "no", "f", "false", "0", "single", "singleton"), "n"),
    # A flag's 1 means yes and a count's 1 means no. Yes is the safe reading: it only asks for more proof.
    **dict.fromkeys("12345678", "y"),
}


class BirthOrderReader(ValueReader):
    def one(self, text: str) -> Parts:
        text = _CHILD.sub("", words(text[:MAX_LENGTH]))
        numbered = _NUMBERED.fullmatch(text)
        order = numbered[1] if numbered else _ORDERS.get(text)
        return {"value": order} if order else {}


class MultipleBirthReader(ValueReader):
    def one(self, text: str) -> Parts:
        answer = _ANSWERS.get(words(text[:MAX_LENGTH].removesuffix(".0")))
        return {"value": answer} if answer else {}
