"""Values as named arrays, for files that go to another process or machine."""

import json
from collections.abc import Mapping
from math import prod
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mdm.match.values import Part, Values
from mdm.match.words import Words

Arrays = dict[str, NDArray[Any]]
_ALIGNMENT = 16


def write_arrays(file: Path, arrays: Arrays) -> None:
    """All in one member, since a member costs more than a small array's bytes."""
    index = np.array(json.dumps([(name, array.dtype.str, array.shape) for name, array in arrays.items()]))
    pieces = (piece for array in arrays.values() for piece in (array.ravel().view(np.uint8), _padding(array)))
    np.savez(file, allow_pickle=False, index=index, data=np.concatenate([np.zeros(0, np.uint8), *pieces]))


def read_arrays(file: Path) -> Arrays:
    with np.load(file, allow_pickle=False) as members:
        index, data = json.loads(members["index"].item()), members["data"]
    arrays, start = Arrays(), 0
    for name, dtype, shape in index:
        array = arrays[name] = np.frombuffer(data, dtype, prod(shape), start).reshape(shape)
        start += array.nbytes + len(_padding(array))
    return arrays


def named(arrays: Arrays, prefix: str) -> Arrays:
    return {name.removeprefix(prefix): array for name, array in arrays.items() if name.startswith(prefix)}


def _padding(array: NDArray[Any]) -> NDArray[np.uint8]:
    return np.zeros(-array.nbytes % _ALIGNMENT, np.uint8)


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
    values = {}
    for number, attribute in enumerate(arrays["attributes"].tolist()):
        words = {name: Words(text) for name, text in named(arrays, f"{number}.words.").items()}
        parts = {
            name.partition(".")[0]: Part(codes, words[name.partition(".")[2]])
            for name, codes in named(arrays, f"{number}.codes.").items()
        }
        records, subtype = int(arrays[f"{number}.records"]), parts.pop("subtype", None)
        values[attribute] = Values(
            records, arrays[f"{number}.record"], parts, named(arrays, f"{number}.number."), subtype
        )
    return values
