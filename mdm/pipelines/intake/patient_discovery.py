"""Which files hold HL7 messages or FHIR Patients, and which assigning authorities the messages have."""

import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from contextlib import suppress
from glob import escape, iglob
from pathlib import Path

from mdm.connectors.hl7.events import MOST_AUTHORITIES
from mdm.connectors.locations import open_location
from mdm.model.errors import InputError
from mdm.model.locations import Location, scheme_of
from mdm.model.statements import AUTHORITY
from mdm.quality.inference.proposal import Origin

_HL7 = re.compile(r"(?m)^\W{0,8}(MSH|FHS|BHS)[^\w\s]{4,6}")
_JSON = re.compile(r"(?m)^[{\[]")
_FHIR = re.compile(r'"resourceType"\s*:\s*"(Patient|Bundle)"')


def with_patient_reader(location: Location) -> Location:
    """The location, with the reader `hl7` or `fhir` if its files need one."""
    if (
        location.reader
        or location.options.keys() - {"encoding", "authority", "oid"}
        or scheme_of(location.path) != "file"
    ):
        return location
    # A bulk export has a file for each type of resource.
    files = _files(location)
    first, *others = [*map(_start, files[:1] + [file for file in files if "patient" in file.name.lower()][:1])] or [""]
    is_fhir = any(_JSON.search(start) and _FHIR.search(start) for start in (first, *others))
    reader = "hl7" if _HL7.match(first) or location.is_hl7 else "fhir" if is_fhir else None
    return location.model_copy(update={"reader": reader})


def authorities_of(locations: Mapping[str, Location]) -> Iterator[tuple[str, str, Origin]]:
    """A source for each assigning authority of each location: the location's name, the authority, and the origin."""
    found = {name: (location, _authorities(location)) for name, location in _as_patterns(locations).items()}
    for name, (location, authorities) in found.items():
        if not authorities:
            raise InputError(f"{location.where} has no ADT message with a medical record number in PID-3.")
        for authority, oid in sorted(authorities.items()):
            others = {text for other in authorities.items() if other[0] != authority for text in other if text}
            given = {"authority": authority, "oid": oid, "other_authorities": ", ".join(sorted(others))}
            options = location.options | {option: text for option, text in given.items() if text}
            yield name, authority, Origin(location.model_copy(update={"reader": "hl7", "options": options}))


def _start(path: Path) -> str:
    with suppress(OSError, EOFError), (gzip.open if path.suffix == ".gz" else open)(path, "rb") as stream:
        return stream.read(1 << 14).replace(b"\0", b"").decode("ascii", "ignore").replace("\r", "\n").lstrip()
    return ""


def _files(location: Location) -> list[Path]:
    path = Path(location.path).expanduser()
    found = [path] if path.is_file() else path.iterdir() if path.is_dir() else map(Path, iglob(str(path)))  # noqa: PTH207
    return sorted(file for file in found if file.is_file() and (file == path or not file.name.startswith(".")))


def _as_patterns(locations: Mapping[str, Location]) -> dict[str, Location]:
    """Several files that are all of their folder's are one pattern again, as before the shell expanded it."""
    groups: dict[tuple[Path, str], dict[str, Location]] = defaultdict(dict)
    for name, location in locations.items():
        groups[Path(location.path).parent, Path(location.path).suffix][name] = location
    merged: dict[str, Location] = {}
    for (folder, suffix), group in groups.items():
        name, first = next(iter(group.items()))
        pattern = first.model_copy(update={"path": str(Path(escape(str(folder)), f"*{suffix}"))})
        is_all = len(group) > 1 and set(_files(pattern)) == {Path(location.path) for location in group.values()}
        merged |= {name: pattern} if is_all else group
    return merged


def _authorities(location: Location) -> dict[str, str]:
    """Each by its name, with any OID. A namespace that several OIDs share names none of them."""
    if named := location.options.get("authority"):
        return {named: ""}
    listing = location.model_copy(update={"options": location.options | {"details": "none"}})
    found = {name for batch in open_location(listing, Path()).batches for name in batch.rows[AUTHORITY].unique()}
    if len(found) > MOST_AUTHORITIES:
        raise InputError(
            f"{location.where} has over {MOST_AUTHORITIES} assigning authorities. Choose with `authority`."
        )
    pairs = sorted((namespace, oid) for namespace, _, oid in (name.rpartition("&") for name in found))
    oids = Counter(namespace for namespace, oid in pairs if oid)
    names: dict[str, str] = {}
    for namespace, oid in pairs:
        if oid and names.get(oid, oid) == oid:
            names[oid] = namespace if namespace and oids[namespace] == 1 else oid
    return {namespace: "" for namespace, oid in pairs if not oid} | {name: oid for oid, name in names.items()}
