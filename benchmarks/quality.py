"""Profile plus cleanse, beside Great Expectations alone on the same rules: `python benchmarks/quality.py FILE...`.

The files are those of `population.py`. Each side is one process, from the CSV files to a good file, a bad file and
Data Docs, and both must find the same rejects. Great Expectations is not asked for a profile.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

RULES = [
    {"field": "first_name", "required": True, "on_failure": "reject"},
    {"field": "last_name", "required": True, "on_failure": "reject"},
    {"field": "last_name", "length": {"min": 2, "max": 40}, "on_failure": "reject"},
    {"field": "sex", "one_of": ["F", "M"], "on_failure": "blank"},
    {"field": "dob", "none_of": ["1900-01-01", "01/01/1900"], "on_failure": "blank"},
    {"field": "ssn", "pattern": "[0-9]{3}-?[0-9]{2}-?[0-9]{4}", "on_failure": "blank"},
    {"field": "ssn", "none_of": ["999-99-9999", "000-00-0000", "123-45-6789"], "on_failure": "blank"},
    {"field": "address", "length": {"min": 5, "max": 80}, "on_failure": "warn"},
    {"field": "state", "pattern": "[A-Z]{2}", "on_failure": "warn"},
    {"field": "zip", "pattern": "[0-9]{5}(?:-[0-9]{4})?", "on_failure": "blank"},
    {"field": "phone", "pattern": "[(]?[2-9][0-9]{2}[). -]*[0-9]{3}[. -]?[0-9]{4}", "on_failure": "blank"},
    {"field": "email", "pattern": "[^@ ]+@[^@ ]+[.][A-Za-z]+", "on_failure": "blank"},
]


def expectations_alone(folder: Path, files: list[Path]) -> None:
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    import pandas as pd

    def expectation(rule: dict):
        kinds, common = gx.expectations, {"column": rule["field"], "meta": {"on_failure": rule["on_failure"]}}
        if "pattern" in rule:
            return kinds.ExpectColumnValuesToMatchRegex(regex=f"^(?:{rule['pattern']})$", **common)
        if length := rule.get("length"):
            return kinds.ExpectColumnValueLengthsToBeBetween(min_value=length["min"], max_value=length["max"], **common)
        if "one_of" in rule:
            return kinds.ExpectColumnValuesToBeInSet(value_set=rule["one_of"], **common)
        if "none_of" in rule:
            return kinds.ExpectColumnValuesToNotBeInSet(value_set=rule["none_of"], **common)
        return kinds.ExpectColumnValuesToNotBeNull(**common)

    context = gx.get_context(mode="file", project_root_dir=folder)
    context.variables.progress_bars = {"globally": False}
    suite = context.suites.add(gx.ExpectationSuite("person", [expectation(rule) for rule in RULES]))
    source = context.data_sources.add_pandas("files")
    for file in files:
        rows = pd.read_csv(file, dtype=str, keep_default_na=False, na_values=[""])
        batches = source.add_dataframe_asset(file.stem).add_batch_definition_whole_dataframe("all")
        validation = context.validation_definitions.add(
            gx.ValidationDefinition(name=file.stem, data=batches, suite=suite)
        )
        rejected = set()
        for result in validation.run(batch_parameters={"dataframe": rows}, result_format="COMPLETE").results:
            rule, failing = result.expectation_config, result.result["unexpected_index_list"]
            if rule.meta["on_failure"] == "reject":
                rejected.update(failing)
            elif rule.meta["on_failure"] == "blank":
                rows.loc[failing, rule.kwargs["column"]] = None
        bad = rows.index.isin(rejected)
        rows[~bad].to_parquet(folder / f"{file.stem}-good.parquet")
        rows[bad].to_parquet(folder / f"{file.stem}-bad.parquet")
    context.build_data_docs()


def make_hub(folder: Path, files: list[Path]) -> None:
    subprocess.run([Path(sys.executable).with_name("mdm"), "init", folder, *files], check=True, capture_output=True)
    config = yaml.safe_load((folder / "mdm.yaml").read_text())
    config["entity_types"]["person"]["cleansing"] = {"rules": RULES}
    (folder / "mdm.yaml").write_text(yaml.safe_dump(config, sort_keys=False))


def measure(label: str, *command: str | Path) -> float:
    started = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{label} failed")
    wall, cpu = time.perf_counter() - started, usage.ru_utime + usage.ru_stime
    print(f"{label:<26} {wall:6.2f} s wall {cpu:6.2f} s CPU {usage.ru_maxrss / 1024:6.0f} MB", flush=True)
    return wall


def compare(files: list[Path]) -> None:
    mdm = Path(sys.executable).with_name("mdm")
    with tempfile.TemporaryDirectory() as name:
        hub, alone = Path(name, "hub"), Path(name, "alone")
        alone.mkdir()
        make_hub(hub, files)
        theirs = measure("Great Expectations alone", sys.executable, __file__, "--alone", alone, *files)
        ours = measure("mdm cleanse --profile", mdm, "--hub", hub, "cleanse", "--profile")

        import polars as pl

        rejects = set(pl.read_parquet(hub / "work/trial/person/rejects.parquet")["local_id"])
        if rejects != set(pl.read_parquet(alone / "*-bad.parquet")["id"]):
            sys.exit("The two sides rejected different rows.")
        print(f"Both rejected the same {len(rejects):,} rows. Ratio of wall times: {theirs / ours:.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--alone", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    expectations_alone(options.alone, options.files) if options.alone else compare(options.files)
