"""SFTP. A server is trusted only if its key is known."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import paramiko
from fsspec.implementations.sftp import SFTPFileSystem
from paramiko.hostkeys import HostKeyEntry, InvalidHostKey
from paramiko.pkey import UnknownKeyType
from paramiko.ssh_exception import IncompatiblePeer

from mdm.connectors.stores import FileAddress, Store
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location

# Its faults are reported as errors. Without a handler, Python would also print them as tracebacks.
logging.getLogger("paramiko").addHandler(logging.NullHandler())
logging.getLogger("paramiko").propagate = False


_ALGORITHMS = {"ssh-rsa": ["rsa-sha2-512", "rsa-sha2-256"]}  # The other types of key have one, of their own name.
_KEEPALIVE_SECONDS = 30  # The connection idles while a long file is being read.


class _Trust(paramiko.MissingHostKeyPolicy):
    def __init__(self, location: Location) -> None:
        self._location = location

    def missing_host_key(self, client: paramiko.SSHClient, hostname: str, key: paramiko.PKey) -> None:
        pinned = self._location.connection.host_key
        if not pinned:
            raise ConfigError(
                f"{self._location.where}: the server is not known. It offers the {_named(key)}. If its owner confirms "
                "that fingerprint, set it as the connection's host_key, or add the server to known_hosts."
            )
        if not {key.fingerprint, key.get_base64().rstrip("=")} & {word.rstrip("=,") for word in pinned.split()}:
            raise _NotPinnedError(key)


class _NotPinnedError(Exception):
    def __init__(self, key: paramiko.PKey) -> None:
        self.key = key


def _named(key: paramiko.PKey) -> str:
    return f"{key.get_name()} key {key.fingerprint}"


def _changed_key(location: Location, offered: paramiko.PKey) -> ConfigError:
    return ConfigError(
        f"{location.where}: the server offers the {_named(offered)}, which is not the one on record. "
        "It may be another machine. Ask its owner before you change the host key."
    )


@contextmanager
def sftp_client(location: Location, folder: Path) -> Iterator[paramiko.SFTPClient]:
    """Whatever goes wrong with the connection, inside the block too, comes out as an `MdmError`."""
    with paramiko.SSHClient() as client:
        client.set_missing_host_key_policy(_Trust(location))
        if not location.connection.host_key:
            _load_known_hosts(client.get_host_keys(), location.connection.known_hosts, folder)
        key = _key(location, folder)
        with _faults_reported(location):
            _connect(client, location, key)
            transport, seconds = client.get_transport(), location.connection.timeout_seconds
            assert transport
            transport.set_keepalive(_KEEPALIVE_SECONDS)
            # `open_sftp` would wait an hour for the channel, and for ever for the server's greeting.
            channel = transport.open_session(timeout=seconds)
            channel.settimeout(seconds)
            channel.invoke_subsystem("sftp")
            try:
                yield paramiko.SFTPClient(channel)
            except OSError:
                if channel.closed:
                    raise EOFError from None
                raise


def _connect(client: paramiko.SSHClient, location: Location, key: paramiko.PKey | None) -> None:
    """A server has a host key of each type but shows one, so the others are asked for until the pinned one comes."""
    address, settings, shown = FileAddress.of(location), location.connection, list[paramiko.PKey]()
    uses_default_keys = not (settings.password or settings.key_file)
    while True:
        passed = [name for key in shown for name in _ALGORITHMS.get(key.get_name(), [key.get_name()])]
        try:
            client.connect(
                address.host,
                address.port or 22,
                address.user,
                settings.password.get_secret_value() if settings.password else None,
                pkey=key,
                allow_agent=uses_default_keys,
                look_for_keys=uses_default_keys,
                timeout=settings.timeout_seconds,
                banner_timeout=settings.timeout_seconds,
                auth_timeout=settings.timeout_seconds,
                disabled_algorithms={"keys": passed},
            )
            return
        except _NotPinnedError as error:
            client.close()
            if any(key.get_name() == error.key.get_name() for key in shown):
                raise _changed_key(location, shown[0]) from None
            shown.append(error.key)
        except (IncompatiblePeer, EOFError):  # With no type left, the server may hang up first.
            if shown:
                raise _changed_key(location, shown[0]) from None
            raise


def _load_known_hosts(known: paramiko.HostKeys, named: str | None, folder: Path) -> None:
    """paramiko's own reader fails on the whole file at a line marked `@cert-authority` or `@revoked`."""
    path = _file(folder, named) if named else Path("~/.ssh/known_hosts").expanduser()
    lines = [line.split() for line in path.read_text(errors="replace").splitlines()] if path.is_file() else []
    revoked = {words[3] for words in lines if len(words) > 3 and words[0] == "@revoked"}
    for words in lines:
        if len(words) > 2 and not words[0].startswith(("#", "@")) and words[2] not in revoked:
            with suppress(InvalidHostKey, paramiko.SSHException, ValueError):
                if entry := HostKeyEntry.from_line(" ".join(words)):
                    for host in entry.hostnames:
                        known.add(host, entry.key.get_name(), entry.key)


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
        raise _changed_key(location, error.key) from None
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


class _Server(SFTPFileSystem):  # type: ignore[misc]
    """Works on a connection whose host key has been verified."""

    cachable = False

    def _connect(self) -> None:
        self.ftp = self.ssh_kwargs["client"]

    @classmethod
    def _strip_protocol(cls, path: str) -> str:
        return path or "."

    def _decode_stat(self, state: Any, parent_path: str | None = None) -> Any:
        for name in ("st_mode", "st_atime", "st_mtime"):  # A server may leave any of them out.
            setattr(state, name, getattr(state, name) or 0)
        return super()._decode_stat(state, parent_path)

    def get_file(self, path: str, copy: str) -> None:
        self.ftp.get(path, copy, max_concurrent_prefetch_requests=256)


@contextmanager
def open_store(location: Location, folder: Path) -> Iterator[Store]:
    address = FileAddress.of(location)
    with sftp_client(location, folder) as client:
        yield Store(_Server(address.host, client=client), address.path, f"sftp://{address.host}", settle_seconds=10)
