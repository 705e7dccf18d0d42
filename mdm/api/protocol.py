"""uvicorn's quick HTTP parser, which by itself would buffer headers of any size before the token is checked."""

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

LARGEST_HEAD = 64 << 10
"""Bytes in a URL and its headers."""


class BoundedProtocol(HttpToolsProtocol):
    _held = 0
    """The bytes since the parser last handed something on."""

    def data_received(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest and not self.transport.is_closing():
            size = LARGEST_HEAD - self._held
            part, rest = rest[:size], rest[size:]
            self._held += len(part)
            super().data_received(bytes(part))
            if self._held >= LARGEST_HEAD and not self.transport.is_closing():
                self.send_400_response(f"The URL and headers are larger than the limit of {LARGEST_HEAD >> 10} KiB.")

    def on_headers_complete(self) -> None:
        self._held = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._held = 0
        super().on_body(body)
