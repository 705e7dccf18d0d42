"""Segments, and the files that hold the large ones.

A file is mapped and not read, so the processes of a machine share one copy, which the system may page out.
"""

import mmap
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel

from mdm.services.replacing import replacing, write_text
from mdm.stewardship.search.postings import Postings, Rows

Ids = NDArray[np.int64]

_FORMAT = 3
"""Raise it when segments come to hold more, so that the saved ones are built again."""
_LIST = "segments.json"
_ALIGNMENT = 64


class _File(BaseModel):
    name: str
    through: int
    arrays: dict[str, tuple[list[int], str, int]] = {}
    """The shape, type and offset of each."""


class _List(BaseModel):
    format: int
    generation: str
    files: list[_File]


@dataclass(frozen=True)
class Segment:
    records: Ids
    entities: Ids
    """For each record; 0 if it is not active."""
    facets: dict[str, Postings]
    through: int
    """The last event when it was built."""
    overridden: NDArray[np.bool_] | None = None
    """For each record, whether a later segment has it."""
    file: _File | None = None

    @cached_property
    def last_entity(self) -> int:
        return int(self.entities.max())

    def entities_at(self, rows: Rows | slice) -> Ids:
        """0 for a record that does not count."""
        return self.entities[rows] if self.overridden is None else self.entities[rows] * ~self.overridden[rows]

    def without(self, records: Ids) -> "Segment":
        places = np.searchsorted(self.records, records).clip(max=len(self.records) - 1)
        if not (places := places[self.records[places] == records]).size:
            return self
        overridden = np.zeros(len(self.records), bool) if self.overridden is None else self.overridden.copy()
        overridden[places] = True
        return replace(self, overridden=overridden)


def saved(segment: Segment, folder: Path) -> Segment:
    """The same segment, held by a file."""
    file = _File(name=f"{uuid4().hex}.segment", through=segment.through)
    arrays: dict[str, NDArray[Any]] = {"records": segment.records, "entities": segment.entities}
    for name, facet in segment.facets.items():
        arrays |= {f"{name} {part}": array for part, array in facet._asdict().items()}
    with replacing(folder / file.name) as partial, partial.open("wb") as stream:
        for name, array in arrays.items():
            stream.write(bytes(-stream.tell() % _ALIGNMENT))
            file.arrays[name] = list(array.shape), array.dtype.str, stream.tell()
            stream.write(np.ascontiguousarray(array).data)
        stream.flush()
        os.fsync(stream.fileno())  # Nothing else would tell a file that a crash had left unwritten.
    return _mapped(folder, file)


def list_saved(segments: Sequence[Segment], folder: Path, generation: str) -> None:
    """Deletes every other file. A process that has one mapped keeps it until it lets go."""
    files = [segment.file for segment in segments if segment.file]
    write_text(folder / _LIST, _List(format=_FORMAT, generation=generation, files=files).model_dump_json())
    for path in folder.iterdir():
        if path.name not in (_LIST, *(file.name for file in files)):
            path.unlink()


def read_saved(folder: Path, generation: str) -> list[Segment]:
    """None that are of another generation. What cannot be read is built again."""
    segments: list[Segment] = []
    try:
        listed = _List.model_validate_json((folder / _LIST).read_bytes())
        for file in listed.files if (listed.generation, listed.format) == (generation, _FORMAT) else ():
            segment = _mapped(folder, file)
            segments = [*(earlier.without(segment.records) for earlier in segments), segment]
    except (OSError, ValueError, TypeError):  # NumPy's answer to a file that is too short is a TypeError.
        return []
    return segments


def _mapped(folder: Path, file: _File) -> Segment:
    with (folder / file.name).open("rb") as stream:
        content = mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ)
    arrays: dict[str, Any] = {
        name: np.ndarray(shape, kind, content, offset) for name, (shape, kind, offset) in file.arrays.items()
    }
    names = [name.removesuffix(" texts") for name in arrays if name.endswith(" texts")]
    facets = {name: Postings(*(arrays[f"{name} {part}"] for part in Postings._fields)) for name in names}
    return Segment(arrays["records"], arrays["entities"], facets, file.through, file=file)
