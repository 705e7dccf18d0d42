"""The standard values of an entity type's records, in a working file.

A write is compared with a handful of stored records, and standardizing those again would be a third of its work. The
file is only ever a shortcut. Each entry has a digest of the record that it was made from, and the file one of the rules
and the code, so whatever has changed since is standardized as if there were no file.

It has a header, a slot for each record id, and then the entries that the slots point to: the digest, and JSON.
"""

import os
import struct
from collections.abc import Iterable, Mapping
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from typing import IO

import numpy as np
import polars as pl
from pydantic_core import from_json

from mdm.model.attributes import Attribute
from mdm.services.live.state import Version
from mdm.standardize import Standardizer
from mdm.store.counters import Counters

_DIGEST, _LONGEST = 16, 1 << 20  # Bytes.
_HEADER = struct.Struct(f"<{_DIGEST}s{_DIGEST}sQQ")
"""The digests of the rules and of the index's generation, its last transaction, and the number of slots."""
_SLOT = struct.Struct("<QQ")
"""Where an entry starts, and its length. That is 0 for a record with none."""


def _digest(*texts: str) -> bytes:
    return blake2b("\0".join(texts).encode(), digest_size=_DIGEST).digest()


class StandardFile:
    """`reading` says all that standard values depend on, besides the attributes and the record."""

    def __init__(self, path: Path, attributes: Iterable[Attribute], reading: str) -> None:
        self.path, self._attributes = path, {attribute.name: attribute for attribute in attributes}
        self._rules = _digest(reading, *(attribute.signature for attribute in self._attributes.values()))

    def fill(self, versions: Mapping[int, Version]) -> None:
        """Gives these, which are by record id, the standard values that it has of them."""
        if not (wanted := [(number, version) for number, version in versions.items() if version.standard is None]):
            return
        # Opened for each use, so that no process holds on to a file that an erasure has deleted.
        with suppress(OSError, ValueError, OverflowError, struct.error), self.path.open("rb", buffering=0) as file:
            rules, _, _, slots = _HEADER.unpack(file.read(_HEADER.size))
            descriptor = file.fileno()
            for number, version in wanted if rules == self._rules else ():
                if number < slots:
                    start, length = _SLOT.unpack(os.pread(descriptor, _SLOT.size, _HEADER.size + number * _SLOT.size))
                    entry = os.pread(descriptor, min(length, _LONGEST), start)
                    if entry[:_DIGEST] == _digest(version.system, version.local_id, version.data):
                        values = from_json(entry[_DIGEST:], cache_strings="keys")
                        version.standard = dict(zip(self._attributes, values, strict=True))

    def as_of(self, generation: str) -> int | None:
        """The last transaction before it was written. None unless that was by these rules, and in this generation."""
        with suppress(OSError, struct.error), self.path.open("rb") as file:
            rules, made_in, transaction, _ = _HEADER.unpack(file.read(_HEADER.size))
            return int(transaction) if (rules, made_in) == (self._rules, _digest(generation)) else None
        return None

    def write(
        self, file: IO[bytes], generation: str, counters: Counters, standardizer: Standardizer,
        slices: Iterable[tuple[pl.DataFrame, pl.Series]],
    ) -> None:  # fmt: skip
        """Each slice is a records frame of its own range of `_record_id`, and those records' `data`."""
        file.write(_HEADER.pack(self._rules, _digest(generation), counters.last_transaction, counters.last_record + 1))
        end = _HEADER.size + (counters.last_record + 1) * _SLOT.size
        for records, data in slices:
            if records.is_empty():
                continue
            lists = [_as_json(standardizer.attribute(records, each), len(data)) for each in self._attributes.values()]
            texts = ("[" + pl.select(pl.concat_str(lists, separator=",")).to_series() + "]").cast(pl.Binary)
            digests = map(_digest, records["system"].to_list(), records["local_id"].to_list(), data.to_list())
            file.seek(end)
            file.writelines(map(bytes.__add__, digests, texts.to_list()))
            ids, lengths = records["_record_id"].to_numpy(), texts.bin.size().to_numpy().astype(np.int64) + _DIGEST
            slots = np.zeros((ids.max() - ids.min() + 1, 2), "<u8")
            slots[ids - ids.min()] = np.column_stack((end + np.cumsum(lengths) - lengths, lengths))
            file.seek(_HEADER.size + int(ids.min()) * _SLOT.size)
            file.write(slots.tobytes())
            end += int(lengths.sum())
        file.flush()
        os.fsync(file.fileno())


def _as_json(values: pl.DataFrame, records: int) -> pl.Expr:
    """Each record's list of values, without the texts that they lack."""
    lacking = f'"(?:{"|".join(name for name, kind in values.schema.items() if kind == pl.String)})":null'
    text = pl.struct(pl.exclude("record")).struct.json_encode().str.replace_all(f"{lacking},|,{lacking}", "")
    lists = values.select("record", text=text).group_by("record").agg(pl.col("text").str.join(","))
    return pl.lit("[" + pl.repeat("", records, eager=True).scatter(lists["record"], lists["text"]) + "]")
