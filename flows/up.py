"""`mdm up`: a hub's Prefect server, worker and HTTP server, started together and stopped together."""

import fcntl
import itertools
import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from http.client import HTTPConnection
from pathlib import Path
from uuid import UUID

from mdm.flows.history import History
from mdm.flows.hosting import QUIET, ServerAddress, announced, hosted_server, listen

from mdm.model.errors import ConfigError, MdmError
from mdm.model.file_locks import try_lock
from mdm.services.failures import without_row_values
from mdm.services.hub import CONFIG_NAME, Hub

Say = Callable[[str], None]


def pool_name(hub: Hub, chosen: str | None) -> str:
    if chosen is not None and not re.fullmatch(r"(?i)(?!prefect)\w[\w.-]*", chosen):
        raise ConfigError("--pool takes letters, digits, dots and dashes, and may not start with 'prefect'.")
    return chosen or "mdm-" + re.sub(r"[^\w.-]", "-", hub.folder.name)


def run_up(hub: Hub, port: int | None, prefect_port: int, pool: str, say: Say, mllp_port: int | None = None) -> None:
    """Returns when it is told to stop. With no `port`, something else runs `mdm serve`."""
    for ending in (signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        if signal.getsignal(ending) != signal.SIG_IGN or ending == signal.SIGINT:
            signal.signal(ending, signal.default_int_handler)
    os.environ.update(QUIET, PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL="WARNING")
    with ExitStack() as stack:
        try:
            _run(stack, hub, port, prefect_port, pool, say, mllp_port)
        except KeyboardInterrupt:
            say("Stopping.")


def _run(
    stack: ExitStack, hub: Hub, port: int | None, prefect_port: int, pool: str, say: Say, mllp_port: int | None
) -> None:
    home, parts, address = hub.folder / "prefect", {}, None
    home.mkdir(mode=0o700, exist_ok=True)
    if not try_lock(stack.enter_context((home / "up.lock").open("w"))):
        raise MdmError(f"`mdm up` is already running for {hub.folder}.")
    if port is not None:
        with listen(port, "--port") as free:
            port = free.getsockname()[1]
        serve = ["-c", "from mdm.cli.main import main; main()", "--hub", str(hub.folder), "serve", "--port", str(port)]
        if mllp_port is not None:
            with listen(mllp_port, "--mllp-port") as free:
                serve += ["--mllp-port", str(free.getsockname()[1])]
        parts["serve"] = stack.enter_context(_supervised(serve, None))
    if not os.environ.get("PREFECT_API_URL"):
        with (home / "server.lock").open("w") as lock:
            say("Starting Prefect." if try_lock(lock) else "Waiting for the command that is running in this hub.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        address, parts["server"] = stack.enter_context(
            hosted_server(home, hub.config.housekeeping.keep_runs, prefect_port)
        )
        stack.enter_context(announced(address))

    from mdm.flows.announcing import note_answered_runs
    from mdm.flows.supervision import Supervisor

    history = History(home, is_hosted=address is not None)
    history.wait_until_ready()
    supervisor = Supervisor(hub, pool, history, say)
    supervisor.start()
    stack.callback(supervisor.stop)
    worker = ["-m", "prefect", "--no-prompt", "worker", "start", "--pool", pool, "--install-policy", "never"]
    parts["worker"] = stack.enter_context(_supervised(worker, home / "worker.log"))

    def check() -> None:
        for name, process in parts.items():
            if process.poll() is not None:
                where = "the lines above" if name == "serve" else f"{home / name}.log"
                raise MdmError(f"The {name} process has ended. See {where}.")

    while port is not None and not _answers(port):
        check()
        time.sleep(0.2)
    say(_addresses(address, port, pool, supervisor.first_load))
    for second in itertools.count():
        time.sleep(1)
        check()
        if second % 5 == 0:
            note_answered_runs(hub.folder)
        try:
            without_row_values(supervisor.follow_settings)()
        except MdmError as error:
            say(f"The schedules stay as they were, until {CONFIG_NAME} is saved again: {error}")


def _answers(port: int) -> bool:
    with closing(HTTPConnection("127.0.0.1", port, timeout=5)) as connection:
        try:
            connection.request("GET", "/healthz")
            return bool(connection.getresponse())
        except OSError:
            return False


def _addresses(address: ServerAddress | None, port: int | None, pool: str, first_load: UUID) -> str:
    lines = [f"Prefect        {address.url if address else 'the server in PREFECT_API_URL'}"]
    if address:
        file = address.home / "password"
        stored = file.exists() and file.read_text().strip() == address.password
        where = f"in {file}" if stored else "as in PREFECT_API_AUTH_STRING"
        lines.append(f"  password     {address.password if stored and sys.stderr.isatty() else where}")
        lines.append(f"  first load   {address.url}/deployments/deployment/{first_load}")
    lines.append(f"  work pool    {pool}")
    if port is not None:
        lines.append(f"API and pages  http://127.0.0.1:{port}")
    return "\n".join([*lines, "Ready. Press Ctrl-C to stop."])


@contextmanager
def _supervised(arguments: list[str], log_file: Path | None) -> Iterator[subprocess.Popen[bytes]]:
    """Leaving closes its input, and waits for it to end."""
    python = [sys.executable, "-P"]
    defaults = {"PREFECT_WORKER_QUERY_SECONDS": "2", "PREFECT_WORKER_PREFETCH_SECONDS": "2", "PYTHONUNBUFFERED": "1"}
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ.get('PATH', '')}"}
    with log_file.open("w") if log_file else nullcontext() as log:
        process = subprocess.Popen(
            [*python, "-m", "mdm.flows.supervised", *python, *arguments],
            env=defaults | dict(os.environ) | path,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            start_new_session=True,  # Ctrl-C is for `mdm up`, which stops its parts in order.
        )
    with process:
        yield process
