"""Files and batches of HL7 v2 messages. `read` gives a row for each message, and `by_patient` one for each record."""

import codecs
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from typing import Any

import polars as pl

from mdm.connectors.hl7.events import Number, action_of, is_oid, prior_numbers, record_numbers, subjects_of
from mdm.connectors.hl7.former import former_details
from mdm.connectors.hl7.message import LARGEST_MESSAGE, NULL, Code, Hl7Error, Message, parse
from mdm.connectors.hl7.pid import fields_of, row_of
from mdm.connectors.options import listed, take
from mdm.connectors.patients.rows import COLUMNS, LISTS, frame_of
from mdm.connectors.spool import Spool
from mdm.connectors.table import BATCH_ROWS, Batch, Table, Unreadable
from mdm.model.errors import InputError
from mdm.model.rows import POSITION
from mdm.model.statements import AUTHORITY, DELETED_BY, EMPTIED, ID, LINKS, Link, links_in, links_text, survivors

_ACTION, _TIME = "action", "sent_at"
_KEY = [AUTHORITY, ID]
_HEAD = [*_KEY, LINKS, DELETED_BY, _ACTION, _TIME]
_FRAMING = "\x0b\x1c\x1a \t\n"
_CHUNK = 2_000
_OTHERS = "its assigning authority has no source. Add one, or name it in the option other_authorities"


@dataclass(frozen=True)
class _Selection:
    """Whose records a source takes."""

    authority: str | None
    oid: str | None
    others: list[str]
    is_listing: bool

    @property
    def takes_strays(self) -> bool:
        """Messages that are nobody's are rejects of one source: that of the first authority by name."""
        names = [self.authority, *self.others] if self.authority else []
        return self.authority == min(names, key=lambda name: (is_oid(name), name), default=None)

    def name_of(self, number: Number) -> str:
        """An OID decides where both sides have one, since two hospitals may use one namespace."""
        if self.is_listing:
            return f"{number.namespace.replace(',', ' ')}&{number.oid}"
        if self.authority and self.oid and number.oid:
            if number.oid == self.oid:
                return self.authority
            if number.authority == self.authority:
                return number.oid
        return number.oid if number.oid in self.others else number.authority

    def end(self, number: Number) -> str:
        """Its authority, as a link has it."""
        return "" if self.takes(self.name_of(number)) else f"{number.namespace}&{number.oid}"

    def takes(self, name: str) -> bool:
        return self.authority in (None, name)


def read(path: Path, options: Mapping[str, str]) -> Table:
    names = "encoding", "authority", "oid", "other_authorities", "details"
    encoding, authority, oid, others, details = take(path, "hl7", options, *names)
    spool, notes = Spool(path), list[str]()
    rows = _rows(path, encoding, _Selection(authority, oid, listed(others), details == "none"), notes)
    spool.add(Batch(frame_of([], [*_HEAD, *COLUMNS])))
    while chunk := list(islice(rows, _CHUNK)):
        good = [row for row in chunk if isinstance(row, dict)]
        columns = list(dict.fromkeys(column for row in good for column in row if column != POSITION))
        spool.add(Batch(frame_of(good, columns), [row for row in chunk if isinstance(row, Unreadable)]))
    return Table([*spool.filled], spool.batches({name: name for name in spool.filled}), notes, lists=LISTS, sparse=True)


def by_patient(table: Table) -> Table:
    """What the messages leave of each record, in order of time."""
    whole = table.collect()
    rows = whole.rows.with_columns(pl.col(_TIME).forward_fill()).sort(_TIME, POSITION)
    details = [name for name in table.columns if name not in _HEAD]
    # A delete empties the record, in case its number is used again.
    is_delete = pl.col(DELETED_BY).is_not_null()
    comes_back = is_delete & (pl.int_range(pl.len()) < pl.len() - 1).over(_KEY)
    rows = rows.with_columns(pl.when(comes_back).then(pl.lit(NULL)).otherwise(name).alias(name) for name in details)
    latest = rows.group_by(_KEY).agg(
        pl.col(*details, POSITION).drop_nulls().last(),
        pl.col(DELETED_BY).filter(pl.col(_ACTION) != "link", pl.col(_ACTION) != "unlink").last(),
        pl.col(_ACTION).first(),
        pl.lit(None, pl.String).alias(LINKS),
    )
    latest = latest.update(former_details(rows, _KEY), on=_KEY)
    latest = _with_links(latest, rows, details)
    if gone := latest[DELETED_BY].count():
        table.notes.append(f"Records that an A29 deletes: {gone:,}.")
    emptied = pl.concat_str(
        (pl.when(pl.col(name) == NULL).then(pl.lit(name)) for name in details), separator=" ", ignore_nulls=True
    )
    columns = [*_KEY, *details, LINKS, DELETED_BY, EMPTIED]
    latest = latest.with_columns(pl.col(details).replace(NULL, None), emptied.replace("", None).alias(EMPTIED))
    latest = latest.select(*columns, POSITION).sort(POSITION)
    batches = [Batch(latest.clear(), whole.unreadable), *map(Batch, latest.iter_slices(BATCH_ROWS))]
    return replace(table, columns=columns, batches=iter(batches), options={})


def _with_links(latest: pl.DataFrame, rows: pl.DataFrame, details: list[str]) -> pl.DataFrame:
    """Gathers each record's merges and links. A number that a merge makes starts from the retired one's details, and
    a retired number is deleted with its survivor."""
    links, merges = defaultdict(list), []
    for place, (authority, number, text, time) in enumerate(rows[*_KEY, LINKS, _TIME].drop_nulls(LINKS).iter_rows()):
        for link in links_in(text):
            links[authority, number].append(link._replace(sent_at=time or "", place=place))
            merges += [((authority, link.record), (authority, number))] * (link.kind == "merge")
    if not links:
        return latest
    is_named = pl.col(ID).is_in([number for _, number in (*links, *(prior for prior, _ in merges))])
    named = {(row[AUTHORITY], row[ID]): row for row in latest.filter(is_named).iter_rows(named=True)}
    for key, found in links.items():
        named[key][LINKS] = links_text(found)
    for prior, survivor in merges:
        if (row := named[survivor])[_ACTION] == "merge" and prior in named:
            row |= {name: named[prior][name] for name in details if row[name] is None} | {_ACTION: None}
    for prior, survivor in survivors(merges).items():
        if prior in named and survivor in named:
            named[prior][DELETED_BY] = named[prior][DELETED_BY] or named[survivor][DELETED_BY]
    return pl.concat([latest.filter(~is_named), pl.DataFrame(list(named.values()), latest.schema)])


def _rows(
    path: Path, encoding: str | None, chosen: _Selection, notes: list[str]
) -> Iterator[dict[str, Any] | Unreadable]:
    passed, known = Counter[str](), {chosen.authority, *chosen.others}
    for line, data, codec in _messages(path, encoding, notes):
        is_ours = False  # Details are read only for this source's own records.
        try:
            rows = list(_rows_of(parse(data, codec), line, chosen, passed))
            yield from (row for row in rows if chosen.takes(row[AUTHORITY]))
            problem = (
                _OTHERS if chosen.authority and rows and known.isdisjoint(row[AUTHORITY] for row in rows) else None
            )
        except Hl7Error as error:
            problem, is_ours = str(error), error.place[:1] == ("PID",) and error.code == Code.DATA_TYPE_ERROR
        if problem and (chosen.takes_strays or is_ours):
            yield Unreadable(line, data.decode(errors="backslashreplace"), problem)
    notes += [f"{path.name}: passed over {what}: {count:,}." for what, count in passed.items()]


def _rows_of(message: Message, line: int, chosen: _Selection, passed: Counter[str]) -> Iterator[dict[str, Any]]:
    """Each has a line of the message as its position. Those of other authorities have no details."""
    if not (action := action_of(message)):
        passed["messages that do not change a patient's identity"] += 1
        return
    time, last = _sent_at(message), line + len(message.segments) - 1
    name_of_message, placed = f"{message.header(7)} {message.header(10)}".strip() or message.event, Counter[str]()
    subjects = [(subject, record_numbers(message, subject.pid)) for subject in subjects_of(message, action)]
    links = []
    if action in ("link", "unlink"):
        a, b = (numbers[0] for _, numbers in subjects)
        links = [Link(action, a.value, b.value, chosen.end(a), chosen.end(b), name_of_message)]
    for subject, numbers in subjects:
        priors = prior_numbers(subject, numbers[0]) if action == "merge" else []
        names = list(map(chosen.name_of, numbers))
        for name, number in zip(names, numbers, strict=True):
            placed[name] += 1
            row = {AUTHORITY: name, ID: number.value, _ACTION: action, _TIME: time}
            if chosen.takes(name) and not chosen.is_listing:
                retired = (prior.value for prior in priors if chosen.name_of(prior) == name)
                merges = (Link("merge", prior, number.value, message=name_of_message) for prior in retired)
                row |= row_of(subject, numbers) | fields_of(message, subject)
                row |= {
                    LINKS: links_text([*links, *merges]),
                    DELETED_BY: name_of_message if action == "delete" else None,
                }
            yield row | {POSITION: min(line + placed[name] - 1, last)}
        if priors and not chosen.is_listing and set(names).isdisjoint(map(chosen.name_of, priors)):
            passed["merges of numbers of two assigning authorities"] += 1


def _sent_at(message: Message) -> str | None:
    if found := re.fullmatch(r"(\d{8,14})(?:\.\d+)?([-+]\d{4})?", message.header(7)):
        with suppress(ValueError, OverflowError):
            time = datetime.strptime(f"{found[1]:0<14}{found[2] or '+0000'}", "%Y%m%d%H%M%S%z")
            return time.astimezone(UTC).isoformat()
    return None


def _messages(path: Path, codec: str | None, notes: list[str]) -> Iterator[tuple[int, bytes, str | None]]:
    """Each with its first line and its codec, if that is not left to MSH-18. Latin-1 keeps every byte as it is."""
    with path.open("rb") as stream:
        is_wide = stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    stored, codec = ("utf-8", "utf-8") if is_wide else ("latin-1", codec)
    lines: list[str] = []
    start = size = in_batch = 0
    with path.open(encoding="utf-16" if is_wide else stored, errors="replace") as text:
        for number, whole in enumerate(iter(lambda: text.readline(LARGEST_MESSAGE + 1), ""), 1):
            line = whole.removeprefix("\xef\xbb\xbf").strip(_FRAMING)
            name = line[:3] if not line[3:4].isalnum() else ""
            if lines and name in ("MSH", "FHS", "BHS", "BTS", "FTS"):
                yield start, "\r".join(lines).encode(stored), codec
                lines, size = [], 0
            in_batch = 0 if name == "BHS" else in_batch + (name == "MSH")
            if name == "BTS":
                if (count := re.match(r"\d{1,9}", line[4:])) and int(count[0]) != in_batch:
                    notes.append(f"{path.name}: BTS-1 at line {number:,} counts {count[0]} messages, not {in_batch}.")
                in_batch = 0
            elif line and name not in ("FHS", "BHS", "FTS"):
                start, size = start if lines else number, size + len(whole)
                lines.append(line)
            if size > LARGEST_MESSAGE:
                raise InputError(f"{path}: the message at line {start:,} has over {LARGEST_MESSAGE >> 20} MiB.")
    if lines:
        yield start, "\r".join(lines).encode(stored), codec
