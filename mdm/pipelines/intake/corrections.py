"""Corrected rows, which stand in for the rejected ones whenever a source gives those again."""

import fcntl
import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from hashlib import sha256

import polars as pl
from pydantic import BaseModel

from mdm.cleansing.columns import cells_of
from mdm.model.rows import POSITION, TEXT
from mdm.quality.cleanser import SourceRows, original_of, without_nul
from mdm.services.hub import Hub
from mdm.services.replacing import write_text

CORRECTIONS = "corrections.jsonl"


class Correction(BaseModel):
    source: str
    original: str
    """As in the bad file."""
    row: dict[str, str | None]


def reject_key(source: str, original: str) -> str:
    """Names a rejected row by its content. The letter keeps a spreadsheet from taking it for a number."""
    return "r" + sha256(f"{source}\0{original}".encode()).hexdigest()[:16]


def cells_in(original: str) -> dict[str, str | None] | None:
    """A reject's columns, or None for a row that could not be split into any."""
    try:
        cells = json.loads(original)
    except (ValueError, RecursionError):
        return None
    is_row = isinstance(cells, dict) and all(text is None or isinstance(text, str) for text in cells.values())
    return cells if is_row and original_of(cells) == original else None


class Corrections:
    def __init__(self, hub: Hub) -> None:
        self.path = hub.folder / CORRECTIONS
        self._known = self._read()

    def __contains__(self, key: str) -> bool:
        return key in self._known

    def __iter__(self) -> Iterator[Correction]:
        return iter(self._known.values())

    def _read(self) -> dict[str, Correction]:
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        found = (Correction.model_validate_json(line) for line in lines)
        return {reject_key(correction.source, correction.original): correction for correction in found}

    def add(self, corrections: Iterable[Correction]) -> None:
        with self._changing():
            self._known |= {reject_key(new.source, new.original): new for new in corrections}

    def remove(self, corrections: Iterable[Correction]) -> None:
        with self._changing():
            for old in corrections:
                self._known.pop(reject_key(old.source, old.original), None)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.path.with_name(f".{CORRECTIONS}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._known = self._read()
            yield
            write_text(self.path, "".join(f"{correction.model_dump_json()}\n" for correction in self._known.values()))

    def applied(self, source: str, given: SourceRows) -> SourceRows:
        """The rows, with each that has been corrected replaced at its position."""
        if not (of_source := [correction for correction in self._known.values() if correction.source == source]):
            return given
        columns = [name for name in given.rows.columns if name != POSITION]
        schema = dict.fromkeys(columns, pl.String)
        bad = [(correction, cells) for correction in of_source if (cells := cells_in(correction.original))]
        keys = [reject_key(source, correction.original) for correction, _ in bad]
        known = pl.DataFrame([_fitted(cells, columns) for _, cells in bad], schema)
        known = known.with_columns(_mdm_key=pl.Series(keys, dtype=pl.String)).unique(columns, keep="last")
        found = given.rows.join(known, on=columns, nulls_equal=True)[POSITION, "_mdm_key"].rows()
        texts = given.unreadable.select(POSITION, without_nul(pl.col(TEXT))).rows()
        unreadable = [(at, reject_key(source, text)) for at, text in texts]
        rows = given.rows.filter(~pl.col(POSITION).is_in([at for at, _ in found])) if found else given.rows
        found += [(at, key) for at, key in unreadable if key in self._known]
        if not found:
            return given
        mended = [self._latest(source, key, columns) | {POSITION: at} for at, key in found]
        stays = pl.Series([key not in self._known for _, key in unreadable], dtype=pl.Boolean)
        rows = pl.concat([rows, pl.DataFrame(mended, given.rows.schema)]).sort(POSITION, maintain_order=True)
        return SourceRows(rows, given.unreadable.filter(stays))

    def _latest(self, source: str, key: str, columns: list[str]) -> dict[str, str | None]:
        """A correction that a later rule rejected may have been corrected in turn."""
        seen = set()
        while key in self._known and key not in seen:
            seen.add(key)
            row = _fitted(self._known[key].row, columns)
            key = reject_key(source, original_of(row))
        return row


def _fitted(row: dict[str, str | None], columns: list[str]) -> dict[str, str | None]:
    return dict(zip(columns, map(cells_of(row), columns), strict=True))
