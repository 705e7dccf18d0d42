"""Values as named arrays, for files that go to another process or machine."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdm.match.values import Part, Values
from mdm.match.words import Words

Arrays = dict[str, NDArray[Any]]


def write_arrays(file: Path, arrays: Arrays) -> None:
    np.savez(file, allow_pickle=False, **arrays)


def read_arrays(file: Path) -> Arrays:
    with np.load(file, allow_pickle=False) as arrays:
        return dict(arrays)


def as_arrays(values: Mapping[str, Values]) -> Arrays:
    arrays: Arrays = {"attributes": np.array(list(values), np.str_)}
    for number, held in enumerate(values.values()):
        arrays |= {f"{number}.records": np.array(held.records), f"{number}.record": held.record}
        arrays |= {f"{number}.number.{name}": column for name, column in held.numbers.items()}
        firsts: dict[Words, str] = {}
        for name, part in (held.parts | ({"subtype": held.subtype} if held.subtype else {})).items():
            first = firsts.setdefault(part.words, name)
            arrays |= {f"{number}.codes.{name}.{first}": part.codes, f"{number}.words.{first}": part.words.text}
    return arrays


def from_arrays(arrays: Arrays) -> dict[str, Values]:
    def named(prefix: str) -> Arrays:
        return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}

    values = {}
    for number, attribute in enumerate(arrays["attributes"].tolist()):
        words = {name: Words(text) for name, text in named(f"{number}.words.").items()}
        parts = {
            name.partition(".")[0]: Part(codes, words[name.partition(".")[2]])
            for name, codes in named(f"{number}.codes.").items()
        }
        records, subtype = int(arrays[f"{number}.records"]), parts.pop("subtype", None)
        values[attribute] = Values(records, arrays[f"{number}.record"], parts, named(f"{number}.number."), subtype)
    return values
