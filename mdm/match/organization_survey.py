"""Works out from the records whether they are of sites or of companies, and how exactly their names are written."""

from concurrent.futures import Executor
from itertools import compress
from typing import cast

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, is_first, order_by, where_true
from mdm.match.comparators.business_name import BusinessNameComparator
from mdm.match.corpus import Corpus, Excerpt
from mdm.match.model import Organizations
from mdm.match.priors import priors
from mdm.match.safeguards.base import Pairs
from mdm.match.safeguards.organizations import EQUAL, apart, share_a_contact
from mdm.match.scoring import Scorer
from mdm.model.matching import AttributeMatching

_LIMITS, _LOOSE = priors("business_names")["survey"], priors("business_names")["loose_names"]
_USUAL = AttributeMatching()


def survey_organizations(corpus: Corpus, pool: Executor) -> None:
    """Notes the findings in the model. Each is drawn only from the names that it applies to, those with a legal form
    or those without, so that a file of shops and a file of companies do not speak for each other."""
    model, attributes = corpus.model, corpus.records.attributes
    named = [each.name for each in attributes if each.kind == "business_name" and not each.of_another]
    named = [
        name for name in named if model.settings.attributes.get(name, _USUAL).comparator in (None, "business_name")
    ]
    if not named:
        return
    model.organizations = _Survey(corpus, named[-1], pool).findings()
    for names in corpus.whole().evidence.comparators if corpus.records.fit else ():
        if isinstance(names, BusinessNameComparator):
            names.read_loosely(corpus.records.systems.among(model.organizations.loosely_named))


def _described(excerpt: Excerpt, attribute: str) -> tuple[Ints, Digests, Bools, Digests]:
    """Each named record, its name, whether that has a legal form, and its door."""
    evidence = excerpt.evidence
    names = cast(BusinessNameComparator, evidence.comparator(attribute))
    rows = where_true(~names.is_other_name)
    record, code = names.values.record.take(rows), names.part.codes.take(rows)
    has_form = (names.legal_form.codes.take(rows) != 0) | names.implies_form.take(code)
    door = np.zeros(evidence.records, np.uint64)
    for comparator in evidence.comparators:
        if comparator.attribute.kind == "address":
            door[comparator.values.record] = comparator.derived("line").digest
    return excerpt.numbers.take(record), names.squeezed.digest.take(code), has_form, door.take(record)


class _Survey:
    def __init__(self, corpus: Corpus, attribute: str, pool: Executor) -> None:
        self.corpus, self.attribute, self.pool = corpus, attribute, pool
        slices = map(lambda excerpt: _described(excerpt, attribute), corpus.slices(pool))  # noqa: C417
        columns = list(map(np.concatenate, zip(*slices, strict=True)))
        order = order_by(columns[0])
        self.record, self.name, self.has_form, self.door = (columns.pop(0).take(order) for _ in range(len(columns)))

    def findings(self) -> Organizations:
        a, b, name = _neighbours(np.where(self.has_form, self.name, 0), then=self.door)
        pairs, _ = self._compared(a, b)
        elsewhere, in_touch = apart(pairs) & ~pairs.differ("legal_form"), share_a_contact(pairs)
        of_chain = (np.bincount(name, elsewhere) + 1 >= _LIMITS["chain_addresses"]).take(name)
        branches = int((elsewhere & of_chain).sum())
        moves, namesakes = (int((elsewhere & ~of_chain & each).sum()) for each in (in_touch, ~in_touch))
        registered = self.has_form.sum() > _LIMITS["registered_share"] * len(self.has_form)
        are_companies = (registered or moves >= _LIMITS["least_moves"]) and branches <= moves + namesakes
        return Organizations(
            are="company" if are_companies else "site",
            move=moves >= max(_LIMITS["least_moves"], namesakes / _LIMITS["namesakes_per_move"]),
            loosely_named=self._loosely_named(),
        )

    def _loosely_named(self) -> list[str]:
        a, b, _ = _neighbours(np.where(self.has_form, 0, self.door), then=np.zeros_like(self.door))
        pairs, one_start = self._compared(a, b)
        alike = pairs.within("street", 0.8) & ~pairs.differ("place") & ~pairs.differ("business_words")
        systems = self.corpus.records.systems
        first, second = (systems.code.take(self.record.take(side)) for side in (a, b))

        def by_system(marks: Bools) -> Ints:
            return np.bincount(np.append(first[marks], second[marks & (first != second)]), minlength=len(systems.names))

        equal = by_system(alike & pairs.at("business_words", *EQUAL))
        prefixed = by_system(alike & pairs.at("business_words", "one has more") & ~one_start)
        loose = prefixed >= np.maximum(_LOOSE["least_pairs"], _LOOSE["prefixed"] * by_system(alike))
        loose &= equal >= _LOOSE["equal"] * by_system(alike)
        return sorted(compress(systems.names, loose))

    def _compared(self, a: Ints, b: Ints) -> tuple[Pairs, Bools]:
        """Also whether one name starts the other."""
        excerpt = self.corpus.excerpt(self.record.take(a), self.record.take(b), pool=self.pool)
        sides = [excerpt.places(self.record.take(side)) for side in (a, b)]
        scorer = Scorer(excerpt.evidence, self.corpus.model)
        names = cast(BusinessNameComparator, excerpt.evidence.comparator(self.attribute))
        codes = (names.part.codes.take(names.values.offsets.take(side)) for side in sides)
        return Pairs(scorer.roles, scorer.compare_records(*sides).level), names.squeezed.one_starts_other(*codes)


def _neighbours(key: Digests, then: Digests) -> tuple[Ints, Ints, Ints]:
    """Each position with the next that has its key, and the number of that key."""
    order = np.lexsort((then, key))
    order = order[key.take(order) != 0]
    first = is_first(key.take(order))
    later = where_true(~first)[: _LIMITS["pairs"]]
    return order.take(later - 1), order.take(later), np.cumsum(first, dtype=np.intp).take(later)
