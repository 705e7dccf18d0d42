"""What the fault run breaks: a small disk, a PostgreSQL on it, and the hub's processes. All are of its own making."""

import errno
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from uuid import uuid4

MDM = Path(sys.executable).with_name("mdm")


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def small_disk(folder: Path, megabytes: int) -> Iterator[Path]:
    folder.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", f"size={megabytes}m,mode=755", "mdm-faults", folder], check=True)
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)


@contextmanager
def filled(disk: Path) -> Iterator[None]:
    with (disk / "ballast").open("wb", buffering=0) as ballast:
        try:
            while ballast.write(bytes(1 << 20)):
                pass
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise
    try:
        yield
    finally:
        (disk / "ballast").unlink()


class Postgres:
    def __init__(self, disk: Path, log: Path) -> None:
        found = shutil.which("initdb") or max(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs, self._home, self._log = Path(found).resolve().parent, disk / "postgres", log
        self._port, password = free_port(), uuid4().hex
        self.url = f"postgresql://mdm:{password}@127.0.0.1:{self._port}/postgres"
        self._home.mkdir(mode=0o700)
        (self._home / "password").write_text(password)
        log.touch()
        for path in (self._home, self._home / "password", log):
            shutil.chown(path, "postgres")
        assert self._run("initdb", "-U", "mdm", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C")
        self.start()

    def _run(self, program: str, *arguments: str | Path) -> bool:
        command = [self._programs / program, "-D", "data", *arguments]
        return not subprocess.run(command, cwd=self._home, user="postgres", capture_output=True).returncode

    def start(self) -> None:
        """Unless it is running. A full disk may have stopped it."""
        options = f"-p {self._port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_wal_size=64MB"
        for _ in range(60):
            if self._run("pg_ctl", "status") or self._run("pg_ctl", "-w", "-l", self._log, "-o", options, "start"):
                return
            time.sleep(0.5)
        sys.exit(f"PostgreSQL does not start. See {self._log}.")

    def stop(self, mode: str = "immediate") -> None:
        self._run("pg_ctl", "-w", "-m", mode, "stop")


class Process:
    """A command in a process group of its own, which can be killed at any moment."""

    def __init__(self, log: Path) -> None:
        self._log, self._running = log, None

    def start(self, *command: object) -> subprocess.Popen[bytes]:
        with self._log.open("ab") as log:
            self._running = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        return self._running

    @property
    def alive(self) -> bool:
        return self._running is not None and self._running.poll() is None

    def kill(self) -> bool:
        """False if it was not running."""
        if not (self.alive and (running := self._running)):
            return False
        with suppress(ProcessLookupError):
            os.killpg(running.pid, signal.SIGKILL)
        running.wait()
        return True
