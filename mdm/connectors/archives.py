"""gzip and zip files, unpacked within limits."""

import gzip
import re
import shutil
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from zipfile import BadZipFile, ZipFile, ZipInfo

from mdm.model.errors import InputError
from mdm.model.mistakes import choices

MOST_EXPANSION = 200
"""Times its packed size that gzip, zip, `.xlsx` or an HTTP answer may unpack to, above 32 MB."""
ALWAYS_ALLOWED = 1 << 25
MOST_MEMBERS = 10_000
"""Files in a zip. None may be an archive itself."""
_ASIDE = re.compile(r"\..*|read_?me.*|licen[cs]e(\.(txt|md|html?|pdf|rst))?|thumbs\.db|desktop\.ini", re.IGNORECASE)


def check_expansion(path: object, packed: int, unpacked: int) -> None:
    if unpacked > max(ALWAYS_ALLOWED, MOST_EXPANSION * packed):
        raise InputError(
            f"{path} unpacks to over {MOST_EXPANSION} times its size, which is the limit. "
            "If you trust it, unpack it yourself."
        )


@contextmanager
def damage_reported(path: Path) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, gzip.BadGzipFile, zlib.error, EOFError, UnicodeError, OverflowError, NotImplementedError):
        raise InputError(f"{path} is damaged or cut short, or is packed in an unusual way. Get it again.") from None


@contextmanager
def open_zip(path: Path) -> Iterator[ZipFile]:
    """The stated sizes can be trusted, because `zipfile` never gives more than they say."""
    with damage_reported(path), ZipFile(path) as archive:
        members = archive.infolist()
        if len(members) > MOST_MEMBERS:
            raise InputError(f"{path} holds {len(members):,} files; the limit is {MOST_MEMBERS:,}.")
        check_expansion(path, path.stat().st_size, sum(member.file_size for member in members))
        for member in members:
            check_expansion(path, member.compress_size, member.file_size)
            if member.flag_bits & 1:
                raise InputError(f"{path} needs a password. Unpack it yourself.")
            if member.compress_type not in (0, 8):  # The other methods unpack with no bound on memory.
                raise NotImplementedError
        yield archive


def gunzip(path: Path, folder: Path) -> Path:
    target = folder / (path.stem if path.suffix.lower() in (".gz", ".gzip") else path.name)
    with damage_reported(path), path.open("rb") as packed, gzip.open(packed) as stream, target.open("wb") as copy:
        while piece := stream.read(1 << 20):
            copy.write(piece)
            check_expansion(path, packed.tell(), copy.tell())
    return target


def unzip(path: Path, folder: Path, pattern: str | None) -> Iterator[tuple[str, Path]]:
    """Each member's name and its copy, which lasts until the next is asked for."""
    with open_zip(path) as archive:
        files = list(filter(_is_data, archive.infolist()))
        if len(members := {member.filename: member for member in files}) < len(files):
            raise InputError(f"{path} holds two files of one name. Unpack it yourself.")
        if not (chosen := sorted(name for name in members if not pattern or fnmatchcase(name, pattern))):
            raise InputError(f"{path} holds no file {pattern or 'with data'}. {choices(pattern or '', list(members))}")
        for name in chosen:
            target = folder / PurePosixPath(name).name[-100:]
            with archive.open(members[name]) as stream, target.open("wb") as copy:
                shutil.copyfileobj(stream, copy)
            yield name, target
            target.unlink()


def _is_data(member: ZipInfo) -> bool:
    name = PurePosixPath(member.filename)
    is_aside = _ASIDE.fullmatch(name.name) or "__MACOSX" in name.parts
    return bool(name.name) and not (member.is_dir() or is_aside)
