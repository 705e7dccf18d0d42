"""The records that a full snapshot shows to have gone.

A rejected row that is ragged, or whose id is blank or malformed, protects the records whose id is in its text or whose
values are its own. A file ends in mid-row if its last row has no line end, and is either unreadable or has lost the end
of a value that the index holds.
"""

from dataclasses import dataclass
from pathlib import Path

import polars as pl

from mdm.model.rows import POSITION, TEXT
from mdm.pipelines.sync.digests import digest_values
from mdm.pipelines.sync.position import Position
from mdm.pipelines.sync.reading import SourceRead, fellow_sources, take_reading
from mdm.pipelines.sync.rejects import listed_rejects
from mdm.pipelines.sync.stored import LOOKUPS, Stored
from mdm.quality.local_ids import id_failures
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.marks import text_in
from mdm.services.live.frames import values_of

_WORD = r"[\p{L}\p{N}]+"


@dataclass(frozen=True)
class Missing:
    gone: pl.DataFrame
    """`local_id` and `record_id`."""
    spared: int
    held: int
    """How many records of the system the index holds."""
    notes: list[str]


def read_snapshot(reading: SourceRead, folder: Path) -> list[SourceRead]:
    """A system's sources that are read whole make up its snapshot together."""
    hub = reading.hub
    fellows = [name for name in fellow_sources(hub, reading.source) if hub.config.sources[name].sync.reads_everything]
    return [reading, *filter(None, (take_reading(hub, name, Position(), folder, full=True) for name in fellows))]


def find_missing(snapshot: list[SourceRead], stored: Stored, rejects: int) -> Missing:
    """`rejects` counts those of the first reading's source, once it is synced."""
    held = stored.local_ids(stored.system)
    present = pl.concat(reading.rows.local_ids for reading in snapshot)
    absent, complete_at = held.filter(~held.is_in(present.implode())), min(each.complete_at for each in snapshot)
    parts, older = [], 0
    for start in range(0, len(absent) or 1, LOOKUPS):
        some = stored.look_up(absent.slice(start, LOOKUPS)).filter(pl.col("as_of") <= complete_at)
        older += some.height
        for reading in snapshot if some.height else ():
            listed = rejects if reading is snapshot[0] else listed_rejects(stored, reading.source).height
            some = some.filter(~_may_be_rejected(some, reading, listed))
        parts.append(some.select("local_id", "record_id"))
    gone, notes = pl.concat(parts), []
    if count := len(absent) - older:
        notes.append(f"Not deleted, as they were written after the snapshot was taken: {count:,}.")
    if count := older - gone.height:
        notes.append(f"Not deleted, as they may be among the rows whose id cannot be read: {count:,}.")
    return Missing(gone, len(absent) - gone.height, len(held), notes)


def ends_in_mid_row(reading: SourceRead, stored: Stored, changed: pl.Series) -> bool:
    """Many whole files lack the last line end too. A cut row is unreadable, or has lost the end of a value."""
    is_last = pl.col(POSITION).is_in(reading.extracted.open_ends)
    if reading.rows.unreadable.filter(is_last).height:
        return True
    is_last &= pl.col("local_id").is_in(changed.implode())
    found = stored.look_up(reading.rows.digests.filter(is_last)["local_id"])
    if found.is_empty():
        return False
    mapping = SourceMapping(reading.hub.config, reading.source)
    sent = {row["local_id"]: row for row in mapping.frame(reading.rows.where(is_last)).iter_rows(named=True)}
    for held in values_of(found, mapping.entity).hstack(found["local_id", "updated_at"]).iter_rows(named=True):
        row, time = sent[held["local_id"]], held.pop("updated_at")
        texts = ((text_in(value).casefold(), text_in(row[name]).casefold()) for name, value in held.items())
        if any(old != new and old.startswith(new) for old, new in texts):
            return True
        if time and mapping.source.updated_at and not (row["updated_at"] and row["updated_at"] >= time):
            return True
    return False


def _may_be_rejected(records: pl.DataFrame, reading: SourceRead, rejects: int) -> pl.Series:
    """A rejected row is no delete. One that is ragged, or whose id is blank or mangled, gives only hints of whose."""
    mapping, config = SourceMapping(reading.hub.config, reading.source), reading.hub.config
    rule = config.systems[mapping.source.system].local_id
    malformed = pl.any_horizontal(False, *id_failures(reading.rows.digests["local_id"], rule).values())
    nameless = reading.rows.digests.filter(malformed)
    if not mapping.source.id:  # A row's id is its digest, so any bad row may be any record, edited.
        bad = reading.rows.unreadable.height + rejects
        return pl.repeat(bad > 0, records.height, eager=True)
    if nameless.is_empty() and reading.rows.unreadable.is_empty():
        return pl.repeat(False, records.height, eager=True)
    texts = pl.concat([reading.rows.unreadable[TEXT], nameless["local_id"]]).drop_nulls()
    words = texts.str.to_lowercase().str.extract_all(_WORD).explode().drop_nulls().unique()
    id_words = records["local_id"].str.to_lowercase().str.extract_all(_WORD)
    named = (id_words.list.len() > 0) & id_words.list.eval(pl.element().is_in(words.implode())).list.all()
    alike = digest_values(mapping.frame(reading.rows.where(malformed)), mapping.entity)
    return named | digest_values(values_of(records, mapping.entity), mapping.entity).is_in(alike.implode())
