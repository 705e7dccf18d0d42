"""Business names: how alike they are, what tells them apart word by word, and their legal forms."""

from dataclasses import replace
from functools import cache, cached_property

import numpy as np
from rapidfuzz.distance import LCSseq

from mdm.match.arrays import Bools, Digests, Floats, Ints, among, is_first, pack, unpack, where_true
from mdm.match.business.alignment import Name, difference
from mdm.match.business.vocabulary import are_akin, listed
from mdm.match.comparators.text import TextComparator, graded_levels
from mdm.match.frequencies import FrequencyTable, Spread
from mdm.match.levels import MISSING, Comparison, Levels, Outcome
from mdm.match.priors import prior_levels, priors
from mdm.match.tokens import split
from mdm.match.values import Part
from mdm.match.vectors import Vectors
from mdm.match.words import Words

_PRIORS = priors("business_names")
LIKENESS = graded_levels(tuple(_PRIORS["likeness"]["m"]), tuple(_PRIORS["likeness"]["u"]))
WORDS, LEGAL_FORM = prior_levels("business_names", "words"), prior_levels("business_names", "legal_form")
_WORDS = {level.name: number for number, level in enumerate(WORDS, 1)}
_FORM = {level.name: number for number, level in enumerate(LEGAL_FORM, 1)}
_LEAST_ALIKE = np.array([0, *(_PRIORS["least_alike"].get(level.name, 0) for level in WORDS)], np.float32)
_AGREE = np.array([False, *(level.closeness >= 0.5 for level in WORDS)])
_ALIGNING = _PRIORS["aligning"]
_SHORT_NAME = 10
_LONGEST_NGRAM = 8


class BusinessNameComparator(TextComparator):
    """It has the keys of a text. Only the likeness has a weight; the words and the legal form tell sisters apart."""

    is_long = False

    def arrange(self) -> None:
        super().arrange()
        self.legal_form = self.values.parts["legal_form"]
        # A record's first name is its present, legal one.
        self.is_other_name = ~is_first(self.values.record)

    def prepare(self) -> None:
        shortest = min(max(int(self.number("shortest") or 3), 1), _LONGEST_NGRAM)
        longest = min(max(int(self.number("longest") or 3), shortest), _LONGEST_NGRAM)
        self.vectors = Vectors(self.squeezed, range(shortest, longest + 1), self.frequencies, "short")
        self._name_words = split(self.part.words)
        self._bearers: FrequencyTable = self.frequencies.of("words", self._name_words.digest)
        self._note_second_names()
        whole = Part(self.part.codes, self.squeezed)
        common, distinctive = (
            self.chances("text", whole, Spread(_PRIORS["same_name"][kind], personal=True))
            for kind in ("common", "distinctive")
        )
        self.chance = np.where(self._is_distinctive, distinctive, common)
        self._loose = np.zeros(len(self.values), bool)
        self._forms = self.legal_form.words.strings()
        if self.attribute.of_another:
            self.comparisons = (Comparison(self.name, "other", LIKENESS),)
            return
        self.comparisons = (
            Comparison(self.name, "business_name", LIKENESS),
            Comparison(f"{self.name}.words", "business_words", WORDS, key_part=self.name, weighs=False),
            Comparison(f"{self.name}.legal_form", "legal_form", LEGAL_FORM, weighs=False),
        )

    def read_loosely(self, records: Bools) -> None:
        """Marks the records whose names may have a word more or less than they should."""
        self._loose = records.take(self.values.record)
        self.values = replace(self.values, numbers={**self.values.numbers, "loose": self._loose.astype(np.float64)})

    def _note_second_names(self) -> None:
        codes = self.part.codes
        following = np.append(np.where(self.is_other_name[1:], codes[1:], 0), 0)[: len(codes)].astype(codes.dtype)
        self._second_name = np.where(self.is_other_name | (following == codes), 0, following)
        # As parts of the values, these keep a name apart from its like when records are compared in groups.
        parts = {"is_other": self.is_other_name, "second": self.squeezed.digest.take(self._second_name)}
        self.values = replace(self.values, numbers={name: part.astype(np.float64) for name, part in parts.items()})

    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        x, y = self.part.at(a, b)
        same = self.squeezed.digest.take(x) == self.squeezed.digest.take(y)
        cosine = np.ones(len(a), np.float32)
        if len(differing := where_true(~same)):
            cosine[differing] = self.vectors.cosine(x.take(differing), y.take(differing))
        words = np.where(x == y, _WORDS["same"], _WORDS["different"]).astype(np.uint8)
        aligned = where_true((x != y) & self._may_be_akin(x, y, cosine))
        words[aligned] = _WORDS["a word replaced"]
        aligned = aligned[~self._plainly_replaced(a.take(aligned), b.take(aligned), cosine.take(aligned))]
        words[aligned] = self._differences(a.take(aligned), b.take(aligned))
        equal = where_true(words == _WORDS["same"])
        distinctive = self._is_distinctive.take(x.take(equal)) & self._is_distinctive.take(y.take(equal))
        words[equal[~distinctive]] = _WORDS["same common words"]
        likeness = self._likeness(np.maximum(cosine, _LEAST_ALIKE.take(words)), same, x, y)
        if self.attribute.of_another:
            return [likeness]
        form, agree = np.full(len(a), MISSING, np.uint8), where_true(_AGREE.take(words))
        form[agree] = self._legal_forms(*self.legal_form.at(a.take(agree), b.take(agree)))
        form[equal[(form.take(equal) == MISSING) & self.implies_form.take(x.take(equal))]] = _FORM["same"]
        other_names = self.is_other_name.take(a).astype(np.uint8) + self.is_other_name.take(b)
        # Unlike a trading name, a former one has a legal form.
        renamed = (other_names == 1) & (words == _WORDS["same"]) & (form == _FORM["same"])
        words[renamed] = _WORDS["a former name"]
        words[equal[self._second_names_differ(a.take(equal), b.take(equal))]] = _WORDS["same, with other aliases"]
        by_other_names = agree[other_names.take(agree) == 2]
        words[by_other_names], form[by_other_names] = _WORDS["only other names agree"], MISSING
        return [likeness, *(Outcome(level, np.ones(len(a), np.float32)) for level in (words, form))]

    def _likeness(self, cosine: Floats, same: Bools, x: Ints, y: Ints) -> Outcome:
        steps = len(LIKENESS) - 1
        step = np.clip((1 - cosine) * steps, 0, steps - 1e-3)
        level = np.where(same, 1, step.astype(np.uint8) + 2).astype(np.uint8)
        return Outcome(
            level,
            np.where(same, np.maximum(self.chance.take(x), self.chance.take(y)), np.exp2(step % 1 - 0.5)).astype(
                np.float32
            ),
        )

    def _may_be_akin(self, x: Ints, y: Ints, cosine: Floats) -> Bools:
        """Aligning words is slow, so it is spared the names that plainly have none in common."""
        length_x, length_y = self.squeezed.length.take(x), self.squeezed.length.take(y)
        akin: Bools = cosine >= _ALIGNING["from"]
        short = where_true(~akin & (np.minimum(length_x, length_y) <= _SHORT_NAME))
        x, y = x.take(short), y.take(short)
        starts = self.squeezed.bytes[:, 0]
        one_start = (starts.take(x) == starts.take(y)) | (np.minimum(starts.take(x), starts.take(y)) == ord("1"))
        words = self.squeezed
        possible = where_true(words.may_resemble(x, y))
        x, y = x.take(possible), y.take(possible)
        akin[short.take(possible)] = (
            one_start.take(possible) | words.one_holds_other(x, y) | (words.edits(x, y, 1) == 1)
        )
        return akin

    def _plainly_replaced(self, a: Ints, b: Ints, cosine: Floats) -> Bools:
        """Most pairs are of strangers who share a common word, and each has too many letters of its own."""
        plain: Bools = (cosine < _ALIGNING["plainly_replaced_below"]) & ~self._loose.take(a) & ~self._loose.take(b)
        x, y = self.part.at(a[plain], b[plain])
        shorter = np.minimum(self.squeezed.length.take(x), self.squeezed.length.take(y))
        plain[where_true(plain)] = shorter - self.squeezed.score(x, y, LCSseq.similarity) >= _ALIGNING["letters"]
        return plain

    def _differences(self, a: Ints, b: Ints) -> Levels:
        """Each distinct pair of values is aligned once."""
        if not len(a):
            return np.zeros(0, np.uint8)
        rows = np.concatenate((a, b))
        values, position = np.unique(
            pack(self.part.codes.take(rows), self.legal_form.codes.take(rows) * np.int32(2) + self._loose.take(rows)),
            return_inverse=True,
        )
        codes, forms = unpack(values)
        names = [
            Name.of(text, self._forms[form // 2], form % 2 == 1)
            for text, form in zip(self.part.words.strings(codes), forms.tolist(), strict=True)
        ]
        pairs, pair = np.unique(pack(position[: len(a)], position[len(a) :]), return_inverse=True)
        bearers = self._bearers_of(names)
        levels = [
            _WORDS[difference(names[left], names[right], bearers)]
            for left, right in zip(*(side.tolist() for side in unpack(pairs)), strict=True)
        ]
        return np.array(levels, np.uint8).take(pair)

    def _second_names_differ(self, a: Ints, b: Ints) -> Bools:
        """A company that takes over another's name has another former name."""
        x, y = self._second_name.take(a), self._second_name.take(b)
        differ: Bools = (x != 0) & (y != 0) & (x != y)
        if len(both := where_true(differ)):
            differ[both] = ~_AGREE.take(self._differences(a.take(both) + 1, b.take(both) + 1))
        return differ

    def _legal_forms(self, a: Ints, b: Ints) -> Levels:
        pairs, pair = np.unique(pack(a, b), return_inverse=True)
        forms = ([self._forms[code] for code in side.tolist()] for side in unpack(pairs))
        return np.array(list(map(_form_level, *forms)), np.uint8).take(pair)

    def _bearers_of(self, names: list[Name]) -> dict[str, float]:
        words = list({word for name in names for word in name.words})
        return dict(zip(words, self._bearers.counts_of(split(Words.of(words)).digest).tolist(), strict=True))

    @cached_property
    def _is_distinctive(self) -> Bools:
        """By code, whether the name has a word that an unrelated firm is unlikely to choose."""
        code, digest = self._name_words
        rare = self._bearers.counts_of(digest) <= _PRIORS["distinctive_word"]["names"]
        rare[among(digest, _digests("commonplace", "sisters", "joining"))] = False
        return np.bincount(code[rare], minlength=len(self.part.words)) > 0

    @cached_property
    def implies_form(self) -> Bools:
        """By code, whether the name's words are those of a legal entity, as "Trust" is."""
        code, digest = self._name_words
        return np.bincount(code[among(digest, _digests("corporate"))], minlength=len(self.part.words)) > 0


def _form_level(a: str, b: str) -> int:
    if not a or not b:
        return _FORM["one has none"] if a or b else MISSING
    return _FORM["same" if a == b else "akin" if are_akin(a, b) else "different"]


@cache
def _digests(*lists: str) -> Digests:
    return np.sort(split(Words.of(word for name in lists for word in listed(name))).digest)
