"""The `operations` section: where work runs, when it starts, and who hears of a failure. It decides no result."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from mdm.model.durations import Duration
from mdm.model.locations import Location, scheme_of
from mdm.model.memory import Budget, size_in_bytes
from mdm.model.mistakes import Mistake
from mdm.model.settings import ONE_OR_MORE, Settings

_Period = Annotated[Duration, Field(gt=timedelta(0))]


class Schedule(Settings):
    every: _Period | None = None
    """The time between runs."""
    cron: str | None = None
    """Or five fields: minute, hour, day, month and weekday."""
    timezone: str = "UTC"
    """That of `cron`, such as `Europe/London`."""

    @model_validator(mode="after")
    def _is_readable(self) -> "Schedule":
        if self.every and self.cron:
            raise Mistake(("cron",), "cannot stand beside 'every'. Keep one of them.")
        if self.cron:
            from cronsim import CronSim, CronSimError

            try:
                CronSim(self.cron if len(self.cron.split()) == 5 else "", datetime.now(UTC))
            except CronSimError as error:
                raise Mistake(("cron",), f"{error}. Give minute, hour, day, month and weekday: '0 2 * * *'.") from None
        try:
            if self.timezone != "UTC":
                ZoneInfo(self.timezone)
        except (ZoneInfoNotFoundError, ValueError, OSError):
            raise Mistake(("timezone",), "is not a time zone's name, such as Europe/London.") from None
        return self


class SyncTrigger(Schedule):
    on_arrival: bool = False
    """Syncs when a file is new or changed and has stopped growing. It can stand beside a schedule."""
    look_every: _Period = timedelta(seconds=30)
    """How often the source's files are listed, with `on_arrival`."""


class Email(Settings):
    server: str
    """The SMTP server's host name."""
    port: int | None = Field(None, gt=0, lt=65536)
    """Its port: by default 587, or 465 with `tls`."""
    security: Literal["starttls", "tls", "none"] = "starttls"
    """How the connection is encrypted."""
    user: str | None = None
    """Who signs in, if the server asks."""
    password: SecretStr = SecretStr("")
    """That user's password."""
    sender: str
    """The address that mail comes from."""
    to: Annotated[list[str], ONE_OR_MORE, Field(min_length=1)]
    """The addresses that it goes to."""


class Notify(Settings):
    webhook: SecretStr | None = None
    """A URL that is sent each notice as JSON. Its members are `hub`, `flow`, `run`, `state`, `message`, `url`, and all
    of that as `text`, which chat services show. If it answers 400, as Google Chat does, it is sent `text` alone. A
    refused edit of `mdm.yaml` has the flow `settings` and the state `Refused`, and later `In force`."""
    email: Email | None = None
    """Where each notice is mailed."""

    @model_validator(mode="after")
    def _is_a_web_address(self) -> "Notify":
        if self.webhook and scheme_of(self.webhook.get_secret_value()) not in ("http", "https"):
            raise Mistake(("webhook",), "must start with https:// or http://.")
        return self


class Operations(Settings):
    workers: str = "threads"
    """`threads` suits one machine, `processes` slow plug-ins, and a Dask scheduler's address many machines. Restart
    Dask workers after changing an installed plug-in."""
    max_workers: int | None = Field(None, gt=0)
    """How many threads or processes. By default, one for each core."""
    memory: Annotated[int | None, BeforeValidator(lambda size: size and size_in_bytes(size))] = None
    """The most that one process may use for a load, a sync, a change of rules, a replay of the queue or search's index,
    such as `4GB`. Records that do not fit wait on disk. By default, three quarters of the machine's memory, or of its
    container's limit."""
    slice_records: int = Field(250_000, ge=100)
    """The records that a worker standardizes, or makes the image of, at once. It scores the pairs of up to twice as
    many. Lower it to save memory."""
    exchange: Annotated[
        Location | None, BeforeValidator(lambda place: {"path": place} if isinstance(place, str) else place)
    ] = None
    """Where Dask workers that cannot reach the hub's folder find their input and leave their output. It is a `path`
    that exists, with any `connection`. The files hold personal data. A hub writes under one folder of its own there,
    and deletes that when the load ends or, after a kill, when the next starts. Word lists and plug-in files with
    relative paths travel the same way. Installed plug-ins, the modules that a plug-in imports, and key and certificate
    files must be on each worker, at absolute paths."""
    sync: dict[str, SyncTrigger] = {}
    """When each source is synced."""
    housekeeping: Schedule = Schedule.model_construct(cron="30 3 * * *")
    """When housekeeping runs. `{}` switches it off."""
    notify: Notify = Notify.model_construct()
    """Who hears of a failed run or an alert."""

    @property
    def budget(self) -> Budget:
        return Budget.of(self.memory, self.max_workers if self.workers == "threads" else None).in_hub()

    def slice_size(self, each: int, records: int) -> int:
        """`slice_records`, or fewer if the memory is short for records of `each` bytes. Threads share it."""
        sharing = self.budget.threads if self.workers == "threads" else 1
        return min(self.slice_records, self.budget.at_once(each * sharing, records))

    def share_of(self, records: int) -> int:
        """A worker's share of the records that a process has room for. Threads are in one process."""
        return max(records // (self.budget.threads if self.workers == "threads" else 1), 1)

    @property
    def on_dask(self) -> bool:
        return scheme_of(self.workers) in ("tcp", "tls")

    @model_validator(mode="after")
    def _workers_can_be_found(self) -> "Operations":
        if not self.on_dask and self.workers not in ("threads", "processes"):
            raise Mistake(("workers",), "must be threads, processes, or a Dask scheduler such as tcp://host:8786.")
        if self.exchange and (not self.exchange.path or scheme_of(self.exchange.path) not in ("file", "s3", "sftp")):
            raise Mistake(("exchange",), "must be a folder, s3://BUCKET/FOLDER or sftp://HOST/FOLDER.")
        return self
