"""SFTP. A server is trusted only if its key is known."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path, PurePosixPath
from stat import S_ISDIR, S_ISREG

import paramiko
from paramiko.pkey import UnknownKeyType
from paramiko.ssh_exception import IncompatiblePeer

from mdm.connectors.stores import Address, RemoteFile, Store
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location

# Its faults are reported as errors. Without a handler, Python would also print them as tracebacks.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


class _Pinned(paramiko.MissingHostKeyPolicy):
    def __init__(self, location: Location) -> None:
        self._location = location

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        pinned, offered = self._location.connection.host_key, f"{key.get_name()} key {key.fingerprint}"
        if not pinned:
            raise ConfigError(
                f"{self._location.where}: the server is not known. It offers the {offered}. If its owner confirms "
                "that fingerprint, set it as the connection's host_key, or add the server to known_hosts."
            )
        if not {key.fingerprint, key.get_base64().rstrip("=")} & {word.rstrip("=,") for word in pinned.split()}:
            raise _changed_key(self._location, offered)


def _changed_key(location: Location, offered: str) -> ConfigError:
    return ConfigError(
        f"{location.where}: the server offers the {offered}, which is not the one on record. "
        "It may be another machine. Ask its owner before you change the host key."
    )


@contextmanager
def sftp_client(location: Location, folder: Path) -> Iterator[paramiko.SFTPClient]:
    """Whatever goes wrong with the connection, inside the block too, comes out as an `MdmError`."""
    address, settings = Address.of(location), location.connection
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(_Pinned(location))
        if not settings.host_key:
            client.load_system_host_keys(settings.known_hosts and str(_file(folder, settings.known_hosts)))
        key, own_keys = _key(location, folder), not (settings.password or settings.key_file)
        with _faults_reported(location):
            client.connect(
                address.host,
                address.port or 22,
                address.user,
                settings.password.get_secret_value() if settings.password else None,
                pkey=key,
                allow_agent=own_keys,
                look_for_keys=own_keys,
                timeout=settings.timeout_seconds,
                banner_timeout=settings.timeout_seconds,
                auth_timeout=settings.timeout_seconds,
            )
            sftp = client.open_sftp()
            if channel := sftp.get_channel():
                channel.settimeout(settings.timeout_seconds)
            try:
                yield sftp
            except OSError:
                if channel and channel.closed:
                    raise EOFError from None
                raise


def _file(folder: Path, name: str) -> Path:
    if not (path := folder / Path(name).expanduser()).is_file():
        raise ConfigError(f"{path}: no such file. Check the source's connection.")
    return path


def _key(location: Location, folder: Path) -> paramiko.PKey | None:
    settings = location.connection
    if not settings.key_file:
        return None
    path = _file(folder, settings.key_file)
    passphrase = settings.passphrase.get_secret_value().encode() if settings.passphrase else None
    try:
        return paramiko.PKey.from_path(path, passphrase)  # type: ignore[arg-type]  # It hands bytes on.
    except (ValueError, TypeError, paramiko.SSHException, UnknownKeyType):
        raise ConfigError(
            f"{path} cannot be used. It must be a private Ed25519, ECDSA or RSA key in OpenSSH or PEM form, "
            "with the right passphrase if it has one."
        ) from None


@contextmanager
def _faults_reported(location: Location) -> Iterator[None]:
    try:
        yield
    except paramiko.BadHostKeyException as error:
        raise _changed_key(location, f"{error.key.get_name()} key {error.key.fingerprint}") from None
    except IncompatiblePeer:
        raise ConfigError(
            f"{location.where}: the server offers only methods that are no longer safe, such as DSA, ssh-rsa or "
            "SHA-1 key exchange. Ask its owner to enable newer ones."
        ) from None
    except (paramiko.SSHException, paramiko.SFTPError, EOFError, OSError) as error:
        refused = isinstance(error, paramiko.AuthenticationException) or "authentication methods" in str(error)
        if refused and not any(sign in str(error) for sign in ("timeout", "transport shut down")):
            raise ConfigError(f"{location.where}: the server refused the user, password or key.") from None
        if isinstance(error, PermissionError | FileNotFoundError):
            raise InputError(f"{location.where} cannot be read: {error.strerror}.") from None
        raise PassingError(f"{location.where}: the connection failed: {str(error) or type(error).__name__}") from None


class _SftpStore(Store):
    settle_seconds = 10

    def __init__(self, location: Location, client: paramiko.SFTPClient) -> None:
        super().__init__((address := Address.of(location)).path)
        self._client, self._host = client, address.host

    def _state(self, name: str) -> paramiko.SFTPAttributes:
        try:
            return self._client.stat(name or ".")
        except FileNotFoundError:
            return paramiko.SFTPAttributes()

    def file(self, name: str) -> RemoteFile | None:
        if not S_ISREG((state := self._state(name)).st_mode or 0):
            return None
        return RemoteFile(name=name, size=state.st_size or 0, modified=datetime.fromtimestamp(state.st_mtime or 0, UTC))

    def names(self, folder: str) -> list[str]:
        return self._client.listdir(folder or ".") if S_ISDIR(self._state(folder).st_mode or 0) else []

    def fetch(self, name: str, scratch: Path) -> Path:
        copy = scratch / PurePosixPath(name).name
        with copy.open("wb") as file:
            self._client.getfo(name, file, max_concurrent_prefetch_requests=256)
        return copy

    def label(self, name: str) -> str:
        return f"sftp://{self._host}/{name.lstrip('/')}"


@contextmanager
def open_store(location: Location, folder: Path) -> Iterator[Store]:
    with sftp_client(location, folder) as client:
        yield _SftpStore(location, client)
