"""Keys: digests that two records must share to be compared. The same in bulk and for one live record."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property

import numpy as np

from mdm.match.arrays import Digests, Ints, among, combine, items_of, mix, offsets_of
from mdm.match.comparators.base import Comparator, Entries
from mdm.match.evidence import Evidence
from mdm.match.frequencies import digests_from_text
from mdm.match.model import KeyPlan
from mdm.match.words import Words
from mdm.model.errors import ConfigError
from mdm.model.mistakes import Mistake, choices, must_be_one_of
from mdm.model.plugins import load_plugin

KEYED_TABLES = ("words", "given", "family")
"""The frequency tables that keys depend on: a text's are its rarest words, and names go in their usual order."""

_PHONETIC = ("soundex", "nysiis", "metaphone", "french")
_EMPTY = np.uint64(1)
_CUTS: Mapping[str, Callable[[Words, int], Words]] = {
    "first": Words.prefixes,
    "last": lambda words, length: words.mapped(lambda word: word[-length:]),
}


class KeyMaker:
    def __init__(self, evidence: Evidence) -> None:
        self.evidence = evidence
        self._parts: dict[str, Entries] = {}

    def part(self, spec: str) -> Entries:
        """A part is written `attribute.part:transform`; an attribute alone stands for its first part."""
        if spec not in self._parts:
            self._parts[spec] = self._make_part(spec).present()
        return self._parts[spec]

    def entries(self, plan: KeyPlan) -> Entries:
        record, digest = self.unmixed(plan)
        return Entries(record, mix(digest))

    def entries_of_all(self, plans: Sequence[KeyPlan]) -> Entries:
        """One plan's after another's."""
        record, digest = map(np.concatenate, zip(*map(self.unmixed, plans), strict=True))
        return Entries(record, mix(digest))

    def unmixed(self, plan: KeyPlan) -> Entries:
        """In the form in which the plan lists the blocks that were too large."""
        fill = plan.empty == "group"
        first = self._filled(self.part(plan.parts[0])) if fill else self.part(plan.parts[0])
        entries = Entries(first.record, first.digest + _salt(plan.name))
        for spec in plan.parts[1:]:
            entries = self._joined(entries, self._filled(self.part(spec)) if fill else self.part(spec))
        for spec, oversized in zip(plan.split_by, plan.oversized, strict=False):
            if len(rows := among(entries.digest, digests_from_text(oversized))):
                self.split(entries, rows, spec)
        return entries

    def split(self, entries: Entries, rows: Ints, spec: str) -> None:
        """The first value of a further part divides these entries' blocks; those who lack it stay together."""
        further = self.part(spec)
        dense = np.zeros(self.evidence.records, np.uint64)
        dense[further.record[::-1]] = further.digest[::-1]
        entries.digest[rows] = combine(entries.digest.take(rows), dense.take(entries.record.take(rows)))

    def _joined(self, left: Entries, right: Entries) -> Entries:
        if len(left.record) == len(right.record) == self.evidence.records == 1:
            return Entries(left.record, combine(left.digest, right.digest)).present()
        if (right.record[1:] == right.record[:-1]).any():
            rows, others = items_of(offsets_of(right.record, self.evidence.records), left.record)
            return Entries(left.record.take(rows), combine(left.digest.take(rows), right.digest.take(others)))
        dense = np.zeros(self.evidence.records, np.uint64)
        dense[right.record] = right.digest
        other = dense.take(left.record)
        return Entries(left.record, combine(left.digest, other) * (other != 0)).present()

    def _filled(self, entries: Entries) -> Entries:
        lacking = np.setdiff1d(np.arange(self.evidence.records), entries.record)
        at = np.searchsorted(entries.record, lacking)
        return Entries(np.insert(entries.record, at, lacking), np.insert(entries.digest, at, _EMPTY))

    @cached_property
    def _known(self) -> dict[str, tuple[Comparator, str]]:
        known: dict[str, tuple[Comparator, str]] = {}
        for comparator in self.evidence.comparators:
            names = [*comparator.values.parts, *comparator.derived_parts()]
            known |= {comparator.name: (comparator, names[0])} | {
                f"{comparator.name}.{name}": (comparator, name) for name in names
            }
        return known

    def _make_part(self, spec: str) -> Entries:
        path, _, transform = spec.partition(":")
        must_be_one_of(path, self._known, "key part")
        comparator, name = self._known[path]
        part = comparator.values.parts.get(name)
        if part:
            return Entries(comparator.values.record, _transformed(part.words, transform).digest.take(part.codes))
        if transform:
            raise Mistake((), f"'{path}' takes no transform.")
        return comparator.derived(name)


@cache
def _salt(name: str) -> Digests:
    return Words.of([name]).digest


def _transformed(words: Words, transform: str) -> Words:
    if not transform:
        return words
    cut = transform.rstrip("0123456789")
    if cut in _CUTS and transform[len(cut) :].strip("0"):
        return _CUTS[cut](words, int(transform[len(cut) :]))
    if transform in _PHONETIC:
        from mdm.standardize import phonetics

        return words.mapped(getattr(phonetics, transform))
    try:
        return words.mapped(load_plugin("key", transform))
    except ConfigError as error:
        valid = choices(transform, ("first3", "last4", *_PHONETIC))
        raise Mistake((), f"there is no transform '{transform}'. {valid} As a plug-in: {error}") from None
