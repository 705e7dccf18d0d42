"""The process that serves a hub's Prefect history while one command runs. See `mdm.flows.hosting`."""

import fcntl
import gc
import os
import socket
import sys
import threading
from pathlib import Path

import uvicorn


def serve(listener: socket.socket, home: Path, standing: bool) -> None:
    """A standing server also has the UI and the scheduler."""
    with (home / "server.lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # The server of a killed command may still be closing.
        if not (home / "ready").exists():  # Prefect cannot resume its first migration.
            for unfinished in home.glob("prefect.db*"):
                unfinished.unlink()

        from prefect.server.api.server import create_app

        app = create_app(ephemeral=not standing, final=True)
        server = uvicorn.Server(uvicorn.Config(app, log_level="error", lifespan="on", timeout_graceful_shutdown=2))

        def stop_with_the_command() -> None:
            os.read(sys.stdin.fileno(), 1)  # Returns when the command ends, however it ends.
            server.should_exit = True

        threading.Thread(target=stop_with_the_command, daemon=True).start()
        server.run([listener])


if __name__ == "__main__":
    gc.set_threshold(50_000)  # A command waits for the start, which makes many objects and no garbage.
    serve(socket.socket(fileno=int(sys.argv[1])), Path(os.environ["PREFECT_HOME"]), "--standing" in sys.argv)
    os._exit(0)  # All is on disk, and the command is waiting.
