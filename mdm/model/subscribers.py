"""The `subscribers` and `inbound` sections: who is sent changes, and which message queues bring writes."""

import re
from base64 import b64decode
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import timedelta
from typing import Annotated, Literal, get_args
from urllib.parse import urlsplit

from pydantic import Field, SecretStr, ValidationError, model_validator

from mdm.model.access import ALL_FIELDS
from mdm.model.durations import Duration
from mdm.model.entity_type import EntityType
from mdm.model.locations import Connection, Location, scheme_of, without_secrets
from mdm.model.mistakes import Mistake, inside, must_be_a_name, must_be_one_of, must_name_a_type
from mdm.model.operations import Email
from mdm.model.settings import ONE_OR_MORE, Names, Settings, short_form
from mdm.model.transport import is_this_machine
from mdm.model.views import View, Where, check_where

Kind = Literal[
    "created",  # The entity began.
    # It changed, was reactivated, or entered the filter. With a `view`, only if what that shows has changed.
    # With `because`, its links of that relation or its group of that grouping changed.
    "updated",
    "merged",  # It is gone into `survivor`, whose own message has the records.
    "split",  # It was parted from `split_from`.
    "deactivated",  # It has no active record left. `deleted` says whether it has no record at all.
    "removed",  # It has left the filter.
    "erased",  # It was erased. Delete all that you hold about it. This is sent whatever the filter.
    # A steward decided on it. In place of `golden` and `records` there is `review`, with `of` (`potential_duplicate`,
    # `held_update` or `assumed_match`), `decision` and `other_euid`.
    "review_decided",
    "snapshot",  # It is as shown.
]
CHANNELS = ("webhook", "amqp", "email", "database", "files", "mllp")

_AmqpName = Annotated[str, Field(min_length=1, max_length=200)]
_SHORTEST_KEY = 24


def _must_be_private(url: SecretStr, plain: str, allowed: bool) -> None:
    try:
        parts = urlsplit(url.get_secret_value())
        host, _ = parts.hostname, parts.port
    except ValueError:
        host = None
    if not host or parts.scheme not in (plain, f"{plain}s"):
        raise Mistake(("url",), f"must be an address that starts with {plain}s:// or {plain}://.")
    if parts.scheme == plain and not (allowed or is_this_machine(host)):
        raise Mistake(
            ("url",), f"personal data would cross the network in clear. Use {plain}s://, or set `unencrypted: true`."
        )


class Webhook(Settings):
    """Any answer but 2xx is a failure. A `Retry-After` in seconds is honoured up to an hour, and 413 halves the batch.
    An `https://` request goes through the proxy of `HTTPS_PROXY`, and an `http://` one through none."""

    url: SecretStr
    """Each batch is posted here. Redirects are not followed."""
    secret: Annotated[list[SecretStr], ONE_OR_MORE, Field(min_length=1)]
    """`whsec_` and 24 or more bytes in base64. While changing it, give a list: each signs every request."""
    headers: dict[str, SecretStr] = {}
    """Any others, such as `Authorization`."""
    timeout: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(seconds=30)
    """How long to wait for the answer."""
    ca_file: str | None = None
    """The certificates of an authority of your own."""
    unencrypted: bool = False
    """Allows `http://` to another host."""

    @property
    def keys(self) -> list[bytes]:
        texts = (secret.get_secret_value().removeprefix("whsec_").rstrip("=") for secret in self.secret)
        return [b64decode(text + "=" * (-len(text) % 4), validate=True) for text in texts]

    @model_validator(mode="after")
    def _is_safe(self) -> "Webhook":
        _must_be_private(self.url, "http", self.unencrypted)
        for name, value in self.headers.items():
            if not re.fullmatch(r"[\w-]+:[!-~]([ -~]*[!-~])?", f"{name}:{value.get_secret_value()}", re.ASCII):
                raise Mistake(("headers", name), "a header takes one line of ASCII text.")
        with suppress(ValueError):
            if min(map(len, self.keys)) >= _SHORTEST_KEY:
                return self
        raise Mistake(
            ("secret",),
            f"must be whsec_ and at least {_SHORTEST_KEY} bytes in base64. `mdm subscribers secret` makes one.",
        )


class Broker(Settings):
    url: SecretStr
    """The broker, as `amqps://USER:PASSWORD@HOST/VHOST`."""
    ca_file: str | None = None
    """The certificates of an authority of your own."""
    unencrypted: bool = False
    """Allows `amqp://` to another host."""

    @property
    def where(self) -> str:
        return without_secrets(self.url.get_secret_value())

    @model_validator(mode="after")
    def _is_safe(self) -> "Broker":
        _must_be_private(self.url, "amqp", self.unencrypted)
        return self


class Topic(Broker):
    """Each message is persistent JSON, with the routing key `SUBSCRIBER.ENTITY_TYPE.TYPE`, such as `bus.person.merged`.
    A batch is one transaction of the broker's. It speaks AMQP 0-9-1, and is tested on RabbitMQ 3.10."""

    exchange: _AmqpName = "mdm"
    """A durable topic exchange, made if it is missing."""
    queue: _AmqpName | None = None
    """A durable queue to make, and bind to all of this subscriber's messages."""
    unrouted: Literal["wait", "drop"] = "wait"
    """For a message that no queue is bound for. `wait` fails the batch until one is; `drop` suits partial bindings."""


class TableCopy(Settings):
    """Two tables, which each batch updates in one transaction. PostgreSQL, MariaDB and SQLite are tested.

    `TABLE` has `euid`, each field as text, each list as JSON, `mdm_version`, `mdm_as_of` (UTC) and `mdm_feed`.
    `TABLE_xref` has `system`, `local_id`, `euid` and `mdm_feed`. With `relations`, `TABLE_links` has `euid`,
    `relation`, `to_euid`, `to_entity_type`, `starts`, `ends` and `attributes`. Each of `groupings` adds a column
    `mdm_GROUPING_id`.

    Rows are replaced whole, so keep columns of your own in another table. A table that the hub did not make is refused,
    and one that is dropped is filled again at the next change. A field that joins the view gets a column, and one that
    leaves it is emptied. The tables stay full while a snapshot is sent.
    """

    url: SecretStr
    """The database's SQLAlchemy URL."""
    table: str
    """The table of golden records, after any `SCHEMA.`. `TABLE_xref` is made beside it."""

    @property
    def location(self) -> Location:
        return Location(database=self.url, table=self.table)

    @model_validator(mode="after")
    def _is_a_table(self) -> "TableCopy":
        if scheme_of(self.url.get_secret_value()) == "file":
            raise Mistake(("url",), "should be a URL such as postgresql://USER:PASSWORD@HOST/NAME.")
        if not re.fullmatch(r"(?i)(\w+\.)?(?!mdm_)\w{1,40}", self.table, re.ASCII):
            raise Mistake(("table",), "takes up to 40 letters, digits and '_', after any SCHEMA., and no first mdm_.")
        return self


class Files(Settings):
    """A batch is the file `SUBSCRIBER-TIME.jsonl`. In `mdm.yaml`, the path alone may stand for the whole."""

    path: Annotated[str, Field(min_length=1)]
    """A folder, here or at `sftp://`. It is made if it is missing, though not its parents outside the hub."""
    connection: Connection = Connection()
    """How to reach an SFTP server."""
    updates: bool = False
    """Sends a source system CSV files of its own rows with golden values, in place of messages."""

    @property
    def location(self) -> Location:
        return Location(path=self.path, connection=self.connection)

    _short = short_form("path", str)

    @model_validator(mode="after")
    def _is_a_folder(self) -> "Files":
        if scheme_of(self.path) not in ("file", "sftp"):
            raise Mistake(("path",), "must be a folder, or sftp://HOST/FOLDER.")
        try:
            Location(path=self.path, connection=self.connection)
        except ValidationError as error:
            raise error.errors()[0]["ctx"]["error"] from None
        return self


class Mllp(Settings):
    """Any answer but `AA` or `CA` fails the batch, which is sent again with the same control ids."""

    host: Annotated[str, Field(pattern=r"^[A-Za-z0-9:][A-Za-z0-9.:_-]*$")]
    """The receiver. Any but this machine is reached over TLS."""
    port: int = Field(2575, ge=1, le=65535)
    """Its MLLP port."""
    application: str = ""
    """For MSH-5."""
    facility: str = ""
    """For MSH-6."""
    timeout: Annotated[Duration, Field(gt=timedelta(0))] = timedelta(seconds=30)
    """How long to wait for each acknowledgment."""
    ca_file: str | None = None
    """The certificates of an authority of your own."""
    certificate: str | None = None
    """The hub's client certificate, as PEM."""
    key: str | None = None
    """Its key, if in a file of its own."""
    unencrypted: bool = False
    """Does without TLS to another host."""

    @property
    def uses_tls(self) -> bool:
        return bool(self.ca_file or self.certificate) or not (self.unencrypted or is_this_machine(self.host))


class Subscriber(Settings):
    webhook: Webhook | None = None
    """Posts signed batches."""
    amqp: Topic | None = None
    """Publishes on a topic exchange."""
    email: Email | None = None
    """Mails each batch as plain text. If the server refuses one address, the batch fails, and the others get it
    again."""
    database: TableCopy | None = None
    """Keeps two tables current in another database."""
    files: Files | None = None
    """Writes each batch as a JSON Lines file."""
    mllp: Mllp | None = None
    """Sends HL7 v2 notifications of each patient's ids."""

    view: str | None = None
    """Its entities, fields, masks and local ids. By default all of them, with sensitive fields masked."""
    entity_type: str | None = None
    """Needed if there are several, and no `view`."""
    where: Where = []
    """A filter on top of the view's."""
    relations: Names = []
    """Those whose outgoing links each message lists in `relationships`, besides the view's."""
    groupings: Names = []
    """Those, such as `household`, whose lasting id each message gives in `groups`. Their fields must be in clear."""
    events: Annotated[list[Kind], ONE_OR_MORE, Field(min_length=1)] | None = None
    """The types of message to send; by default all, or by e-mail all but `snapshot`. `erased` is always sent."""
    system: str | None = None
    """The source system that this subscriber is. Its own changes are those that came through the API, a sync or an
    inbound queue, and not a steward's edits. It is shown other systems' ids only if a `view` says so."""
    echo: Literal["none", "ids", "all"] = "none"
    """What a source system is sent of its own changes: nothing, the ids, or the whole messages."""
    all_entities: bool = False
    """Whether a source system also hears of entities that have none of its records."""

    start: Literal["snapshot", "now"] = "snapshot"
    """With a snapshot, if that is among its `events`; or with the changes since `mdm.yaml` was saved."""
    batch: int | None = Field(None, ge=1, le=10_000)
    """The most messages in one request, transaction, e-mail or file. By default 500, or for files 10,000."""
    every: Duration | None = None
    """How long changes gather after a batch; a large backlog does not wait. By default `0s`, or `1m` for e-mail and
    files."""
    paused: bool = False
    """Its changes wait until this is removed."""

    @property
    def channel(self) -> str:
        return next(name for name in CHANNELS if getattr(self, name))

    @property
    def kinds(self) -> frozenset[str]:
        usual = (kind for kind in get_args(Kind) if not (self.email and kind == "snapshot"))
        return frozenset(self.events or usual) | {"erased"}

    @property
    def echoed(self) -> str:
        """A row of updates is sent only if it differs, so a system's own changes need not be kept from it."""
        return "all" if self.files and self.files.updates and "echo" not in self.model_fields_set else self.echo

    @property
    def batch_size(self) -> int:
        return self.batch or (10_000 if self.files else 500)

    @property
    def rest(self) -> timedelta:
        """The least time between two batches that are not full."""
        return timedelta(minutes=bool(self.email or self.files)) if self.every is None else self.every

    def view_in(self, views: Mapping[str, View]) -> View:
        everyone = [] if self.system else [ALL_FIELDS]
        return views[self.view] if self.view else View(entity_type=self.entity_type, local_ids=everyone)

    def check(
        self, entity_types: Mapping[str, EntityType], systems: Collection[str], views: Mapping[str, View]
    ) -> None:
        if self.view:
            must_be_one_of(self.view, views, "view", "view")
        elif not self.entity_type and len(entity_types) > 1:
            raise Mistake((), f"needs the setting 'view' or 'entity_type': one of {', '.join(entity_types)}.")
        entity_type = self.view_in(views).type_in(entity_types)
        must_be_one_of(entity_type, entity_types, "entity type", "entity_type")
        if self.entity_type not in (None, entity_type):
            raise Mistake(("entity_type",), f"differs from that of the view, which is {entity_type}.")
        if self.system:
            must_be_one_of(self.system, systems, "system", "system")
        with inside("where"):
            check_where(self.where, entity_types[entity_type], systems)

    @model_validator(mode="after")
    def _settings_agree(self) -> "Subscriber":
        if sum(bool(getattr(self, name)) for name in CHANNELS) != 1:
            raise Mistake((), f"needs exactly one of: {', '.join(CHANNELS)}.")
        for name in ("echo", "all_entities"):
            if name in self.model_fields_set and not self.system:
                raise Mistake((name,), "needs 'system', the source system that this subscriber is.")
        if self.files and self.files.updates and not self.system:
            raise Mistake(("files", "updates"), "needs 'system', the source system whose rows are sent.")
        for name, given in (("events", self.events), ("start", self.start == "now"), ("echo", self.echo == "ids")):
            if self.database and given:
                raise Mistake((name,), "would leave the table's rows out of date. Remove it.")
        if self.start == "snapshot" and "start" in self.model_fields_set and "snapshot" not in self.kinds:
            raise Mistake(("start",), "needs 'snapshot' among the 'events'.")
        return self


class Inbound(Broker):
    """Its writes have the actor `amqp:NAME`. A message over 32 MiB or 16 levels deep becomes a dead letter. An
    unreadable one keeps its text in the column `message`, and one for an erased record keeps neither its id nor its
    values."""

    queue: _AmqpName
    """Made, durable, if it is missing."""
    entity_type: str | None = None
    """Needed if there are several."""
    system: str | None = None
    """The only system whose records its messages may change, which they then need not name."""
    paused: bool = False
    """Its messages stay with the broker until this is removed."""

    def check(self, entity_types: Collection[str], systems: Collection[str]) -> None:
        must_name_a_type(self.entity_type, entity_types)
        if self.system:
            must_be_one_of(self.system, systems, "system", "system")


def check_subscribers(
    subscribers: Mapping[str, Subscriber],
    inbound: Mapping[str, Inbound],
    entity_types: Mapping[str, EntityType],
    systems: Collection[str],
    views: Mapping[str, View],
) -> None:
    tables: list[TableCopy] = []
    for name, subscriber in subscribers.items():
        must_be_a_name(name, "subscribers")
        with inside("subscribers", name):
            subscriber.check(entity_types, systems, views)
            if subscriber.database in tables:
                raise Mistake(("database", "table"), "is already another subscriber's.")
        tables += [subscriber.database] if subscriber.database else []
    for name, queue in inbound.items():
        must_be_a_name(name, "inbound")
        with inside("inbound", name):
            queue.check(entity_types, systems)
