"""A loaded hub with a person whose name is a marker, and a search for that marker in all that a hub has written."""

import gzip
import io
import os
import shutil
import subprocess
import zipfile
from pathlib import Path

import polars as pl
import pytest

from mdm.admin.check.faults import check_index
from mdm.api import MasterIndex
from mdm.model.stages import Stage
from mdm.pipelines.load.image_stages import load_image
from mdm.pipelines.load.plan import plan_load
from mdm.pipelines.sync.running import sync_source
from mdm.sample.sources import write_sample
from mdm.services.hub import Hub

MARKER = "Zqxmarkvel"
TRACES = (MARKER, "536-22-8174", "536228174", "C9000001")
HOME = "12 Larch Road,Toledo,OH,43616,(419) 555-0142"
ROWS = {
    "clinic": [
        f"C9000001,Odile,,{MARKER},,F,1961-03-27,536-22-8174,{HOME},{MARKER}@example.org,2022-01-05 08:00:00",
        f"C9000002,Odile,,{MARKER},,F,1961-03-27,536-22-8174,{HOME},,2022-02-05 08:00:00",
        f",Odile,,{MARKER},,F,1961-03-27,,,,,,,,",  # No id.
        f"C9000004,Odile,{MARKER},1961-03-27,{'x,' * 20}",  # Ragged.
        f",Odile,Corrected,{MARKER},,F,1961-03-27,536-22-8174,{HOME},,",
    ],
    "billing": [f"B-9000001;{MARKER.upper()};ODILE;;12 LARCH RD;TOLEDO;OH;43616;4195550142;03/27/1961;536228174"],
    "lab": [f"L9000001,{MARKER},Odile,female,19610327,12 Larch Road,43616,+1 419 555 0142,"],
}  # fmt: skip


def unpacked(content):
    """The bytes, and those of whatever is compressed in them."""
    yield content
    if content.startswith(b"PAR1"):
        yield pl.read_parquet(content).write_ndjson().encode()
    elif content.startswith(b"\x1f\x8b"):
        yield from unpacked(gzip.decompress(content))
    elif content.startswith(b"PK\x03\x04"):
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            for name in archive.namelist():
                yield from unpacked(archive.read(name))


def holds(content, traces):
    forms = [trace.lower().encode(encoding) for trace in traces for encoding in ("utf-8", "utf-32-le")]
    return any(form in lowered for lowered in map(bytes.lower, unpacked(content)) for form in forms)


class Site:
    marker = MARKER

    def __init__(self, folder):
        self.folder, self.master = folder, MasterIndex(folder, actor="tester")
        self.index = self.master["person"]

    @property
    def hub(self):
        return Hub.open(self.folder)

    def euid(self, local_id="C9000001", system="clinic"):
        return self.index.record(system, local_id).euid

    def put(self, local_id, **values):
        person = {"first_name": "Odile", "last_name": MARKER, "date_of_birth": "1961-03-27", "ssn": "536-22-8174"}
        return self.index.put("clinic", local_id, person | values)

    def newcomer(self, number):
        name = {"first_name": "Ibrahim", "last_name": f"Newcomer{'abcdefghij'[number] * 4}"}
        return self.index.put(
            "clinic", f"N{number}", name | {"date_of_birth": f"19{50 + 3 * number}-0{1 + number % 9}-11"}
        )

    def sync(self, **options):
        runs = [sync_source(self.hub, source, **options) for source in self.hub.config.sources]
        assert [run.problem for run in runs] == [None] * len(runs)
        return runs

    def faults(self):
        return {name: faults for name, faults in check_index(self.hub) if faults}

    def traces(self, *others, traces=TRACES):
        """The files, other than the sources, and the PostgreSQL tables that hold one."""
        files = [path for top in (self.folder, *others) for path in top.rglob("*") if path.is_file()]
        # Read by another process: closing a SQLite file here would drop this process's locks on it.
        read = lambda path: subprocess.check_output(["cat", path]) if ".db" in path.name else path.read_bytes()  # noqa: E731
        found = {file for file in files if file.parent.name != "sample" and holds(read(file), traces)}
        names = {os.path.relpath(path, self.folder) for path in found}
        if (url := self.hub.database_url).startswith("postgresql"):
            for part in subprocess.check_output(["pg_dump", url]).split(b"\nCOPY public."):
                names |= {part.split()[0].decode()} if holds(part, traces) else set()
        return names


@pytest.fixture(scope="session")
def marked_image(tmp_path_factory, mdm, prefect_env, editing):
    folder = tmp_path_factory.mktemp("marked") / "hub"
    files = write_sample(folder / "sample", 400, seed=7).files
    for file in files:
        with Path(file).open("a") as stream:
            stream.writelines(f"{row}\n" for row in ROWS[Path(file).stem])
    mdm("init", folder, *files)
    with editing(folder) as config:
        config["entity_types"]["person"]["children"] = {
            "aliases": {"fields": {"alias": {"type": "string", "match": False}}}
        }
        config["sources"]["clinic"]["children"] = {"aliases": [{"alias": "last_name"}]}
    mdm("load", "--until", "image", hub=folder, env=prefect_env)
    return folder


@pytest.fixture
def open_site():
    sites = []
    yield lambda folder: sites.append(Site(folder)) or sites[-1]
    for site in sites:
        site.master.close()


@pytest.fixture
def site(marked_image, database_url, tmp_path, open_site, monkeypatch):
    """On SQLite, the database is in the hub's folder."""
    monkeypatch.setattr("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0)
    monkeypatch.setattr("mdm.stewardship.search.segments.SMALLEST_SAVED", 1)
    hub = Hub.open(shutil.copytree(marked_image, tmp_path / "hub"))
    hub = hub.with_database(database_url) if database_url else hub
    plan = plan_load(hub, Stage.LOAD)
    load_image(plan, plan.image, lambda _: None)
    site = open_site(hub.folder)
    site.master.replay()
    return site


@pytest.fixture
def database_url(request):
    return request.getfixturevalue("postgres_url") if getattr(request, "param", "") == "postgresql" else None


def pytest_generate_tests(metafunc):
    """Tests run on SQLite alone, unless their names say both."""
    if "both_databases" in metafunc.function.__name__:
        metafunc.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)


@pytest.fixture
def command():
    """`mdm`, in this process. Gives what it printed."""
    from typer.testing import CliRunner

    from mdm.cli.main import app

    def run(folder, *arguments):
        result = CliRunner().invoke(app, ["--hub", *map(str, (folder, *arguments))], catch_exceptions=False)
        assert result.exit_code == 0, result.output
        return result.output

    return run
