"""Listening for HL7 v2 over MLLP. A connection has a thread, and its messages are answered in order."""

import logging
import socket
import ssl
import threading
from contextlib import ExitStack, suppress
from typing import Any, Self

from mdm.connectors.hl7.message import LARGEST_MESSAGE, Code, Hl7Error
from mdm.interfaces.hl7.mllp import Frames, FramingError
from mdm.interfaces.hl7.receiving import Receiver
from mdm.interfaces.master_index import MasterIndex

_HANDSHAKE, _SENDING, _GRACE = 10, 60, 20  # Seconds.
_KEPT_OF_OVERSIZED = 1 << 16

_log = logging.getLogger(__name__)


class MllpServer:
    """With `tls`, it must ask for clients' certificates. Without, whoever can connect may write for every system."""

    def __init__(self, master: MasterIndex, listener: socket.socket, tls: ssl.SSLContext | None) -> None:
        self._master, self._listener, self._tls, self._receiver = master, listener, tls, Receiver(master)
        self._threads: set[threading.Thread] = set()
        self._answering: set[threading.Thread] = set()
        self._stopping = threading.Event()

    def __enter__(self) -> Self:
        threading.Thread(target=self._accept, name="mllp", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        """Messages under way are answered. The senders send any others again."""
        self._stopping.set()
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()
        for thread in list(self._answering):
            thread.join(_GRACE)

    def _accept(self) -> None:
        while not self._stopping.is_set():
            try:
                connection, address = self._listener.accept()
            except OSError:
                self._stopping.wait(0.1)
                continue
            try:
                if len(self._threads) >= self._master.hub.config.hl7.max_connections:
                    raise ConnectionRefusedError("hl7.max_connections are open")
                thread = threading.Thread(target=self._serve, args=(connection, address[0]), name="mllp", daemon=True)
                self._threads.add(thread)
                thread.start()
            except Exception as error:
                _log.warning("An HL7 connection from %s was closed: %s.", address[0], error)
                connection.close()

    def _serve(self, connection: socket.socket, address: str) -> None:
        with ExitStack() as stack:
            stack.enter_context(connection)
            stack.callback(self._threads.discard, threading.current_thread())
            try:
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                connection.settimeout(_HANDSHAKE)
                sender = None
                if self._tls:
                    connection = stack.enter_context(self._tls.wrap_socket(connection, server_side=True))
                    sender = _common_name(connection.getpeercert())
                self._converse(Frames(connection, LARGEST_MESSAGE), sender, address)
            except FramingError:
                _log.warning("An HL7 connection from %s was closed: it sent bytes outside an MLLP frame.", address)
            except ssl.SSLError as error:
                _log.warning("An HL7 connection from %s failed in TLS: %s.", address, error.reason)
            except OSError:
                pass  # It has gone, or was idle for too long.

    def _converse(self, frames: Frames, sender: str | None, address: str) -> None:
        while received := frames.receive(self._master.hub.config.hl7.idle.total_seconds()):
            (data, is_whole), fault = received, None
            if not is_whole:
                problem = f"the message is larger than the limit of {LARGEST_MESSAGE >> 20} MiB"
                data, fault = data[:_KEPT_OF_OVERSIZED], Hl7Error(Code.VALUE_TOO_LONG, problem, rejects=True)
            self._answering.add(thread := threading.current_thread())
            try:
                if self._stopping.is_set():
                    return
                frames.send(self._receiver.answer(data, sender, address, fault), _SENDING)
            finally:
                self._answering.discard(thread)
            if self._stopping.is_set():
                return


def _common_name(certificate: Any) -> str:
    return next((value for part in certificate["subject"] for key, value in part if key == "commonName"), "")
