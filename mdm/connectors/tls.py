"""Which servers' certificates are trusted."""

import ssl
from pathlib import Path

from mdm.model.errors import ConfigError
from mdm.model.locations import Location


def tls_context(location: Location, folder: Path) -> ssl.SSLContext:
    """The system's authorities, or those of the connection's `ca_file`."""
    ca_file = location.connection.ca_file and folder / location.connection.ca_file
    try:
        return ssl.create_default_context(cafile=ca_file or None)
    except OSError:
        raise ConfigError(f"{ca_file} is missing, or holds no certificate in PEM form.") from None


def untrusted(location: Location) -> ConfigError:
    return ConfigError(
        f"{location.where}: the server's certificate is not trusted, has expired or is another host's. "
        "For an authority of your own, set the connection's ca_file."
    )
