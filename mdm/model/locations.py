"""Where rows come from: files here or on a server, a web service, or a database."""

import re
from typing import Literal

from pydantic import Field, SecretStr, model_validator

from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.settings import Settings

FORMATS = {
    "csv": "delimited",
    "fixed": "fixed_width",
    "flat": "flat",
    "excel": "excel",
    "parquet": "parquet",
    "json": "json_document",
    "jsonl": "json_lines",
    "xml": "xml_records",
    "html": "html_tables",
    "hl7": "hl7_files",
    "fhir": "fhir_files",
}
"""The built-in readers, each with its module in `mdm.connectors`."""

_FTP = {"user", "password", "settle_seconds", "timeout_seconds"}
_HTTP = {"user", "password", "token", "headers", "parameters", "paging", "retries", "ca_file", "timeout_seconds"}
_S3 = {"endpoint", "region", "access_key", "secret_key", "token", "profile", "retries", "ca_file", "timeout_seconds"}
_CONNECTION_SETTINGS = {
    "file": {"settle_seconds"},
    "sftp": _FTP | {"key_file", "passphrase", "host_key", "known_hosts"},
    "ftp": _FTP | {"unencrypted"},
    "ftps": _FTP | {"ca_file"},
    "http": _HTTP | {"unencrypted"},
    "https": _HTTP,
    "s3": _S3 | {"unencrypted"},
}
SCHEMES = set(_CONNECTION_SETTINGS)
"""Those of a `path`. Any other URL is a database's."""


def scheme_of(address: str) -> str:
    found = re.match(r"([A-Za-z][\w+]+)://", address)
    return found[1].lower() if found else "file"


def without_secrets(address: str) -> str:
    """A URL less its user, password and query, any of which may be a secret."""
    scheme = scheme_of(address)
    if scheme == "file" or scheme == "s3":
        return address
    address = re.sub(r"(?s)://[^/]*@" if scheme in _CONNECTION_SETTINGS else r"(?s)://(?!/).*@", "://", address)
    return address if "ftp" in scheme else address.partition("?")[0]


class Paging(Settings):
    """How a web service leads to its next page. A `Link` header and the usual `next` members need no setting.

    The usual members include `next`, `links.next` and `@odata.nextLink`. In a feed, it is the Atom link `next`, or the
    relation that `next` names, such as `prev-archive`. Counting also ends at a 404, if no more was promised.

    The run stops if a page comes twice, or if the first shows that there is more and gives no way to follow it. The
    signs are `has_more`, a cursor or `offset` token, an archive, or a larger `total`, `total_pages` or `X-Total-Count`.
    """

    by: Literal["link", "cursor", "page", "offset", "none"] = "link"
    """`link` follows an address, `cursor` sends back the member `next`, `page` and `offset` count until a page is
    empty."""
    next: str | None = None
    """The member of a JSON page that holds the next page's address or cursor, such as `meta.next_cursor`."""
    parameter: str | None = None
    """The query parameter that takes the cursor, page number or offset. By default it is named like `by`."""
    first: int | None = None
    """The first page number (1) or offset (0)."""
    max_pages: int = Field(100_000, gt=0)
    """More pages than this stop the run."""

    @model_validator(mode="after")
    def _finds_its_cursor(self) -> "Paging":
        if self.by == "cursor" and not self.next:
            raise Mistake(("by",), "paging by cursor needs 'next', the member that holds the cursor.")
        return self


class Connection(Settings):
    """How to reach and sign in to the server that a `path` names.

    - SFTP takes `password`, or `key_file` and `passphrase`. DSA, `ssh-rsa` and SHA-1 key exchange are not supported.
    - FTPS uses explicit TLS (`AUTH TLS`). Transfers are passive. On SFTP and FTP, `/~/` starts a path from the user's
      own folder.
    - HTTP sends credentials only to the source's own host, also after a redirect. It retries time-outs, dropped
      connections and the statuses 408, 425, 429, 500, 502, 503 and 504, heeding `Retry-After`.
    - S3 asks no metadata service for keys, unless the named profile says so.
    """

    user: str | None = None
    """For SFTP, FTP, or HTTP's basic authentication."""
    password: SecretStr | None = None
    """That user's password."""
    token: SecretStr | None = None
    """A bearer token, or an S3 session token."""
    timeout_seconds: float = Field(60, gt=0)
    """How long to wait for the server."""
    retries: int = Field(4, ge=0, le=20)
    """How often HTTP and S3 try a failed request again."""
    ca_file: str | None = None
    """The certificates of an authority of your own, for FTPS, HTTPS and S3."""
    unencrypted: bool = False
    """Allows `ftp://`, `http://` or an S3 `endpoint` without TLS to another host."""
    settle_seconds: float | None = Field(None, ge=0)
    """How long a file must have stayed the same to count as fully written. By default, 10 on SFTP and FTP."""

    key_file: str | None = None
    """SFTP's private key. By default, the agent's keys and those in `~/.ssh`."""
    passphrase: SecretStr | None = None
    """That key's passphrase."""
    host_key: str | None = None
    """The SFTP server's SHA256 fingerprint. Without it, the server must be in `known_hosts`."""
    known_hosts: str | None = None
    """A file of SSH host keys. By default, `~/.ssh/known_hosts`."""

    headers: dict[str, SecretStr] = {}
    """Sent with each HTTP request."""
    parameters: dict[str, SecretStr] = {}
    """Added to each HTTP request's query."""
    paging: Paging = Paging()
    """How a web service leads to its next page."""

    endpoint: str | None = None
    """The address of an S3 service other than Amazon's."""
    region: str | None = None
    """The S3 bucket's region."""
    access_key: str | None = None
    """S3's key id. By default, `AWS_ACCESS_KEY_ID` and its kin."""
    secret_key: SecretStr | None = None
    """That key's secret."""
    profile: str | None = None
    """An AWS profile, in place of the keys."""


class Location(Settings):
    path: str = ""
    """A file, folder or pattern, here or at `sftp://`, `ftp://`, `ftps://` or `s3://`; or an `http(s)://` URL. A
    pattern takes `*`, `?`, `[abc]` and `**`. It never takes a name that starts with `.`, `_` or `~$`, or ends in
    `.part`, `.partial`, `.filepart`, `.tmp`, `.temp`, `.crdownload`, `.uploading` or `~`."""
    reader: str | None = None
    """`csv`, `fixed`, `flat`, `excel`, `parquet`, `json`, `jsonl`, `xml`, `html` or a plug-in. By default, worked
    out."""
    options: dict[str, str] = {}
    """Passed to the reader, such as `encoding` or `sheet`."""
    connection: Connection = Connection()
    """How to reach the server that `path` names."""
    database: SecretStr | None = None
    """An SQLAlchemy URL, in place of `path`. Rows are streamed from one read-only transaction, in the time zone UTC.
    For MariaDB and MySQL, `?ssl_ca=FILE` names an authority of your own, and `?ssl_disabled=true` does without TLS.
    `ZEROFILL` keeps its zeros, a `BIT` is a number, and a date such as `infinity` stays as the database shows it."""
    table: str | None = None
    """The database's table or view, after any `SCHEMA.`."""
    query: str | None = None
    """A `SELECT`, in place of `table`."""

    @property
    def kind(self) -> Literal["database", "web", "files"]:
        return "database" if self.database else "web" if scheme_of(self.path) in ("http", "https") else "files"

    @property
    def is_hl7(self) -> bool:
        return self.reader == "hl7" or (not self.reader and self.path.lower().endswith(".hl7"))

    @property
    def has_patients(self) -> bool:
        """Whether it is read as HL7 messages or FHIR Patients."""
        return self.is_hl7 or self.reader == "fhir"

    @property
    def where(self) -> str:
        """Names the place in a message."""
        if self.database is None:
            return without_secrets(self.path)
        what = f"table {self.table} at " if self.table else "the query at " * bool(self.query)
        return f"{what}{without_secrets(self.database.get_secret_value())}"

    @model_validator(mode="after")
    def _is_one_place(self) -> "Location":
        if bool(self.path) == bool(self.database):
            raise Mistake((), "needs either 'path', or 'database' with 'table' or 'query'.")
        if self.database:
            if bool(self.table) == bool(self.query):
                raise Mistake(("database",), "needs either 'table' or 'query' beside it.")
            for name in ("reader", "options", "connection"):
                if getattr(self, name) != Location.model_fields[name].default:
                    raise Mistake((name,), "does not apply to a database, whose settings go in its URL.")
            return self
        if self.table or self.query:
            raise Mistake(("table" if self.table else "query",), "needs 'database' in place of 'path'.")
        must_be_one_of(scheme := scheme_of(self.path), _CONNECTION_SETTINGS, "kind of address", "path")
        if re.match(r"\w+://[^/:]*:[^/]*@", self.path):
            raise Mistake(("path",), "holds a password. Give it as `connection: {password: ${NAME}}`.")
        for name in self.connection.model_dump(exclude_defaults=True):
            must_be_one_of(name, sorted(_CONNECTION_SETTINGS[scheme]), f"{scheme} setting", "connection", name)
        return self
