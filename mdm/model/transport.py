"""Which connections may go unencrypted, and whose certificates are trusted."""

import os
import re
from collections.abc import Mapping
from ipaddress import ip_address
from pathlib import Path

TLS_REMEDY = "Turn TLS on there or, on a closed network, add ?sslmode=disable to the URL"


def is_this_machine(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def system_authorities() -> str:
    """The file of the certificate authorities that this machine trusts."""
    import ssl

    paths = ssl.get_default_verify_paths()
    return paths.cafile or paths.openssl_cafile


def postgres_tls(host: str | None, query: Mapping[str, object]) -> dict[str, str]:
    """The defaults for a URL's query. libpq's own would trust any server, and silently fall back to clear text."""
    named = str(query.get("host") or host or os.environ.get("PGHOST", ""))
    is_socket = not named or named.startswith(("/", "@"))
    if is_socket or is_this_machine(named) or "sslmode" in query or "PGSSLMODE" in os.environ:
        return {}
    has_root_certificate = "PGSSLROOTCERT" in os.environ or Path("~/.postgresql/root.crt").expanduser().exists()
    return {"sslmode": "verify-full"} | ({} if has_root_certificate else {"sslrootcert": system_authorities()})


def postgres_tls_problem(message: str) -> str | None:
    """With its remedy, if libpq's message is about TLS."""
    if "server does not support SSL" in message:
        return f"it has no TLS. {TLS_REMEDY}"
    if re.search("certificate verify failed|does not match host name|root certificate file", message):
        return (
            "its certificate is not trusted, or is for another name. Add ?sslrootcert=FILE to the URL or, "
            "to check nothing, ?sslmode=require"
        )
    return None
