"""A set of records, ready to be compared."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mdm.match.arrays import Digests, Ints, among
from mdm.match.aspects import assign_aspects
from mdm.match.comparators.address import AddressComparator
from mdm.match.comparators.base import Comparator
from mdm.match.comparators.business_name import BusinessNameComparator
from mdm.match.comparators.registry import build_comparator
from mdm.match.comparators.token import IdentifierComparator
from mdm.match.frequencies import Frequencies, digests_from_text
from mdm.match.levels import Comparison
from mdm.match.model import MatchModel
from mdm.match.ownership import doubt_borrowed_identifiers
from mdm.match.relatives import StatedRelatives
from mdm.match.systems import RecordSystems
from mdm.match.values import Values
from mdm.model.attributes import RELATIVES, Attribute
from mdm.model.matching import AttributeMatching
from mdm.model.mistakes import must_be_one_of

_USUAL = AttributeMatching()


@dataclass(frozen=True)
class Evidence:
    comparators: list[Comparator]
    systems: RecordSystems
    borrowed: bool = False
    """Whether some records bear on the scores of others, by holding their identifiers."""
    relatives: StatedRelatives | None = None

    @property
    def records(self) -> int:
        return len(self.systems.code)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        return [comparison for comparator in self.comparators for comparison in comparator.comparisons]

    def comparator(self, attribute: str) -> Comparator:
        return next(comparator for comparator in self.comparators if comparator.name == attribute)

    def index(self, comparison: str, *place: str | int) -> int:
        names = [comparison.name for comparison in self.comparisons]
        must_be_one_of(comparison, names, "comparison", *place, comparison)
        return names.index(comparison)


def gather_evidence(
    attributes: Sequence[Attribute],
    values: Mapping[str, Values],
    systems: RecordSystems,
    model: MatchModel,
    pool: Executor | None = None,
    keys_only: bool = False,
    scopes: Ints | None = None,
    borrowed: Mapping[str, Digests] | None = None,
) -> Evidence:
    """Until the model is frozen, frequencies that it lacks are counted from these values, and added to it.

    Give the `borrowed` identifiers where other records than these may hold them.
    """
    for name in model.settings.attributes:
        must_be_one_of(name, values, "attribute", "attributes", name)

    of_businesses = any(each.kind == "business_name" and not each.of_another for each in attributes)

    def build(attribute: Attribute) -> Comparator:
        later = None if keys_only else model.later_generic.get(attribute.name)
        comparator = arranged(attribute, _without(values[attribute.name], later), model)
        if not keys_only:
            comparator.prepare()
            if isinstance(comparator, BusinessNameComparator) and model.organizations:
                comparator.read_loosely(systems.among(model.organizations.loosely_named))
            if isinstance(comparator, AddressComparator):
                comparator.of_businesses = of_businesses
        return comparator

    weighed = [attribute for attribute in attributes if attribute.name != RELATIVES]
    comparators = list(pool.map(build, weighed) if pool else map(build, weighed))
    if not keys_only:
        assign_aspects(comparators)
    for comparator in comparators if borrowed else ():
        if borrowed and isinstance(comparator, IdentifierComparator):
            comparator.doubt(among(comparator.part.digests, borrowed[comparator.name]))
    bearing = borrowed is None and not keys_only and doubt_borrowed_identifiers(comparators, scopes)
    relatives = StatedRelatives.of(values[RELATIVES]) if RELATIVES in values and not keys_only else None
    return Evidence(comparators, systems, bearing, relatives)


def arranged(
    attribute: Attribute, values: Values, model: MatchModel, frequencies: Frequencies | None = None
) -> Comparator:
    """A comparator that can make keys, but is not yet prepared to compare."""
    frequencies = frequencies or Frequencies(model.frequencies, attribute.name, model.is_frozen)
    settings = model.settings.attributes.get(attribute.name, _USUAL)
    return build_comparator(attribute, _without(values, model.generic.get(attribute.name)), frequencies, settings)


def _without(values: Values, generic: str | None) -> Values:
    if not generic:
        return values
    dropped = among(next(iter(values.parts.values())).digests, digests_from_text(generic))
    return values.take(np.delete(np.arange(len(values)), dropped)) if len(dropped) else values
