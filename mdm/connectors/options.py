"""A reader's options, checked.

These options apply to several formats:

- `encoding`, for all text but XML, takes any that Python knows. By default a file is UTF-8, or UTF-16 with a byte-order
  mark. Failing those, it is in the `charset` of a web reply or page, or in Windows-1252 if it reads as Western
  European. Any other file is refused with its likeliest encoding, as Icelandic or a very short file may be.
- `header_line`, for `csv`, `fixed`, `excel` and `html`, takes a line number, or 0 for no header. By default it is the
  first full row. If that has a date, an e-mail address or a long number, it is data, and the columns are `column_1`,
  `column_2` and so on.
- `lists`, for `json`, `jsonl` and `xml`, names the columns that are lists. By default, those that are one in any
  record.
- `member` is a pattern for the files of a zip, which are read as one table. By default, all but a README or licence.
"""

from collections.abc import Mapping
from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices


def take(path: Path, reader: str, options: Mapping[str, str], *names: str) -> list[str | None]:
    """The values of the options that a reader has. Any other option is a mistake."""
    for name in options.keys() - names:
        raise ConfigError(f"{path}: the {reader} reader has no option '{name}'. {choices(name, names)}")
    return [options.get(name) for name in names]


def header_line(path: Path, value: str | None) -> int | None:
    if value is not None and not (value.isdecimal() and len(value) < 8):
        raise ConfigError(f"{path}: the option 'header_line' takes a line number, or 0 for no header.")
    return None if value is None else int(value)


def listed(value: str | None) -> list[str]:
    return [item.strip() for item in (value or "").split(",") if item.strip()]
