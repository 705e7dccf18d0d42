"""The time at which a source says that a row last changed. One without a zone is taken as UTC."""

from contextlib import suppress
from datetime import UTC, datetime, timedelta

import polars as pl

TIME = pl.Datetime("us", "UTC")
_ISO_FORMATS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%d")


def latest_believable() -> datetime:
    """No change was made after this. The day's grace covers a local time that is read as UTC, and a fast clock."""
    return datetime.now(UTC) + timedelta(days=1)


def believed(time: datetime | None) -> datetime | None:
    return time if time and time <= latest_believable() else None


def parse_time(text: str, time_format: str | None) -> datetime | None:
    with suppress(ValueError, OverflowError, OSError):
        if time_format == "unix":
            # As seconds, twelve digits would be past the year 5000, so they are milliseconds.
            return datetime.fromtimestamp(count / 1000 if (count := float(text)) >= 1e11 else count, UTC)
        if time_format:
            return _in_utc(datetime.strptime(text, time_format))
    with suppress(ValueError, OverflowError):
        return _in_utc(datetime.fromisoformat(text))
    return None


def _in_utc(moment: datetime) -> datetime:
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


def parse_times(texts: pl.Series, time_format: str | None) -> pl.Series:
    """`parse_time` of each value. Polars is more lenient than Python, so only what it reads back unchanged counts."""
    times = pl.repeat(None, len(texts), dtype=TIME, eager=True)
    for spelling in (time_format,) if time_format else _ISO_FORMATS:
        if times.null_count() > texts.null_count() and "%Y" in spelling and not {"z", "f"} & set(spelling):
            with suppress(pl.exceptions.PolarsError):
                parsed = texts.str.to_datetime(spelling, time_unit="us", time_zone="UTC", strict=False)
                exact = (parsed.dt.strftime(spelling) == texts) & parsed.dt.year().is_between(1000, 9999)
                times = parsed.zip_with(exact.fill_null(False), times)
    if rest := texts.filter(times.is_null()).drop_nulls().unique().to_list():
        parsed = pl.Series([parse_time(text, time_format) for text in rest], dtype=TIME)
        times = times.fill_null(texts.replace_strict(rest, parsed, default=None, return_dtype=TIME))
    return times
