"""Records of which one names the other, as its parent or its twin. They are two entities, however alike."""

from dataclasses import dataclass

import numpy as np

from mdm.match.arrays import Bools, Ints, distinct, find, pack, spans, where_true
from mdm.match.groups import Groups
from mdm.match.values import Values

_CODE = 0xFFFFFFFF


@dataclass(frozen=True)
class StatedRelatives:
    naming: Ints
    """Each record with the code of a name that it gives for a relative, packed and in order."""
    bearing: Ints
    """The same for its own names."""

    @classmethod
    def of(cls, values: Values) -> "StatedRelatives | None":
        """None if no record at hand names another. One that gives its own name, as a head office may, names nobody."""
        given, borne = (values.parts[part].codes.astype(np.int64) for part in ("value", "own"))
        naming = distinct(pack(values.record, given)[(given != 0) & np.isin(given, borne)])
        bearing = distinct(pack(values.record, borne)[(borne != 0) & np.isin(borne, given)])
        naming = naming[~find(bearing, naming)[1]]
        return cls(naming, bearing) if len(naming) else None

    def between(self, groups: Groups | None, left: Ints, right: Ints) -> Bools:
        """For pairs of records or, given groups, of those."""
        naming, bearing = self._of(groups, self.naming), self._of(groups, self.bearing)
        found = np.zeros(len(left), bool)
        for one, other in ((left, right), (right, left)):
            pair, codes = _codes(naming, one)
            found[pair[find(bearing, pack(other.take(pair), codes))[1]]] = True
        return found

    def within(self, groups: Groups) -> Ints:
        naming = self._of(groups, self.naming)
        return naming.take(where_true(find(self._of(groups, self.bearing), naming)[1])) >> 32

    @staticmethod
    def _of(groups: Groups | None, names: Ints) -> Ints:
        if groups is None:
            return names
        member, codes = _codes(names, groups.record)
        return distinct(pack(groups.group.take(member), codes))


def _codes(names: Ints, holders: Ints) -> tuple[Ints, Ints]:
    """Each name of the holders: its holder's index, and its code."""
    first = holders.astype(np.int64) << 32
    starts = names.searchsorted(first)
    owner, position = spans(starts, names.searchsorted(first | _CODE, "right") - starts)
    return owner, names.take(position) & _CODE
