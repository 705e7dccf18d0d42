"""A source's `sync` section, and the `housekeeping` section. Neither is frozen with the model."""

from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, model_validator

from mdm.model.durations import Duration
from mdm.model.mistakes import Mistake
from mdm.model.settings import Settings

Mode = Literal["changes", "snapshot", "new_files", "watermark"]

_HANDFUL = 10


def _share(value: Any) -> Any:
    if isinstance(value, str) and value.endswith("%"):
        with suppress(ValueError):
            return float(value[:-1]) / 100
    return value


Share = Annotated[float, BeforeValidator(_share), Field(ge=0, le=1)]


class Sync(Settings):
    """The three limits always let up to ten records pass, unless those are half of all or the limit is `0`.

    A watermark is stored in the commit that applies the rows. Rows with no value are read each time, and times in the
    future do not move it. A row is missed only if it commits later than the overlap allows.
    """

    mode: Mode = "changes"
    """What is read, and whether records that the source lacks are deleted. Only `snapshot` deletes."""
    newest_file: bool = False
    """Of the files that a pattern finds, only the last by name counts, as with dated full exports."""
    watermark: str | None = None
    """A column of times or numbers that rises whenever a row changes. It implies its mode."""
    overlap: Duration = timedelta(days=1)
    """How far back from a time watermark rows are read again, to catch those that committed late."""
    overlap_numbers: int = Field(100_000, ge=0)
    """The same, for a watermark that is a number."""
    max_deletes: Share = 0.05
    """The share of the system's records that a run may delete without approval, as `0.05` or `5%`."""
    max_merges: Share = 0.01
    """The share of the entities that a run may merge into others without approval."""
    max_emptied: Share = 0.2
    """The share of the system's records in which a run may empty one field without approval."""

    @property
    def reads_everything(self) -> bool:
        return self.mode in ("changes", "snapshot")

    def check(self, kind: str) -> None:
        if self.mode == "watermark" and kind != "database":
            raise Mistake(("watermark",), "applies to a database. Other sources are compared row by row without one.")
        if kind != "files" and (self.mode == "new_files" or self.newest_file):
            raise Mistake(("newest_file" if self.newest_file else "mode",), "applies only to a source of files.")

    @model_validator(mode="before")
    @classmethod
    def _from_short_forms(cls, value: Any) -> Any:
        if isinstance(value, str):
            return {"mode": value}
        return {"mode": "watermark"} | value if isinstance(value, dict) and value.get("watermark") else value

    @model_validator(mode="after")
    def _settings_suit_the_mode(self) -> "Sync":
        if self.mode == "watermark" and not self.watermark:
            raise Mistake(("mode",), "needs 'watermark', the column that rises whenever a row changes.")
        if self.watermark and self.mode != "watermark":
            raise Mistake(("watermark",), f"does not go with the mode {self.mode}. Remove one of them.")
        if self.newest_file and self.mode == "new_files":
            raise Mistake(("newest_file",), "would skip some of the new files. Remove it, or change the mode.")
        return self


def is_unusual(count: int, total: int, share: float) -> bool:
    """In a small index any change is a large share, so a handful passes unless it is half of all or the limit is 0."""
    return count > share * total and (count > _HANDFUL or 2 * count >= total or not share)


class Housekeeping(Settings):
    keep_working_files: Duration = timedelta(days=7)
    """How long the files in `work/` stay."""
    keep_runs: Duration = timedelta(days=365)
    """How long a sync run stays listed, and can be backed out. The hub's own Prefect server keeps its runs as long."""
    rewrite_after_erasure: bool = True
    """After an erasure, rewrite PostgreSQL's tables. Each is locked, even against reads, while it is copied."""
