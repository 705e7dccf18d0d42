"""What stewards made of rejected rows. A correction stands in for its row whenever the source gives that again."""

import fcntl
import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from hashlib import sha256

import polars as pl
from pydantic import BaseModel

from mdm.cleansing.columns import cells_of
from mdm.model.rows import POSITION, TEXT
from mdm.quality.cleanser import SourceRows, original_of, without_nul
from mdm.quality.mapping import SourceMapping
from mdm.services.hub import Hub
from mdm.services.replacing import write_text

CORRECTIONS = "corrections.jsonl"


class Correction(BaseModel):
    source: str
    original: str
    """As in the bad file."""
    row: dict[str, str | None] = {}
    discarded: bool = False
    """The row is still rejected, and is only kept off the list."""
    position: int | None = None
    reasons: list[str] = []
    actor: str | None = None
    made_at: datetime | None = None

    @property
    def key(self) -> str:
        return reject_key(self.source, self.original)

    def new_id(self, mapping: SourceMapping) -> str | None:
        """The local id that it gives its row, unless that is the one which the source gave."""
        if self.discarded or not mapping.source.id or not (local_id := mapping.flat_record(self.row)["local_id"]):
            return None
        if cells := cells_in(self.original):
            is_kept = mapping.flat_record(cells)["local_id"] == local_id
        else:
            is_kept = local_id in (cell.strip(" \r\n'") for cell in re.split(r'[,;|"\t]| {2,}', self.original))
        return None if is_kept else str(local_id)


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
        self.path, self._config = hub.folder / CORRECTIONS, hub.config
        self._known = self._read()

    def __contains__(self, key: str) -> bool:
        return key in self._known

    def __iter__(self) -> Iterator[Correction]:
        return iter(self._known.values())

    def _read(self) -> dict[str, Correction]:
        lines = self.path.read_bytes().splitlines() if self.path.exists() else []
        found = (Correction.model_validate_json(line) for line in lines)
        return {correction.key: correction for correction in found}

    def add(self, corrections: Iterable[Correction]) -> None:
        with self._changing():
            self._known |= {new.key: new for new in corrections}

    def remove(self, corrections: Iterable[Correction]) -> None:
        with self._changing():
            for old in corrections:
                self._known.pop(old.key, None)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        with self.path.with_name(f".{CORRECTIONS}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            self._known = self._read()
            yield
            write_text(self.path, "".join(f"{correction.model_dump_json()}\n" for correction in self._known.values()))

    def new_ids(self, source: str) -> dict[str, str]:
        """The local ids that corrections give the source's rows, by the key of each."""
        mapping = SourceMapping(self._config, source)
        return {key: local_id for key, fix in self._of(source).items() if (local_id := fix.new_id(mapping))}

    def undiscarded(self, rejects: pl.DataFrame) -> pl.DataFrame:
        if not (discarded := {correction.key for correction in self if correction.discarded}):
            return rejects
        listed = [reject_key(*row) not in discarded for row in rejects["source", "original"].iter_rows()]
        return rejects.filter(pl.Series(listed, dtype=pl.Boolean))

    def corrected(self, source: str, read: Callable[[], Iterable[SourceRows]]) -> Iterator[SourceRows]:
        """All of a source's rows. A correction never takes the id of another of them: its row is rejected again."""
        taken = set[str]()
        if new_ids := self.new_ids(source):
            mapping, wanted = SourceMapping(self._config, source), list(new_ids.values())
            for given in read():
                ids = mapping.frame(given.rows)["local_id"]
                taken.update(ids.filter(ids.is_in(wanted)))
        displaced = {key for key, local_id in new_ids.items() if local_id in taken}
        return (self.applied(source, given, displaced) for given in read())

    def _of(self, source: str) -> dict[str, Correction]:
        return {key: fix for key, fix in self._known.items() if fix.source == source and not fix.discarded}

    def applied(self, source: str, given: SourceRows, without: Collection[str] = ()) -> SourceRows:
        """Some rows, with each that has been corrected replaced at its position."""
        if not (fixes := {key: fix for key, fix in self._of(source).items() if key not in without}):
            return given
        columns = [name for name in given.rows.columns if name != POSITION]
        schema = dict.fromkeys(columns, pl.String)
        bad = [(correction, cells) for correction in fixes.values() if (cells := cells_in(correction.original))]
        keys = [correction.key for correction, _ in bad]
        known = pl.DataFrame([_fitted(cells, columns) for _, cells in bad], schema)
        known = known.with_columns(_mdm_key=pl.Series(keys, dtype=pl.String)).unique(columns, keep="last")
        found = given.rows.join(known, on=columns, nulls_equal=True)[POSITION, "_mdm_key"].rows()
        texts = given.unreadable.select(POSITION, without_nul(pl.col(TEXT))).rows()
        unreadable = [(at, reject_key(source, text)) for at, text in texts]
        rows = given.rows.filter(~pl.col(POSITION).is_in([at for at, _ in found])) if found else given.rows
        found += [(at, key) for at, key in unreadable if key in fixes]
        if not found:
            return given
        mended = [_latest(fixes, key, columns) | {POSITION: at} for at, key in found]
        stays = pl.Series([key not in fixes for _, key in unreadable], dtype=pl.Boolean)
        rows = pl.concat([rows, pl.DataFrame(mended, given.rows.schema)]).sort(POSITION, maintain_order=True)
        return SourceRows(rows, given.unreadable.filter(stays))


def _latest(fixes: Mapping[str, Correction], key: str, columns: list[str]) -> dict[str, str | None]:
    """A correction that a later rule rejected may have been corrected in turn."""
    seen = set()
    while key in fixes and key not in seen:
        seen.add(key)
        row = _fitted(fixes[key].row, columns)
        key = reject_key(fixes[key].source, original_of(row))
    return row


def _fitted(row: dict[str, str | None], columns: list[str]) -> dict[str, str | None]:
    return dict(zip(columns, map(cells_of(row), columns), strict=True))
