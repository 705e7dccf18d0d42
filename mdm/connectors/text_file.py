"""A text file, read a block of whole lines at a time."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from mdm.connectors.table import Unreadable
from mdm.model.errors import ConfigError, InputError

LONGEST_LINE = 1 << 24
NOT_TEXT = "the row has bytes that are not text in the file's encoding"
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    notes: list[str]

    @classmethod
    def at(cls, path: Path, named_encoding: str | None) -> "TextFile":
        try:
            "".encode(named_encoding or "utf-8")
        except LookupError:
            raise ConfigError(f"{path}: there is no encoding '{named_encoding}'. Try utf-8 or cp1252.") from None
        encoding = named_encoding or _encoding(path)
        assumed = not named_encoding and encoding == "cp1252"
        return cls(
            path,
            encoding,
            [f"{path.name} is not UTF-8, and was read as Windows-1252. The option 'encoding' chooses."] * assumed,
        )

    def open(self) -> TextIO:
        """Bytes that are not text come through as surrogates, so that they cost their row alone."""
        encoding = "utf-8-sig" if codecs.lookup(self.encoding).name in ("utf-8", "ascii") else self.encoding
        return self.path.open(encoding=encoding, errors="surrogateescape")

    def read(self, stream: TextIO, size: int, rest_of_line: int = 0) -> tuple[str, str]:
        try:
            return stream.read(size), stream.readline(rest_of_line)
        except UnicodeError:
            raise InputError(f"{self.path} is not {self.encoding} text throughout. Export it again as UTF-8.") from None

    def next_block(self, stream: TextIO, size: int) -> str:
        """Whole lines, each with its line end."""
        block, rest = self.read(stream, size, LONGEST_LINE)
        if len(rest) == LONGEST_LINE:
            raise InputError(
                f"{self.path} has a line of over {LONGEST_LINE:,} characters. Is its format the right one?"
            )
        block += rest
        return block if not block or block.endswith("\n") else block + "\n"

    def pieces(self, size: int) -> Iterator[str]:
        """The text, cut anywhere."""
        with self.open() as stream:
            yield from iter(lambda: self.read(stream, size)[0], "")

    def lines(self, size: int = 1 << 20) -> Iterator[tuple[int, list[str]]]:
        """Each block's first line number, and its lines without their ends."""
        number = 1
        with self.open() as stream:
            while block := self.next_block(stream, size):
                lines = block[:-1].split("\n")
                yield number, lines
                number += len(lines)


def lacks_line_end(path: Path) -> bool:
    with path.open("rb") as stream:
        stream.seek(max(path.stat().st_size - 64, 0))
        return not stream.read().rstrip(b" \t\0\x1a").endswith((b"\n", b"\r"))  # UTF-16 pads with NUL; DOS with ^Z.


def is_text(text: str) -> bool:
    return text.isascii() or text.encode(errors="ignore").decode() == text


def unreadable(position: int, text: str, reason: str) -> Unreadable:
    return Unreadable(position, text.encode(errors="surrogateescape").decode(errors="backslashreplace"), reason)


def _encoding(path: Path) -> str:
    """Only bytes outside ASCII tell encodings apart, so the first block that has any is the sample."""
    with path.open("rb") as stream:
        blocks = iter(lambda: stream.read(1 << 16) + stream.readline(1 << 16), b"")
        sample = next((block for block in blocks if not block.isascii()), None)
    if sample is None:
        return "utf-8"
    from charset_normalizer import from_bytes

    # The cut may have split a character.
    if sample.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        sample = sample[: len(sample) // 2 * 2]
    elif len(sample) == 1 << 17:
        sample = sample.rstrip(bytes(range(128, 256))) or sample
    best = from_bytes(sample, cp_isolation=_ENCODINGS).best()
    if best is None:
        raise InputError(f"{path} is not text in UTF-8, UTF-16 or Windows-1252. Give the option 'encoding'.")
    return best.encoding
