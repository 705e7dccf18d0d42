"""A share of a match and its resolution as named arrays, for files that go to another process or machine."""

import numpy as np

from mdm.match.labels import Labels
from mdm.match.links import Links
from mdm.match.value_files import Arrays, named
from mdm.resolve.partitions import Share
from mdm.resolve.resolver import Resolution
from mdm.resolve.suspects import Sign


def share_as_arrays(share: Share) -> Arrays:
    known = {} if share.entities is None else {"entities": share.entities}
    return {"numbers": share.numbers} | _fields("links.", share.links) | _fields("judged.", share.judged) | known


def share_from_arrays(arrays: Arrays) -> Share:
    links, judged = Links(**named(arrays, "links.")), Labels(**named(arrays, "judged."))
    return Share(arrays["numbers"], links, judged, arrays.get("entities"))


def resolution_as_arrays(found: Resolution) -> Arrays:
    arrays: Arrays = {"label": found.label, "near_misses": found.near_misses, "signs": np.array(len(found.signs or ()))}
    for number, sign in enumerate(found.signs or ()):
        arrays |= _fields(f"sign.{number}.", sign)
    return arrays | _fields("merges.", found.merges) | _fields("duplicates.", found.duplicates)


def resolution_from_arrays(arrays: Arrays) -> Resolution:
    signs = [
        Sign._make(field if field.ndim else field.item() for field in named(arrays, f"sign.{number}.").values())
        for number in range(int(arrays["signs"]))
    ]
    merges, duplicates = Links(**named(arrays, "merges.")), Links(**named(arrays, "duplicates."))
    return Resolution(arrays["label"], merges, duplicates, arrays["near_misses"], signs)


def _fields(prefix: str, row: Links | Labels | Sign) -> Arrays:
    return {prefix + name: np.asarray(field) for name, field in row._asdict().items() if field is not None}
