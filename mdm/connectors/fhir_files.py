"""FHIR Patients in JSON: a resource on each line, as a bulk export has them, or one Bundle."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import dropwhile, islice
from pathlib import Path
from typing import Any

import ijson

from mdm.connectors.options import take
from mdm.connectors.patients.errors import FhirError
from mdm.connectors.patients.resources import Patient
from mdm.connectors.patients.rows import COLUMNS, LISTS, frame_of, patient_row
from mdm.connectors.table import Batch, Table, Unreadable
from mdm.connectors.text_file import NOT_TEXT, TextFile, is_text, unreadable
from mdm.model.errors import InputError
from mdm.model.rows import POSITION, text_of
from mdm.model.statements import ACTIVE, ID, LINKS, Link, links_text

_COLUMNS = [ID, "record_number", "last_updated", *COLUMNS, ACTIVE, LINKS]
_CHUNK = 5_000


def read(path: Path, options: Mapping[str, str]) -> Table:
    (encoding,) = take(path, "fhir", options, "encoding")
    file = TextFile.at(path, encoding)

    def batches() -> Iterator[Batch]:
        passed = Counter[str]()
        rows = _rows(file, passed)
        while chunk := list(islice(rows, _CHUNK)):
            good = [row for row in chunk if isinstance(row, dict)]
            yield Batch(frame_of(good, _COLUMNS), [row for row in chunk if isinstance(row, Unreadable)])
        file.notes.extend(f"{path.name}: passed over {what}: {count:,}." for what, count in passed.items())

    return Table(_COLUMNS, batches(), file.notes, lists=LISTS)


def _rows(file: TextFile, passed: Counter[str]) -> Iterator[dict[str, Any] | Unreadable]:
    for position, item in _lines(file) if _is_in_lines(file) else _entries(file):
        if isinstance(item, Unreadable):
            yield item
            continue
        for resource, address in _resources(item):
            if not isinstance(resource, dict) or "resourceType" not in resource:
                yield unreadable(position, _text(resource), "the row is no FHIR resource")
            elif resource["resourceType"] != "Patient":
                passed["resources that are no Patient"] += 1
            else:
                yield _row(position, resource, address, passed)


def _row(position: int, resource: dict[str, Any], address: str, passed: Counter[str]) -> dict[str, Any] | Unreadable:
    try:
        patient = Patient.parse(resource)
    except FhirError as error:
        return unreadable(position, _text(resource), str(error))
    number = next((identifier.value for identifier in patient.identifier if identifier.is_record_number), None)
    local_id = patient.id or number or address.replace(":", "/").rpartition("/")[2]
    head = {ID: local_id, "record_number": number, "last_updated": patient.meta.last_updated}
    links = []
    for link in patient.link:
        if other := _id_in(link.other.reference or "", address):
            ends = (other, local_id) if link.type == "replaces" else (local_id, other)
            links.append(
                Link("merge", *ends) if link.type.startswith("replace") else Link("link", min(ends), max(ends))
            )
        else:
            passed["links to anything but the id of a Patient of the same server"] += 1
    stated = {ACTIVE: text_of(patient.active), LINKS: links_text(links) if local_id else None}
    return {**head, **patient_row(patient), **stated, POSITION: position}


def _id_in(reference: str, address: str) -> str | None:
    """`address` is the `fullUrl` of the Patient that refers. Another server's Patient 7 is not this one's."""
    base = re.escape(address.rpartition("Patient/")[0])
    found = re.fullmatch(f"(?:(?:{base})?Patient/|urn:uuid:)([^/]+)(?:/_history/[^/]+)?", reference)
    return found[1] if found else None


def _resources(entry: Any) -> Iterator[tuple[Any, str]]:
    """Those of a Bundle's entry, with their `fullUrl`. An entry that only makes a request has none."""
    resource = entry.get("resource") if isinstance(entry, dict) else entry
    if isinstance(resource, dict) and resource.get("resourceType") == "Bundle":
        entries = resource.get("entry") or []
        for inner in entries if isinstance(entries, list) else [entries]:
            yield from _resources(inner)
    elif resource is not None:
        yield resource, str(entry.get("fullUrl") or "") if isinstance(entry, dict) else ""


def _is_in_lines(file: TextFile) -> bool:
    """Whether any of the first lines is a whole resource and another follows, or the name says so."""
    with file.open() as stream:
        starts = [line[:1] for line in file.read(stream, 1 << 20)[0].split("\n") if line.strip()]
    starts = list(dropwhile(lambda start: start not in "{[", starts))  # A remark above them is a reject.
    is_named = file.path.suffix.lower() in (".ndjson", ".jsonl")
    return set(starts[:2]) == {"{"} and (is_named or len(starts) > 1)


def _lines(file: TextFile) -> Iterator[tuple[int, Any]]:
    for first, lines in file.lines():
        for number, line in enumerate(lines, first):
            try:
                if not is_text(line):
                    yield number, unreadable(number, line, NOT_TEXT)
                elif text := line.strip(" \t\x1e\ufeff"):
                    yield number, {"resource": json.loads(text)}
            except (ValueError, RecursionError):
                yield number, unreadable(number, line, "the row is not valid JSON")


def _entries(file: TextFile) -> Iterator[tuple[int, Any]]:
    """A Bundle is read an entry at a time. A file without entries is one resource, or a list of them."""

    def items(prefix: str) -> Iterator[Any]:
        found = ijson.sendable_list()
        parser = ijson.items_coro(found, prefix, use_float=True)
        for piece in file.pieces(1 << 16):
            if not is_text(piece):
                raise InputError(f"{file.path} is not {file.encoding} text. Check the option 'encoding'.")
            parser.send(piece.encode())
            yield from found
            found.clear()
        parser.close()
        yield from found

    number = 0
    try:
        for number, entry in enumerate(items("entry.item"), 1):
            yield number, entry
        for whole in () if number else items(""):
            yield from enumerate(({"resource": item} for item in (whole if isinstance(whole, list) else [whole])), 1)
    except ijson.JSONError:
        raise InputError(f"{file.path} is not valid JSON after entry {number:,}. Is it cut short?") from None


def _text(resource: object) -> str:
    return json.dumps(resource, ensure_ascii=False).encode(errors="replace").decode()
