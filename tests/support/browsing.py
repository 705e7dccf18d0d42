"""The pages, served from this process for a browser."""

import socket
import threading
from contextlib import contextmanager

import pytest


@pytest.fixture(scope="session")
def serving():
    """`with serving(app) as address:`"""
    import uvicorn

    @contextmanager
    def serve(app):
        server = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=5))
        with socket.create_server(("127.0.0.1", 0)) as listener:
            thread = threading.Thread(target=server.run, args=([listener],))
            thread.start()
            try:
                yield f"http://127.0.0.1:{listener.getsockname()[1]}"
            finally:
                server.should_exit = True
                thread.join()

    return serve
