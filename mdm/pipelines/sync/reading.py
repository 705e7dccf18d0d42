"""Reading as much of a source as its mode asks for."""

from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from mdm.connectors.stores import RemoteFile
from mdm.model.errors import MdmError
from mdm.model.locations import scheme_of
from mdm.pipelines.fingerprints import source_fingerprint
from mdm.pipelines.intake.extract import Extracted, extract, list_files
from mdm.pipelines.manifest import digest
from mdm.pipelines.sync.position import Position
from mdm.pipelines.sync.rows import Rows
from mdm.pipelines.sync.watermark import advance, applicable
from mdm.services.hub import Hub

_SETTLE_SECONDS = 1


class PostponedError(MdmError):
    """Nothing is wrong, but the source cannot be synced yet."""


@dataclass(frozen=True)
class SourceRead:
    hub: Hub
    extracted: Extracted
    rows: Rows
    position: Position
    """The source's, once this is committed."""
    taken_at: datetime
    """When the source was as these rows say. A file was so when it was last written, not when it is read."""
    is_whole: bool

    @property
    def source(self) -> str:
        return self.extracted.source

    @property
    def complete_at(self) -> datetime:
        """A record written later may be missing only because one of the files is older."""
        return min([self.taken_at, *(file.modified for file in self.extracted.files)])


def take_reading(hub: Hub, source: str, before: Position, folder: Path, full: bool = False) -> SourceRead | None:
    """None if its files are as they were."""
    settings = hub.config.sources[source]
    whole = full or settings.sync.reads_everything
    read = partial(_read, hub, source, before, folder, full)
    if settings.kind != "files":
        return read(None)
    # Local files are read first and watched afterwards, by when they have mostly been still for long enough.
    if scheme_of(settings.path or "") == "file" and settings.connection.settle_seconds is None:
        early = list_files(hub, source)
        try:
            reading = read(early)
        except MdmError:
            if (listed := _settled_files(hub, source, whole)) == early:
                raise
            return read(listed)
        return reading if (listed := _settled_files(hub, source, whole)) == early else read(listed)
    return read(_settled_files(hub, source, whole))


def _read(
    hub: Hub, source: str, before: Position, folder: Path, full: bool, listed: list[RemoteFile] | None
) -> SourceRead | None:
    settings = hub.config.sources[source]
    whole, mark = full or settings.sync.reads_everything, applicable(before.watermark, settings.sync)
    files, fingerprint = listed, None
    if listed is not None:
        if whole:
            fingerprint = _fingerprint(hub, source)
            if not full and fingerprint and (fingerprint, listed) == (before.fingerprint, before.files):
                return None
        elif not (files := before.new_among(listed)):
            return None
    since = mark.since(settings.sync) if mark and not full else None
    extracted, rows = Rows.extracting(
        hub, source, partial(extract, hub, source, folder, files=files or None, since=since)
    )
    taken_at = extracted.taken_at
    if written := [file.modified for file in before.new_among(extracted.files) or extracted.files]:
        taken_at = min(taken_at, max(written))
    position = Position(
        taken_at=taken_at,
        files=listed or [],
        fingerprint=fingerprint,
        watermark=advance(source, settings.sync, extracted.path, mark, extracted.taken_at),
    )
    return SourceRead(hub, extracted, rows, position, taken_at, whole)


def fellow_sources(hub: Hub, source: str) -> list[str]:
    """The other sources of the same system's records."""
    declared = hub.config.sources[source]
    others = hub.config.sources_of(declared.entity_type).items()
    return [name for name, other in others if other.system == declared.system and name != source]


def _settled_files(hub: Hub, source: str, whole: bool) -> list[RemoteFile]:
    files = list_files(hub, source, _SETTLE_SECONDS)
    if whole and (busy := [file.name for file in files if not file.settled]):
        raise PostponedError(f"{busy[0]} is still being written.")
    return [file for file in files if file.settled]


def _fingerprint(hub: Hub, source: str) -> str | None:
    """What a snapshot deletes depends on its fellows too. None if only reading can tell."""
    sources, sync = hub.config.sources, hub.config.sources[source].sync
    fellows = fellow_sources(hub, source) if sync.mode == "snapshot" else []
    names = [source, *(name for name in fellows if sources[name].sync.reads_everything)]
    places = [place for name in names for place in (sources[name], *sources[name].joins.values())]
    if any(place.kind != "files" for place in places):
        return None
    return digest(sync.mode, [source_fingerprint(hub, name) for name in names])
