"""What every comparator offers."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import ClassVar, NamedTuple

from mdm.match.arrays import Bools, Digests, Floats, Ints, where_true
from mdm.match.frequencies import Frequencies, FrequencyTable, Spread
from mdm.match.levels import Comparison, Outcome
from mdm.match.values import Part, Values
from mdm.model.attributes import Attribute
from mdm.model.mistakes import Mistake, must_be_one_of


class Entries(NamedTuple):
    """Digests by record, in order of record. A record may have none or several."""

    record: Ints
    digest: Digests

    def present(self) -> "Entries":
        kept = where_true(self.digest)
        return self if len(kept) == len(self.digest) else Entries(self.record.take(kept), self.digest.take(kept))


@dataclass(frozen=True)
class KeyHint:
    """A part worth building keys from."""

    part: str
    facts: Mapping[str, float]
    """The facts that the part rests on, each with the chance that two records of one entity agree on it."""
    collision: float
    """The chance that two strangers share the part, where the data cannot say."""
    narrowing: bool = False
    """It only narrows keys that a large population would crowd, such as a name alone."""


class Comparator(ABC):
    """Compares the values of one attribute. Subclasses work out what they need per value once, in `prepare`."""

    defaults: ClassVar[Mapping[str, float | str]] = {}
    comparisons: tuple[Comparison, ...]

    def __init__(
        self, attribute: Attribute, values: Values, frequencies: Frequencies, parameters: Mapping[str, float | str]
    ) -> None:
        for name, value in parameters.items():
            place = ("attributes", attribute.name, "parameters", name)
            must_be_one_of(name, self.defaults, "parameter", *place)
            if isinstance(value, str) != isinstance(self.defaults[name], str):
                raise Mistake(place, f"give a value such as {self.defaults[name]}.")
        self.attribute = attribute
        self.name = attribute.name
        self.values = values
        self.frequencies = frequencies
        self.parameters = {**self.defaults, **parameters}
        self.arrange()

    def arrange(self) -> None:  # noqa: B027
        """Do what keys need too. Making keys goes no further, which keeps one live record cheap."""

    @abstractmethod
    def prepare(self) -> None:
        """Set `comparisons`, and look up frequencies."""

    @abstractmethod
    def compare(self, a: Ints, b: Ints) -> list[Outcome]:
        """For pairs of rows, an outcome per comparison. It must not depend on which row is `a`."""

    @property
    def has_no_known_meaning(self) -> bool:
        return all(comparison.role == "other" for comparison in self.comparisons)

    def may_clash(self, misnamed: Bools) -> Bools | None:
        """The rows that can conflict or clash, if not all. `misnamed` records often have a wholly wrong given name."""
        return None

    def key_hints(self) -> list[KeyHint]:
        return []

    def derived_parts(self) -> list[str]:
        """The key parts that `derived` makes, besides the standard parts."""
        return []

    def derived(self, part: str) -> Entries:
        raise KeyError(part)

    def number(self, parameter: str) -> float:
        return float(self.parameters[parameter])

    def chances(self, name: str, part: Part, spread: Spread) -> Floats:
        """By code, the chance that a stranger holds the same word."""
        return self.table(name, part, spread.personal).chance(part.words.digest, spread)

    def table(self, name: str, part: Part, personal: bool = False) -> FrequencyTable:
        if self.frequencies.has(name):
            return self.frequencies.get(name)
        return self.frequencies.of(name, part.digests, personal)

    def row_chances(self, name: str, digests: Digests, spread: Spread) -> Floats:
        return self.frequencies.of(name, digests, spread.personal).chance(digests, spread)
