"""The labelled sets of benchmarks/matching.py: their files, their options, and what is known of their truth."""

import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import polars as pl

HERE = Path(__file__).resolve().parent
CROWD = 20_000


@dataclass(frozen=True)
class LabelledSet:
    name: str
    files: list[Path]
    options: tuple[str, ...] = ()
    truth: pl.DataFrame | None = None
    """`id` and `entity`, and `case` where the records are cases. Other records' entities are unknown."""
    pairs: pl.DataFrame | None = None
    """`id_a`, `id_b` and `decision`."""
    never_both_differ: tuple[str, ...] = ()
    """With no truth: columns of the first file in all of which no merged pair should differ."""
    register: bool = False
    """The truth is a register's numbers, so only false merges count."""


Maker = Callable[[Path, Path], Iterator[LabelledSet]]
"""Takes the data folder and a scratch folder."""


def read(path: Path) -> pl.DataFrame:
    return pl.read_csv(path, infer_schema=False)


def with_truth(folder: Path, *options: str, name: str | None = None) -> LabelledSet:
    files = [path for path in sorted(folder.glob("*.csv")) if path.name != "truth.csv"]
    return LabelledSet(name or folder.name, files, options, read(folder / "truth.csv"))


def write_population(data: Path, folder: Path, records: int, seed: int = 1) -> Path:
    command = [HERE / "population.py", data / "reference", folder, "--records", records, "--seed", seed]
    subprocess.run([sys.executable, *map(str, command)], check=True)
    return folder


def _plain(name: str, options: tuple[str, ...], data: Path, _: Path) -> Iterator[LabelledSet]:
    yield with_truth(data / name, *options)


def _with_pairs(data: Path, name: str, *options: str) -> LabelledSet:
    return LabelledSet(name, [data / name / "records.csv"], options, pairs=read(data / name / "pairs.csv"))


def _registry_pairs(data: Path, _: Path) -> Iterator[LabelledSet]:
    yield _with_pairs(data, "registry_pairs")


def _name_pairs(data: Path, _: Path) -> Iterator[LabelledSet]:
    for entity in ("person", "organization"):
        yield _with_pairs(data, f"name_pairs/{entity}", "--entity", entity)


def _onc_patients(data: Path, _: Path) -> Iterator[LabelledSet]:
    files = [data / "onc_patients" / "records.csv"]
    yield LabelledSet("onc_patients", files, ("--id", "EnterpriseID"), never_both_differ=("FIRST", "DOB"))


def _banks(data: Path, _: Path) -> Iterator[LabelledSet]:
    folder = data / "banks"
    for name in ("us_charters", "us_charters_with_numbers"):
        files = [folder / f"{name}.csv"]
        yield LabelledSet(f"banks/{name}", files, register=True)
    leis = read(folder / "euro_supervised.csv").select("id", entity="lei").drop_nulls()
    files = [folder / "euro_supervised.csv", folder / "ship_to.csv"]
    yield LabelledSet("banks/euro_supervised", files[:1], truth=leis, register=True)
    yield LabelledSet("banks/euro_supervised and ship_to", files, truth=leis, register=True)
    yield LabelledSet("banks/euro_supervised.xlsx", [folder / "euro_supervised.xlsx"], register=True)


def _look_alikes(data: Path, scratch: Path) -> Iterator[LabelledSet]:
    folder = data / "look_alikes"
    people = with_truth(write_population(data, scratch / "crowd", CROWD)).files
    for kind, crowd in (("people", people), ("organizations", with_truth(data / "sec_filers").files)):
        alone = with_truth(folder / kind, name=f"look_alikes/{kind}")
        yield alone
        pl.concat(map(read, (*alone.files, *crowd)), how="diagonal").write_csv(crowded := scratch / f"{kind}.csv")
        yield LabelledSet(f"{alone.name} in a crowd", [crowded], truth=alone.truth)
    yield LabelledSet("look_alikes/rounded", [folder / "rounded_by_a_spreadsheet.csv"], register=True)


def _small_population(data: Path, scratch: Path) -> Iterator[LabelledSet]:
    yield with_truth(write_population(data, scratch / "population50k", 50_000))


SETS: dict[str, Maker] = {
    **{
        name: partial(_plain, name, ())
        for name in ("febrl3", "febrl4", "historical50k", "chicago_sites", "sec_filers", "cora", "hard_cases")
    },
    **{name: partial(_plain, name, ("--unique",)) for name in ("dblp_acm", "abt_buy", "amazon_google")},
    "registry_pairs": _registry_pairs,
    "name_pairs": _name_pairs,
    "onc_patients": _onc_patients,
    "banks": _banks,
    "look_alikes": _look_alikes,
    "population50k": _small_population,
}
