"""Which servers' certificates are trusted, and which servers may do without."""

import ssl
from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.model.locations import Location
from mdm.model.transport import is_this_machine


def tls_context(folder: Path, ca_file: str | None) -> ssl.SSLContext:
    """The system's authorities, or those of a `ca_file`."""
    path = folder / ca_file if ca_file else None
    try:
        return ssl.create_default_context(cafile=path)
    except OSError:
        raise ConfigError(f"{path} is missing, or holds no certificate in PEM form.") from None


def untrusted(location: Location) -> ConfigError:
    return ConfigError(
        f"{location.where}: the server's certificate is not trusted, has expired or is another host's. "
        "For an authority of your own, set the connection's ca_file."
    )


def must_allow_clear_text(location: Location, host: str) -> None:
    """Call it before connecting without TLS. It is no check of `mdm.yaml`, which must open as it was stored."""
    if not (location.connection.unencrypted or is_this_machine(host)):
        raise ConfigError(
            f"{location.where}: the records and any password would cross the network in clear. Use an encrypted "
            "address or, on a closed network, give the connection `unencrypted: true`."
        )
