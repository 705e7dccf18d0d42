"""Fixtures for every test: both databases, and the command line as a user runs it."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import urllib.request
import uuid
from contextlib import contextmanager
from pathlib import Path

import pytest
import yaml
from hypothesis import settings

pytest_plugins = ["browsing", "quick", "source_servers"]
os.environ["XDG_CACHE_HOME"] = str(Path(__file__).parents[1] / "build/cache")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    """With MDM_TEST_NO_SKIPS set, as it is in CI, a skipped test fails."""
    report = yield
    if report.skipped and os.environ.get("MDM_TEST_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr}"
    return report


def _free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@pytest.fixture
def free_port():
    return _free_port()


def _postgres_programs():
    on_path = [Path(found).resolve()] if (found := shutil.which("initdb")) else []
    packaged = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), reverse=True)
    return next((program.parent for program in on_path + packaged), None)


@contextmanager
def _running_postgres():
    """The server's URL, less the database's name, and a function that crashes and restarts it."""
    programs = _postgres_programs()
    if programs is None:
        pytest.skip("PostgreSQL is not installed: install the system package `postgresql`")
    user = "postgres" if os.geteuid() == 0 else None  # The server refuses to run as root.
    port, password = _free_port(), uuid.uuid4().hex
    with tempfile.TemporaryDirectory(prefix="mdm-postgres-") as folder:
        Path(folder, "password").write_text(password)
        if user:
            shutil.chown(folder, user)
            shutil.chown(Path(folder, "password"), user)

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, cwd=folder, user=user, check=True, stdout=subprocess.DEVNULL)

        run("initdb", "-U", "mdm", "-A", "scram-sha-256", "--pwfile=password", "-E", "UTF8", "--locale=C", "--no-sync")
        options = f"-p {port} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c fsync=off"
        run("pg_ctl", "-w", "-l", "log", "-o", options, "start")
        try:
            restart = ("pg_ctl", "-w", "-l", "log", "-m", "immediate", "-o", options, "restart")
            yield f"postgresql://mdm:{password}@127.0.0.1:{port}", lambda: run(*restart)
        finally:
            run("pg_ctl", "-w", "-m", "immediate", "stop")


@pytest.fixture(scope="session")
def postgres_server():
    """The URL, less the database's name, of a PostgreSQL server that lives as long as the test run."""
    with _running_postgres() as (url, _):
        yield url


@pytest.fixture
def crashing_postgres():
    """A server for this test alone: its URL, and a function that crashes and restarts it."""
    with _running_postgres() as server:
        yield server


@pytest.fixture
def postgres_url(postgres_server):
    """An empty PostgreSQL database."""
    import psycopg

    name = f"test_{uuid.uuid4().hex}"
    with psycopg.connect(f"{postgres_server}/postgres", autocommit=True) as connection:
        connection.execute(f"CREATE DATABASE {name}")
        yield f"{postgres_server}/{name}"
        connection.execute(f"DROP DATABASE {name} WITH (FORCE)")


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'index.db'}"
    return request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def mdm():
    """Runs the command in a process of its own: `mdm("status", "--json", hub=folder).stdout`.

    It must succeed unless `ok=False`, when it must fail. It may never print a traceback.
    """

    def run(*arguments, hub=None, ok=True, env=None, **options):
        command = [Path(sys.executable).with_name("mdm"), *(["--hub", hub] if hub else []), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | (env or {}), **options)
        assert "Traceback" not in result.stderr, result.stderr
        assert (result.returncode == 0) == ok, result.stdout + result.stderr
        return result

    return run


@pytest.fixture(scope="session")
def prefect_env(tmp_path_factory):
    """The environment in which commands use one shared Prefect server, which saves each its start-up."""
    from mdm.flows.hosting import HISTORY_ONLY

    home = tmp_path_factory.mktemp("prefect")
    env = {"PREFECT_HOME": str(home), "PREFECT_SERVER_ANALYTICS_ENABLED": "false", "DO_NOT_TRACK": "1"}
    env["PREFECT_TASKS_DEFAULT_RETRY_DELAY_SECONDS"] = "0.1,0.1"
    with socket.create_server(("127.0.0.1", 0)) as listener:
        env["PREFECT_API_URL"] = f"http://127.0.0.1:{listener.getsockname()[1]}/api"
        command = [sys.executable, "-P", "-m", "mdm.flows.server", str(listener.fileno())]
        settings = os.environ | env | HISTORY_ONLY
        server = subprocess.Popen(command, env=settings, pass_fds=[listener.fileno()], stdin=subprocess.PIPE)
    with server:
        urllib.request.urlopen(f"{env['PREFECT_API_URL']}/health", timeout=120).close()
        yield env


@pytest.fixture(scope="session")
def editing():
    """`with editing(folder) as config:` changes a hub's mdm.yaml as a dict."""

    @contextmanager
    def edit(folder):
        config = yaml.safe_load((folder / "mdm.yaml").read_text())
        yield config
        (folder / "mdm.new").write_text(yaml.safe_dump(config, sort_keys=False))
        shutil.copymode(folder / "mdm.yaml", folder / "mdm.new")
        (folder / "mdm.new").replace(folder / "mdm.yaml")  # A flow that is running must not read it half written.

    return edit


@pytest.fixture(scope="session")
def signed_off(tmp_path_factory, mdm, prefect_env, editing):
    """A hub of sample data with a child list, stopped at its image, and the `Sample`. Use `hub_folder` to change it."""
    from mdm.sample.sources import write_sample

    folder = tmp_path_factory.mktemp("signed-off") / "hub"
    sample = write_sample(folder / "sample", 1500, seed=7)
    mdm("init", folder, *sample.files)
    with editing(folder) as config:
        places = {"fields": {"kind": "code", "town": {"type": "string", "match": False}}, "subtype": "kind"}
        config["entity_types"]["person"]["children"] = {"places": places}
        config["sources"]["clinic"]["children"] = {"places": [{"kind": {"constant": "home"}, "town": "city"}]}
    mdm("load", "--until", "image", hub=folder, env=prefect_env)
    return folder, sample


@pytest.fixture
def hub_folder(signed_off, tmp_path):
    return Path(shutil.copytree(signed_off[0], tmp_path / "hub"))


@pytest.fixture
def loaded_hub(hub_folder, database_url):
    """The sample `Hub`, loaded into each kind of database."""
    from mdm.model.stages import Stage
    from mdm.pipelines.load.image_stages import load_image
    from mdm.pipelines.load.plan import plan_load
    from mdm.services.hub import Hub

    hub = Hub.open(hub_folder).with_database(database_url)
    plan = plan_load(hub, Stage.LOAD)
    load_image(plan, plan.image, lambda _: None)
    return hub


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium. It resolves no name, so a page that needs another host fails."""
    from playwright.sync_api import expect, sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    if program is None:
        pytest.skip("Chromium is not installed: install the system package `chromium`")
    expect.set_options(timeout=120_000)
    offline = ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server"]
    offline += ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    offline += ["--disable-component-update", "--disable-sync"]
    # Not for the whole session: Playwright keeps an event loop running, which other tests' asyncio.run would refuse.
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path=program, args=offline) as chromium:
        yield chromium


@pytest.fixture
def page(browser):
    with browser.new_context(viewport={"width": 1400, "height": 1000}) as context:
        context.set_default_timeout(120_000)
        yield context.new_page()
