"""How much memory a process may use, and how many records it can then work on at once."""

import ctypes
import os
import sys
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from mdm.model.attributes import Attribute
from mdm.model.mistakes import Mistake

_SHARE_OF_MACHINE = 0.75
_PROGRAM = 280_000_000
"""Bytes for the interpreter, its libraries and what their allocators keep back."""
_HUB_PROGRAM = 450_000_000
"""The same in a hub's flows, which also have Prefect and Great Expectations."""
_PER_THREAD = 60_000_000
_PER_RECORD = 30
"""The few integers that are kept for every record, even while its values are on disk."""
_PER_CELL, _PER_BYTE = 45, 8
"""The most that matching needs at one time, for each cell and each byte of the text that it has in hand."""
_PER_TEXT = 3500
"""What a title or a description takes beyond that, for its terms and its n-grams."""
_PER_PAIR, _USUAL_PAIRS = 30, 10
"""The bytes for a candidate pair and what becomes of it, and the pairs of a record that its cells allow for."""
_PER_SOURCE = 200_000_000
"""The bytes that reading a source takes."""
_PER_LIVE_RECORD = 4000
"""The bytes that a record takes while live writes are compared with it."""
_CACHES = 200_000_000
"""Room for the standardizer's caches and SQLite's, which many writes fill."""
_LEAST_WRITES = 250
_LEAST_RECORDS, _MOST_SLICES = 20_000, 50
"""With less room than these allow, more time is spent and no memory saved."""
_MOST_RECORDS = 2_000_000
"""Larger slices are no quicker."""
_MOST_COMPARED = 600_000
"""Comparing reads records at random, and slows down once their values outgrow the processor's cache."""


def size_in_bytes(size: object) -> int:
    with suppress(ValidationError):
        if (found := int(TypeAdapter(ByteSize).validate_python(size))) >= 1_000_000:
            return found
    raise Mistake((), "must be a size with its unit, such as 800MB or 4GB.")


@cache
def default_memory(cgroups: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")) -> int:
    """A share of the machine's memory, or of the lowest limit on the control groups that the process is in."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    for line in membership.read_text().splitlines() if membership.exists() else ():
        _, controllers, group = line.split(":", 2)
        root, name = (cgroups / "memory", "memory.limit_in_bytes") if controllers else (cgroups, "memory.max")
        for folder in (Path(group), *Path(group).parents) if controllers in ("", "memory") else ():
            with suppress(OSError, ValueError):  # No limit is written as "max".
                limits.append(int(root.joinpath(*folder.parts[1:], name).read_text()))
    return int(min(limits) * _SHARE_OF_MACHINE)


def give_back() -> None:
    """The GNU C library keeps what threads have freed, where large arrays cannot use it."""
    with suppress(AttributeError):
        ctypes.CDLL(None).malloc_trim(0)


def core_count() -> int:
    return (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()) or 1


def working_bytes(cells: int, text_bytes: int) -> int:
    return _PER_CELL * cells + _PER_BYTE * text_bytes


def bytes_for_texts(records: int, attributes: Iterable[Attribute]) -> int:
    """To add to the `working_bytes` of records that are to be matched."""
    return _PER_TEXT * records * sum(attribute.kind == "text" for attribute in attributes)


@dataclass(frozen=True)
class Room:
    """What a match has to work in. It decides no result."""

    records: int = sys.maxsize
    """How many it may hold at once."""
    folder: Path | None = None
    """Where the others wait; by default, where temporary files go."""
    pairs: int = sys.maxsize
    """How many candidate pairs it may hold beside all the records."""

    @property
    def partition(self) -> int:
        """How many records to score or resolve at once, where not all fit."""
        return min(self.records, _MOST_COMPARED)


@dataclass(frozen=True)
class Budget:
    memory: int
    threads: int
    program: int = _PROGRAM

    @classmethod
    def of(cls, memory: int | None = None, threads: int | None = None) -> "Budget":
        """The threads may take up a quarter of the memory."""
        memory = memory or default_memory()
        return cls(memory, min(threads or core_count(), max(memory // (4 * _PER_THREAD), 2)))

    def in_hub(self) -> "Budget":
        return Budget(self.memory, self.threads, _HUB_PROGRAM)

    def spare(self, records: int) -> int:
        return self.memory - self.program - _PER_THREAD * self.threads - _PER_RECORD * records

    def at_once(self, each: int, records: int = 0) -> int:
        """How many of the `records` there is room for, if each takes so many bytes."""
        return max(self.spare(records) // max(each, 1), _LEAST_RECORDS)

    @property
    def sources_at_once(self) -> int:
        return max(self.spare(0) // _PER_SOURCE, 1)

    def writes_at_once(self, reach: float) -> int:
        """How many live writes may be worked out together, if each reads so many records."""
        return max(int((self.spare(0) - _CACHES) / _PER_LIVE_RECORD / reach), _LEAST_WRITES)

    def holds(self, records: int, working: int) -> bool:
        """`working` is their `working_bytes`."""
        return records <= _LEAST_RECORDS or working <= self.spare(records)

    def shortfall(self, records: int) -> list[str]:
        """A note, if the memory is too little even for slices."""
        if self.spare(records) > 0:
            return []
        least = -(-(self.memory - self.spare(records) + _PROGRAM // 2) // 100_000_000) / 10
        return [f"The memory allowed is too little, so more is used. {records:,} records need about {least:g}GB."]

    def room(self, records: int, working: int) -> Room:
        if self.holds(records, working):
            usual = _USUAL_PAIRS * max(records, _LEAST_RECORDS)
            return Room(pairs=usual + max(self.spare(records) - working, 0) // _PER_PAIR)
        fitting = min(self.spare(records) * records // max(working, 1), _MOST_RECORDS)
        return Room(max(fitting, _LEAST_RECORDS, records // _MOST_SLICES))
