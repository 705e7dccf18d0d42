"""FTP, and FTP with explicit TLS."""

import ftplib
import socket
import ssl
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fsspec import AbstractFileSystem

from mdm.connectors.stores import FileAddress, Store
from mdm.connectors.tls import must_allow_clear_text, tls_context, untrusted
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location, scheme_of


class _SessionKeepingFtps(ftplib.FTP_TLS):
    """Most servers insist that a transfer resumes the control connection's TLS session, which ftplib does not do."""

    def ntransfercmd(self, cmd: str, rest: int | str | None = None) -> tuple[socket.socket, int | None]:
        plain, size = ftplib.FTP.ntransfercmd(self, cmd, rest)
        session = self.sock.session if isinstance(self.sock, ssl.SSLSocket) else None
        return self.context.wrap_socket(plain, server_hostname=self.host, session=session), size


class _Server(AbstractFileSystem):  # type: ignore[misc]
    """fsspec's own checks no certificate, and on some servers gives times only to the minute."""

    cachable = False

    def __init__(self, location: Location, folder: Path) -> None:
        self._location, self._folder, self._address = location, folder, FileAddress.of(location)
        super().__init__()
        self._client = self._connect()

    def _connect(self) -> ftplib.FTP:
        settings, secure = self._location.connection, scheme_of(self._location.path) == "ftps"
        client = _SessionKeepingFtps(context=tls_context(self._folder, settings.ca_file)) if secure else ftplib.FTP()
        client.connect(self._address.host, self._address.port or 21, settings.timeout_seconds)
        try:
            client.login(self._address.user or "", settings.password.get_secret_value() if settings.password else "")
            if isinstance(client, ftplib.FTP_TLS):
                client.prot_p()
        except BaseException as error:
            client.close()
            if not isinstance(error, ftplib.error_perm):
                raise
            remedy = "or has no TLS" if secure else "or asks for ftps://"
            raise ConfigError(f"{self._location.where}: the server refused the user or password, {remedy}.") from None
        return client

    def close(self) -> None:
        self._client.close()

    def _ready(self) -> ftplib.FTP:
        """In binary mode, and connected again if the server hung up while a long file was being read."""
        try:
            self._client.voidcmd("TYPE I")
        except (ftplib.error_temp, EOFError, ConnectionError, ssl.SSLError):
            self.close()
            self._client = self._connect()
            self._client.voidcmd("TYPE I")
        return self._client

    def info(self, name: str) -> dict[str, Any]:
        try:
            size = self._ready().size(name or ".") or 0
        except ftplib.error_perm as error:
            if not str(error).startswith("550"):
                raise
            raise FileNotFoundError(name) from None
        modified = datetime.strptime(self._client.voidcmd(f"MDTM {name}")[4:18], "%Y%m%d%H%M%S").replace(tzinfo=UTC)
        return {"type": "file", "size": size, "mtime": modified}

    def ls(self, folder: str, detail: bool = False) -> list[str]:
        """Lists from inside the folder, since servers differ on what an argument to NLST means."""
        home = (client := self._ready()).pwd()
        try:
            client.cwd(folder or ".")
            return client.nlst()
        except ftplib.error_perm as error:
            if not str(error).startswith("550"):
                raise
            return []
        finally:
            client.cwd(home)

    def get_file(self, name: str, copy: str) -> None:
        with Path(copy).open("wb") as file:
            self._ready().retrbinary(f"RETR {name}", file.write, 1 << 18)


@contextmanager
def open_store(location: Location, folder: Path) -> Iterator[Store]:
    address = FileAddress.of(location)
    if scheme_of(location.path) == "ftp":
        must_allow_clear_text(location, address.host)
    try:
        with closing(_Server(location, folder)) as server:
            yield Store(server, address.path, f"{scheme_of(location.path)}://{address.host}", settle_seconds=10)
    except ssl.SSLCertVerificationError:
        raise untrusted(location) from None
    except (ftplib.error_perm, ftplib.error_proto, UnicodeError) as error:
        raise InputError(f"{location.where} cannot be read: {error}") from None
    except (ftplib.Error, EOFError, OSError) as error:
        raise PassingError(f"{location.where}: the connection failed: {str(error) or type(error).__name__}") from None
