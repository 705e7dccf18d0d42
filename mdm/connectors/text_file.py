"""A text file, read a block of whole lines at a time."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TextIO

from mdm.connectors.encoding import WESTERN, encoding_of
from mdm.connectors.table import Unreadable
from mdm.model.errors import ConfigError, InputError

LONGEST_LINE = 1 << 24
"""Characters in a line."""
NOT_TEXT = "the row has bytes that are not text in the file's encoding, which the option 'encoding' can name"
BAD_BYTES = "\ufdd0"
"""Leads the digits of a byte that is not text, so that it costs its row alone. It is no character of Unicode."""


def _marked(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeDecodeError)
    return "".join(f"{BAD_BYTES}{byte:02x}" for byte in error.object[error.start : error.end]), error.end


codecs.register_error("mdm.mark", _marked)


@dataclass(frozen=True)
class TextFile:
    path: Path
    encoding: str
    notes: list[str]

    @classmethod
    def at(cls, path: Path, named: str | None, declared: str | None = None) -> "TextFile":
        """`named` is the user's word on the encoding, and `declared` that of a server or of the file itself."""
        encoding = named or encoding_of(path, declared)
        try:
            "".encode(encoding)
        except LookupError:
            raise ConfigError(f"{path}: there is no encoding '{encoding}'. Try utf-8 or cp1252.") from None
        note = f"{path.name} is not UTF-8, and was read as Windows-1252. The option 'encoding' chooses."
        return cls(path, encoding, [note] * (not named and encoding == WESTERN))

    def open(self) -> TextIO:
        encoding = "utf-8-sig" if codecs.lookup(self.encoding).name in ("utf-8", "ascii") else self.encoding
        return self.path.open(encoding=encoding, errors="mdm.mark")

    def read(self, stream: TextIO, size: int, rest_of_line: int = 0) -> tuple[str, str]:
        try:
            return stream.read(size), stream.readline(rest_of_line)
        except UnicodeError:
            raise InputError(f"{self.path} is not {self.encoding} text. Check the option 'encoding'.") from None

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
    return BAD_BYTES not in text


def unreadable(position: int, text: str, reason: str) -> Unreadable:
    return Unreadable(position, text.replace(BAD_BYTES, "\\x"), reason)
