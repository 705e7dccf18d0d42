"""Running the application under uvicorn."""

import gc
import ipaddress
import os
import socket
import ssl
import tempfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from pydantic import BaseModel
from uvicorn.supervisors import Multiprocess

from mdm.api.app import create_app
from mdm.api.logs import LOGGING
from mdm.api.metrics import SHARED_FOLDER
from mdm.api.mllp_server import MllpServer
from mdm.api.preparing import SearchPreparer
from mdm.api.protocol import BoundedProtocol
from mdm.interfaces.fhir.patients import patient_type
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.subscribers.dispatcher import Dispatcher
from mdm.model.errors import ConfigError
from mdm.web.writer_slots import PATIENCE

_SETTINGS = "MDM_SERVE_SETTINGS"


class ServerSettings(BaseModel, frozen=True):
    hub: Path
    host: str = "127.0.0.1"
    port: int = 8000
    workers: int = 1
    certificate: Path | None = None
    key: Path | None = None
    proxies: list[str] = []
    deliver: bool = True
    mllp_port: int | None = None
    mllp_ca: Path | None = None


def serve(settings: ServerSettings, announce: Callable[[str, str | None], None]) -> None:
    """Runs until interrupted. `announce` gets the addresses of HTTP and of HL7 once they accept connections."""
    family, address = _check(settings)
    MasterIndex(settings.hub).close()  # So that a wrong setting is told here, and not by each worker.
    tls = _mllp_tls(settings, address)
    listener = _listen(settings, family, address, settings.port, "--port")
    os.environ[_SETTINGS] = settings.model_dump_json()
    config = uvicorn.Config(
        f"{__name__}:worker_app",
        factory=True,
        workers=settings.workers,
        log_config=LOGGING,
        access_log=False,
        server_header=False,
        http=BoundedProtocol,
        ws="none",
        proxy_headers=bool(settings.proxies),
        forwarded_allow_ips=settings.proxies,
        ssl_certfile=settings.certificate,
        ssl_keyfile=settings.key,
        timeout_keep_alive=75,
        timeout_graceful_shutdown=20,
        timeout_worker_healthcheck=60,
    )
    with listener, ExitStack() as stack:
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        mllp = None
        if settings.mllp_port is not None:
            port = stack.enter_context(_listen(settings, family, address, settings.mllp_port, "--mllp-port"))
            master = stack.enter_context(MasterIndex(settings.hub, patience=PATIENCE))
            patient_type(master)
            stack.enter_context(MllpServer(master, port, tls))
            mllp = f"{host}:{port.getsockname()[1]}"
        announce(f"{'https' if settings.certificate else 'http'}://{host}:{listener.getsockname()[1]}", mllp)
        if settings.workers == 1:
            uvicorn.Server(config).run([listener])
            return
        with tempfile.TemporaryDirectory(prefix="mdm-metrics-") as os.environ[SHARED_FOLDER]:
            Multiprocess(config, sockets=[listener]).run()


def _listen(
    settings: ServerSettings, family: socket.AddressFamily, address: str, port: int, option: str
) -> socket.socket:
    try:
        listener = socket.create_server((address, port), family=family, backlog=2048)
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise ConfigError(f"Cannot listen on {settings.host}:{port}: {reason}. Try another {option}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _mllp_tls(settings: ServerSettings, address: str) -> ssl.SSLContext | None:
    """HL7 has no tokens, so a client's certificate is all that says who sends."""
    if not settings.mllp_ca:
        if settings.mllp_port is not None and not ipaddress.ip_address(address).is_loopback:
            raise ConfigError(
                f"On {settings.host}, HL7 needs TLS with client certificates. Give --tls-cert, --tls-key and --mllp-ca."
            )
        return None
    if settings.mllp_port is None or not settings.certificate:
        raise ConfigError("--mllp-ca needs --mllp-port and --tls-cert.")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.verify_mode = ssl.CERT_REQUIRED
    context.load_cert_chain(settings.certificate, settings.key, password="")
    try:
        context.load_verify_locations(settings.mllp_ca)
    except OSError:
        raise ConfigError(f"--mllp-ca: {settings.mllp_ca} is no file of PEM certificates.") from None
    return context


def worker_app() -> FastAPI:
    settings = ServerSettings.model_validate_json(os.environ[_SETTINGS])
    index = MasterIndex(settings.hub, patience=PATIENCE)
    app = create_app(index, behind_proxy=bool(settings.proxies) and not settings.certificate)
    app.state.pages.state.keeper.start()
    if settings.deliver:
        (dispatcher := Dispatcher(index)).start()
        app.router.on_shutdown.append(dispatcher.stop)
    (preparer := SearchPreparer(index)).start()
    app.router.on_shutdown.append(preparer.stop)
    gc.freeze()  # Or each full collection would walk every module, and stall a request for 100 ms.
    gc.set_threshold(50_000, 20, 100)  # Requests leave few cycles, and the matcher's memory of values is large.
    return app


def _check(settings: ServerSettings) -> tuple[socket.AddressFamily, str]:
    try:
        family, *_, address = min(socket.getaddrinfo(settings.host, None, type=socket.SOCK_STREAM))
    except (OSError, UnicodeError):
        raise ConfigError(f"--host: '{settings.host}' is not an address or a known name.") from None
    if not (ipaddress.ip_address(address[0]).is_loopback or settings.certificate or settings.proxies):
        raise ConfigError(
            f"On {settings.host}, tokens and personal data would cross the network in clear. Give --tls-cert and "
            "--tls-key, or name the proxy that does the TLS with --proxy ADDRESS."
        )
    for proxy in settings.proxies:
        try:
            ipaddress.ip_network(proxy)
        except ValueError:
            raise ConfigError(f"--proxy: '{proxy}' is not an address such as 10.0.0.5 or 10.0.0.0/24.") from None
    if settings.key and not settings.certificate:
        raise ConfigError("--tls-key needs --tls-cert.")
    if settings.certificate:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(settings.certificate, settings.key, password="")
        except OSError as error:
            problem = (
                "they are not a PEM certificate and its unencrypted key" if isinstance(error, ssl.SSLError) else None
            )
            raise ConfigError(f"--tls-cert and --tls-key: {problem or error.strerror}.") from None
    return family, str(address[0])
