"""Runs a command, and ends it and all that it started once standard input closes, as it does when `mdm up` dies."""

import os
import subprocess
import sys
import threading
from contextlib import suppress

import psutil

_GRACE_SECONDS = 30


def supervise(command: list[str]) -> int:
    child = psutil.Popen(command, stdin=subprocess.DEVNULL)
    family: set[psutil.Process] = set()
    released = threading.Event()

    def watch() -> None:
        os.read(sys.stdin.fileno(), 1)
        released.set()

    threading.Thread(target=watch, daemon=True).start()
    # Noted as they come, since a flow run has a session of its own and cannot be traced once its worker is dead.
    while child.poll() is None:
        leaving = released.wait(1)
        with suppress(psutil.Error):
            family = {process for process in family if process.is_running()} | set(child.children(recursive=True))
        if leaving:
            break
    everyone = [child, *family]
    for process in everyone:
        with suppress(psutil.Error):
            process.terminate()
    for process in psutil.wait_procs(everyone, _GRACE_SECONDS)[1]:
        with suppress(psutil.Error):
            process.kill()
    return int(child.wait() or 0)


if __name__ == "__main__":
    os._exit(supervise(sys.argv[1:]) & 0xFF)
