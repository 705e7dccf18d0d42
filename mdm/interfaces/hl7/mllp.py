"""MLLP: each message lies between a start byte and two end bytes."""

import socket
import time

from mdm.model.errors import MdmError

START, END = b"\x0b", b"\x1c"


class FramingError(MdmError):
    """The other side does not speak MLLP."""


class Frames:
    def __init__(self, connection: socket.socket, largest: int) -> None:
        self._connection, self._largest, self._buffer = connection, largest, bytearray()

    def send(self, message: bytes, seconds: float) -> None:
        self._connection.settimeout(seconds)
        self._connection.sendall(START + message + END + b"\r")

    def receive(self, seconds: float) -> tuple[bytes, bool] | None:
        """A message and whether it is whole; of one that is too large, only the start. None once the other side ends.

        Anything before the start byte is refused. Otherwise a web page could post a message to a port on loopback.
        """
        deadline, buffer, searched, is_whole = time.monotonic() + seconds, self._buffer, 0, True
        while True:
            if not searched:
                del buffer[: len(buffer) - len(buffer.lstrip(b"\r\n\0 "))]
                if buffer[:1] not in (START, b""):
                    raise FramingError
            if (end := buffer.find(END, searched)) >= 0:
                message = bytes(buffer[1:end])
                del buffer[: end + 1]
                return message[: self._largest], is_whole and len(message) <= self._largest
            if len(buffer) > self._largest + 1:
                del buffer[self._largest + 1 :]
                is_whole = False
            searched = len(buffer)
            if (left := deadline - time.monotonic()) <= 0:
                raise TimeoutError
            self._connection.settimeout(left)
            if not (piece := self._connection.recv(1 << 16)):
                return None
            buffer += piece
