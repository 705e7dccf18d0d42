"""Works out from the records whether they are of sites or of companies, and how exactly their names are written."""

from itertools import compress

import numpy as np

from mdm.match.arrays import Bools, Digests, Ints, is_first, where_true
from mdm.match.comparators.business_name import BusinessNameComparator
from mdm.match.evidence import Evidence
from mdm.match.model import MatchModel, Organizations
from mdm.match.priors import priors
from mdm.match.safeguards.base import Pairs
from mdm.match.safeguards.organizations import EQUAL, apart, share_a_contact
from mdm.match.scoring import Scorer

_LIMITS, _LOOSE = priors("business_names")["survey"], priors("business_names")["loose_names"]


def survey_organizations(evidence: Evidence, model: MatchModel) -> None:
    """Notes the findings in the model. Each is drawn only from the names that it applies to, those with a legal form
    or those without, so that a file of shops and a file of companies do not speak for each other."""
    for names in evidence.comparators:
        if isinstance(names, BusinessNameComparator) and not names.attribute.of_another:
            model.organizations = _Survey(evidence, model, names).findings()
            names.read_loosely(evidence.systems.among(model.organizations.loosely_named))


class _Survey:
    def __init__(self, evidence: Evidence, model: MatchModel, names: BusinessNameComparator) -> None:
        self.scorer = Scorer(evidence, model)
        rows = where_true(~names.is_other_name)
        self.record, self.code, self.names = names.values.record.take(rows), names.part.codes.take(rows), names.squeezed
        self.has_form = (names.legal_form.codes.take(rows) != 0) | names.implies_form.take(self.code)
        door = np.zeros(evidence.records, np.uint64)
        for comparator in evidence.comparators:
            if comparator.attribute.kind == "address":
                door[comparator.values.record] = comparator.derived("line").digest
        self.door = door.take(self.record)

    def findings(self) -> Organizations:
        a, b, name = _neighbours(np.where(self.has_form, self.names.digest.take(self.code), 0), then=self.door)
        pairs = self._compared(a, b)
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
        pairs = self._compared(a, b)
        alike = pairs.within("street", 0.8) & ~pairs.differ("place") & ~pairs.differ("business_words")
        one_start = self.names.one_starts_other(self.code.take(a), self.code.take(b))
        systems = self.scorer.evidence.systems
        first, second = (systems.code.take(self.record.take(side)) for side in (a, b))

        def by_system(marks: Bools) -> Ints:
            return np.bincount(np.append(first[marks], second[marks & (first != second)]), minlength=len(systems.names))

        equal = by_system(alike & pairs.at("business_words", *EQUAL))
        prefixed = by_system(alike & pairs.at("business_words", "one has more") & ~one_start)
        loose = prefixed >= np.maximum(_LOOSE["least_pairs"], _LOOSE["prefixed"] * by_system(alike))
        loose &= equal >= _LOOSE["equal"] * by_system(alike)
        return sorted(compress(systems.names, loose))

    def _compared(self, a: Ints, b: Ints) -> Pairs:
        return Pairs(self.scorer.roles, self.scorer.compare_records(self.record.take(a), self.record.take(b)).level)


def _neighbours(key: Digests, then: Digests) -> tuple[Ints, Ints, Ints]:
    """Each position with the next that has its key, and the number of that key."""
    order = np.lexsort((then, key))
    order = order[key.take(order) != 0]
    first = is_first(key.take(order))
    later = where_true(~first)[: _LIMITS["pairs"]]
    return order.take(later - 1), order.take(later), np.cumsum(first, dtype=np.intp).take(later)
