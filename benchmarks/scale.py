"""Time, memory and disk at a large size. Each run prints one line of JSON.

    python benchmarks/scale.py match FOLDER --memory 1GB 20GB [--truth]
    python benchmarks/scale.py load FOLDER --memory 4GB [--until match] [--database URL]
    python benchmarks/scale.py dask FOLDER... [--workers 1 2] [--memory 4GB] [--until image]

A FOLDER is one that population.py wrote. On two cores, allow 15 s a million for a match, and a minute for the others.

`dask` needs Linux, `ip`, and the right to make namespaces. It makes a closed network of its own, with a Prefect server
and a scheduler. Each worker has one core, a network namespace, and Dask's memory limit. They share the hub's disk, so
what would pass through an exchange is counted as files.
"""

import argparse
import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from mdm.model.stages import Stage

BIN = Path(sys.executable).parent
HOST = "10.77.0.1"
_INSIDE = "MDM_SCALE_INSIDE"


def sources(folder: Path) -> list[Path]:
    return sorted(set(folder.glob("*.csv")) - {folder / "truth.csv"})


def high_water_gb(pid: int) -> float:
    return round(int(Path(f"/proc/{pid}/status").read_text().split("VmHWM:")[1].split()[0]) * 1024 / 1e9, 2)


def measured(*arguments: object, look: Callable[[], None] = lambda: None) -> dict[str, object]:
    """Of one `mdm` command. The peak is that of its largest process; a stage's is that of the leading one, on Linux."""
    started, free = time.perf_counter(), shutil.disk_usage(tempfile.gettempdir()).free
    least, peaks = free, dict[str, float]()
    with tempfile.TemporaryFile("w+") as messages:
        pid = subprocess.Popen([BIN / "mdm", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=messages).pid
        while not (ended := os.wait4(pid, os.WNOHANG))[0]:
            least = min(least, shutil.disk_usage(tempfile.gettempdir()).free)
            look()
            stage = re.findall(rf"(?m)^({'|'.join(Stage)}) ", os.pread(messages.fileno(), 1 << 24, 0).decode())
            time.sleep(0.1)
            with suppress(OSError, IndexError):  # No stage has begun, or the command has just ended.
                peaks[stage[-1]] = max(peaks.get(stage[-1], 0), high_water_gb(pid))
                Path(f"/proc/{pid}/clear_refs").write_text("5")  # The peak starts anew.
        _, status, usage = ended
        messages.seek(0)
        said = messages.read()
    if status:
        sys.exit(said)
    stages = {stage: float(took) for stage, took in re.findall(r"(?m)^(\w+) .*\(([\d.]+) s\)$", said)}
    return {
        "seconds": round(time.perf_counter() - started, 1),
        "cpu_seconds": round(usage.ru_utime + usage.ru_stime, 1),
        "peak_gb": max([round(usage.ru_maxrss * 1024 / 1e9, 2), *peaks.values()]),
        "disk_gb": round((free - least) / 1e9, 2),
    } | ({"stages": stages, "stage_peaks_gb": peaks} if stages else {})


def digest(file: Path) -> str:
    with file.open("rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()[:12]


def accuracy(clusters: Path, truth: Path) -> dict[str, float]:
    import polars as pl

    found = pl.scan_csv(clusters, infer_schema=False).select(id=pl.col("local_id").hash(), euid=pl.col("euid").hash())
    real = pl.scan_csv(truth, infer_schema=False).select(pl.col("id", "entity").hash())
    placed = found.join(real, on="id").collect()

    def pairs(*columns: str) -> int:
        sizes = placed.group_by(columns).len()["len"].cast(pl.Int64)
        return int((sizes * (sizes - 1) // 2).sum())

    right = pairs("euid", "entity")
    return {"precision": round(right / pairs("euid"), 4), "recall": round(right / pairs("entity"), 4)}


def matches(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[dict[str, object]]:
    for memory in options.memory:
        result = measured("match", *sources(folder), "--out", scratch / "out.csv", "--memory", memory)
        yield {"memory": memory, **result, "clusters": digest(scratch / "out.csv")}
    if options.truth:  # Last, since a child's peak starts from its parent's.
        yield {**accuracy(scratch / "out.csv", folder / "truth.csv")}


def new_hub(folder: Path, hub: Path, *options: str) -> None:
    measured("init", hub, *sources(folder), *options)


def set_operations(hub: Path, **operations: str) -> None:
    config = yaml.safe_load((hub / "mdm.yaml").read_text())
    (hub / "mdm.yaml").write_text(yaml.safe_dump(config | {"operations": operations}, sort_keys=False))


def loads(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[dict[str, object]]:
    for memory in options.memory:
        new_hub(folder, hub := scratch / "hub", *(["--database", options.database] if options.database else []))
        set_operations(hub, memory=memory)
        yield {"memory": memory, **measured("--hub", hub, "load", "--until", options.until or "report")}
        if options.database:
            measured("--hub", hub, "reset", "--yes")
        shutil.rmtree(hub)


def ip(*commands: str, within: int | None = None) -> None:
    enter = ["nsenter", f"--net=/proc/{within}/ns/net"] if within else []
    subprocess.run([*enter, "ip", "-batch", "-"], input="\n".join(commands), text=True, check=True)


@contextmanager
def running(*command: object, env: Mapping[str, str] = os.environ) -> Iterator[subprocess.Popen[bytes]]:
    quiet = subprocess.DEVNULL
    with subprocess.Popen(
        list(map(str, command)), stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, env=env
    ) as process:
        try:
            yield process
        finally:
            for each in [*psutil.Process(process.pid).children(recursive=True), process]:
                with suppress(psutil.NoSuchProcess):
                    each.kill()


@contextmanager
def worker(number: int, limit: str, scratch: Path) -> Iterator[int]:
    """Gives the id of its nanny, which starts once the network is there."""
    core = sorted(os.sched_getaffinity(0))[number % len(os.sched_getaffinity(0))]
    address = f"10.77.0.{number + 2}"
    command = ["taskset", "-c", core, BIN / "dask", "worker", f"tcp://{HOST}:8786", "--host", address, "--nthreads", 1]
    command += ["--memory-limit", limit, "--no-dashboard", "--local-directory", scratch]
    with running("unshare", "--net", "sh", "-c", 'read _ && exec "$@"', "sh", *command) as process:
        while Path(f"/proc/{process.pid}/ns/net").samefile("/proc/self/ns/net"):
            time.sleep(0.01)
        link = f"v{process.pid}"
        ip(f"link add {link} type veth peer name eth0 netns {process.pid}", f"link set {link} master hub up")
        ip(f"address add {address}/24 dev eth0", "link set eth0 up", "link set lo up", within=process.pid)
        assert process.stdin
        process.stdin.write(b"\n")
        process.stdin.flush()
        yield process.pid


@contextmanager
def servers(scratch: Path) -> Iterator[None]:
    ip("link set lo up", "link add hub type bridge", f"address add {HOST}/24 dev hub", "link set hub up")
    os.environ.update(
        PREFECT_HOME=str(scratch / "prefect"), PREFECT_API_URL=f"http://{HOST}:4200/api", DO_NOT_TRACK="1"
    )
    os.environ.update(PREFECT_SERVER_ANALYTICS_ENABLED="false", no_proxy=HOST, NO_PROXY=HOST)
    with (
        running(BIN / "prefect", "server", "start", "--host", HOST, "--no-services", "--no-ui") as server,
        running(BIN / "dask", "scheduler", "--host", HOST, "--no-dashboard"),
    ):
        while True:
            with suppress(OSError), urllib.request.urlopen(f"http://{HOST}:4200/api/health"):
                break
            if server.poll() is not None:
                sys.exit("Prefect's server did not start.")
            time.sleep(0.5)
        yield


def peak_gb(nanny: int) -> float:
    return max(high_water_gb(child.pid) for child in psutil.Process(nanny).children())


def gaps(tasks: list[dict[str, list[dict[str, float]]]], began: float, ended: float) -> list[float]:
    """In order, the stretches in which no worker had a part. The leading process has its steps in these."""
    spans = sorted((span["start"], span["stop"]) for task in tasks for span in task["startstops"])
    found, end = [], began
    for start, stop in [*spans, (ended, ended)]:
        found.append(max(start - end, 0))
        end = max(end, stop)
    return found


def on_workers(options: argparse.Namespace, hub: Path, count: int, scratch: Path) -> dict[str, object]:
    from distributed import Client, get_task_stream

    sizes: dict[Path, int] = {}

    def look() -> None:
        with suppress(OSError):  # Folders come and go.
            files = hub.glob("work/load/*/**/parts-*/**/*.*")
            sizes.update((file, file.stat().st_size) for file in files if not file.parent.name.startswith("."))

    with ExitStack() as stack:
        nannies = [stack.enter_context(worker(number, options.worker_memory, scratch)) for number in range(count)]
        client = stack.enter_context(Client(f"tcp://{HOST}:8786", timeout=120))
        client.wait_for_workers(count, timeout=300)
        # A cluster outlives a load. Otherwise the first run alone would pay for the scheduler's imports.
        client.run_on_scheduler(exec, "import mdm.tasks.workers", {})
        client.run(exec, "import mdm.tasks.workers", {})
        with get_task_stream(client) as stream:
            began = time.time()
            result = measured("--hub", hub, "load", "--until", options.until or "image", look=look)
            ended = time.time()
        idle = gaps(stream.data, began, ended)
        links = psutil.net_io_counters(pernic=True)
        sent = sum(size for file, size in sizes.items() if file.parent.name.startswith("parts-"))
        return result | {
            "parts_seconds": round(ended - began - sum(idle), 1),
            "gaps_seconds": [round(gap, 1) for gap in idle if gap >= 0.3],
            "worker_peaks_gb": list(map(peak_gb, nannies)),
            "network_mb": round(sum(sum(links[f"v{pid}"][:2]) for pid in nannies) / 1e6, 1),
            "files_to_workers_mb": round(sent / 1e6),
            "files_from_workers_mb": round((sum(sizes.values()) - sent) / 1e6),
            "clusters": digest(next(hub.glob("work/load/match/*/membership.parquet"))),
        }


def clusters(options: argparse.Namespace, folder: Path, scratch: Path) -> Iterator[dict[str, object]]:
    new_hub(folder, hub := scratch / "hub")
    set_operations(hub, workers=f"tcp://{HOST}:8786", memory=options.memory[0])
    measured("--hub", hub, "load", "--until", "cleanse")
    for count in options.workers:
        yield {"workers": count, **on_workers(options, hub, count, scratch)}
        for stage in ("match", "image"):
            shutil.rmtree(hub / "work" / "load" / stage, ignore_errors=True)
    shutil.rmtree(hub)


def main() -> None:
    runs = {"match": matches, "load": loads, "dask": clusters}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=runs)
    parser.add_argument("folders", type=Path, nargs="+", metavar="FOLDER")
    parser.add_argument("--memory", nargs="+", default=["4GB"], metavar="SIZE")
    parser.add_argument("--truth", action="store_true", help="also measure the accuracy")
    parser.add_argument("--until", metavar="STAGE")
    parser.add_argument("--database", metavar="URL", help="an empty one, which is emptied again")
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2])
    parser.add_argument("--worker-memory", default="2GB", metavar="SIZE", help="Dask's limit")
    options = parser.parse_args()
    if options.what == "dask" and _INSIDE not in os.environ:
        inside = ["unshare", "--net", *(["--map-root-user"] if os.getuid() else []), sys.executable, *sys.argv]
        os.execvpe(inside[0], inside, os.environ | {_INSIDE: "1"})
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        if options.what == "dask":
            stack.enter_context(servers(Path(name)))
        for folder in options.folders:
            for result in runs[options.what](options, folder.resolve(), Path(name)):
                print(json.dumps({"folder": folder.name, **result}), flush=True)


if __name__ == "__main__":
    main()
