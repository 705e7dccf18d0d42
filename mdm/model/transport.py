"""Which connections may go unencrypted."""

import os
from ipaddress import ip_address

NO_POSTGRES_TLS = "server does not support SSL"
TLS_REMEDY = "Turn TLS on there or, on a closed network, add ?sslmode=disable to the URL"


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def postgres_tls(host: object) -> dict[str, str]:
    """The default for a URL's query. libpq's own would silently fall back to clear text."""
    named = str(host or os.environ.get("PGHOST", ""))
    is_socket = not named or named.startswith(("/", "@"))
    return {} if is_socket or is_this_machine(named) or "PGSSLMODE" in os.environ else {"sslmode": "require"}
