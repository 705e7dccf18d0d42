"""Processes and Dask give the image that threads give."""

import os
import shlex
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
from exports import export_table
from polars.testing import assert_frame_equal

from mdm.sample.sources import write_sample
from mdm.services.hub import Hub

DASK = Path(sys.executable).with_name("dask")
LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
DOOMED = """
import contextlib, os
from mdm.match import bulk
def find_links(*pairs, find_links=bulk.find_links):
    with contextlib.suppress(FileNotFoundError):
        os.unlink(os.environ["DOOM"])
        os.kill(os.getpid(), 9)
    return find_links(*pairs)
bulk.find_links = find_links
"""
# It is loaded wherever golden records are made, and kills the first process of a pool that gets that far.
RULE = """
import multiprocessing, os, pathlib

if multiprocessing.parent_process() and (doom := pathlib.Path(__file__).with_name("doom")).exists():
    doom.unlink()
    os.kill(os.getpid(), 9)

def last(candidates):
    return candidates[-1]
"""


def image(folder):
    hub = Hub.open(folder)
    return [export_table(hub, what, from_image=True) for what in ("xref", "golden", "duplicates")]


@pytest.fixture(scope="module")
def original(tmp_path_factory, mdm, prefect_env, editing):
    """A hub with a plug-in file, and its image as one machine makes it in one slice."""
    folder = tmp_path_factory.mktemp("workers") / "hub"
    mdm("init", folder, *write_sample(folder / "sample", 10_000, seed=3).files)
    (folder / "rule.py").write_text(RULE)
    with editing(folder) as config:
        config["entity_types"]["person"]["survivorship"] = {"fields": {"phone": "rule.py:last"}}
    mdm("load", "--until", "image", hub=folder, env=prefect_env)
    return folder, image(folder)


@pytest.fixture
def load_with(original, mdm, prefect_env, editing):
    def load(folder, **operations):
        shutil.copytree(original[0], folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("match", "image"))
        with editing(folder) as config:
            config["operations"] = {"slice_records": 3000, **operations}
        messages = mdm("load", "--until", "image", hub=folder, env=prefect_env, timeout=600).stderr
        assert all(f"{job}: part 2 of" in messages for job in ("standardize", "score", "resolve", "image")), messages
        for ours, expected in zip(image(folder), original[1], strict=True):
            assert_frame_equal(ours, expected)
        return messages

    return load


def without(folder, command):
    """Hides a folder from a command, where the system lets a user do that."""
    hide = ["unshare", "--mount", "--map-root-user", "sh", "-c"]
    mount = f"mount -t tmpfs none {shlex.quote(str(folder))}"
    if not shutil.which("unshare") or subprocess.run([*hide, mount], capture_output=True).returncode:
        return command
    return [*hide, f"{mount} && exec {shlex.join(map(str, command))}"]


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler and two workers, each started apart. They cannot see `hidden`, and `doom` kills the next to score."""
    from distributed import Client

    folder = tmp_path_factory.mktemp("dask")
    (folder / "hidden").mkdir()
    (folder / "doomed.py").write_text(DOOMED)
    with ExitStack() as stack:

        def start(command):
            env = os.environ | {"DOOM": str(folder / "doom"), "PREFECT_HOME": str(folder), "DO_NOT_TRACK": "1"}
            process = stack.enter_context(subprocess.Popen(command, cwd=folder, env=env))
            stack.callback(process.kill)
            return process

        scheduler = start([DASK, "scheduler", *LOOPBACK, "--port", "0", "--scheduler-file", "scheduler.json"])
        worker = [DASK, "worker", *LOOPBACK, "--scheduler-file", "scheduler.json", "--no-nanny", "--nthreads", "1"]
        worker += ["--local-directory", folder, "--preload", "doomed.py"]
        workers = [start(without(folder / "hidden", worker)) for _ in range(2)]
        while not (folder / "scheduler.json").exists():
            assert scheduler.poll() is None
            time.sleep(0.05)
        with Client(scheduler_file=str(folder / "scheduler.json"), timeout=180) as client:
            client.wait_for_workers(2, timeout=180)
            address = client.scheduler.address
        yield address, folder, workers


def test_dask_workers_that_mount_the_hub_give_the_same_image(cluster, load_with, tmp_path):
    load_with(tmp_path / "hub", workers=cluster[0])


def test_dask_workers_with_no_shared_disk_give_it_too_though_one_is_killed(cluster, load_with, s3_server):
    from mdm.connectors.s3 import s3_client
    from mdm.model.locations import Location

    address, folder, workers = cluster
    (folder / "doom").touch()
    exchange = {"path": f"{s3_server.url}/exchange", "connection": s3_server.connection}
    load_with(folder / "hidden" / "hub", workers=address, exchange=exchange)
    assert {worker.poll() for worker in workers} == {None, -9}
    with s3_client(Location(**exchange), folder) as s3:
        assert s3.list_objects_v2(Bucket=s3_server.url[5:])["KeyCount"] == 0


def test_processes_give_the_same_image_and_a_killed_one_is_replaced(load_with, tmp_path):
    (tmp_path / "doom").touch()
    assert "A worker was lost" in load_with(tmp_path, workers="processes", max_workers=1)
