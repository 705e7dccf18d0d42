"""The `operations` section: where work runs, when it starts, and who hears of a failure. It decides no result."""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Literal
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from pydantic import BeforeValidator, Field, SecretStr, model_validator

from mdm.model.durations import Duration
from mdm.model.locations import Location, scheme_of
from mdm.model.mistakes import Mistake
from mdm.model.settings import Settings

_Period = Annotated[Duration, Field(gt=timedelta(0))]


class Schedule(Settings):
    every: _Period | None = None
    cron: str | None = None
    timezone: str = "UTC"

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
    look_every: _Period = timedelta(seconds=30)
    """How often the source's files are listed, with `on_arrival`."""


class Email(Settings):
    server: str
    port: int = Field(587, gt=0, lt=65536)
    security: Literal["starttls", "tls", "none"] = "starttls"
    user: str | None = None
    password: SecretStr = SecretStr("")
    sender: str
    to: Annotated[list[str], BeforeValidator(lambda to: [to] if isinstance(to, str) else to), Field(min_length=1)]


class Notify(Settings):
    webhook: SecretStr | None = None
    email: Email | None = None

    @model_validator(mode="after")
    def _is_a_web_address(self) -> "Notify":
        if self.webhook and scheme_of(self.webhook.get_secret_value()) not in ("http", "https"):
            raise Mistake(("webhook",), "must start with https:// or http://.")
        return self


class Operations(Settings):
    workers: str = "threads"
    """`threads`, `processes`, or a Dask scheduler's address."""
    max_workers: int | None = Field(None, gt=0)
    """Of threads or processes. By default, one for each core."""
    slice_records: int = Field(250_000, ge=100)
    """The records that a worker standardizes, or makes the image of, at once."""
    exchange: Annotated[
        Location | None, BeforeValidator(lambda place: {"path": place} if isinstance(place, str) else place)
    ] = None
    """Where Dask workers that cannot reach the hub's folder find their input and leave their output."""
    sync: dict[str, SyncTrigger] = {}
    housekeeping: Schedule = Schedule.model_construct(cron="30 3 * * *")
    notify: Notify = Notify.model_construct()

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
