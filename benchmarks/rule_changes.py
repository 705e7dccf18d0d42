"""Times `mdm plan`, `mdm apply` and `mdm rollback` beside `mdm match`, and prints a line of JSON for each edit.

    python benchmarks/rule_changes.py FILE... [--database URL] [--hub DIR] [--edit NAME]... [--memory SIZE] [--check]
        [--plan-only]

The files are those of population.py, and the database must be empty. A `--hub` that is loaded already is used as it is.
Each edit is rolled back before the next, and `same` says whether that gave back the cross-reference and golden records.
"""

import argparse
import json
import tempfile
from pathlib import Path

import polars as pl
import yaml
from load import run

from mdm.interfaces.export.tables import export_frames
from mdm.pipelines.rule_changes.plan import PlanFolder
from mdm.services.hub import Hub

EDITS = {
    "retrain": {},
    "threshold": {"matching": {"match_threshold": 0.8}},
    "strict": {"matching": {"match_threshold": 0.999}},
    "survivorship": {"survivorship": {"fields": {"phone": {"systems": ["billing"]}}}},
    "keys": {"matching": {"automatic_keys": True, "keys": [["person_name.family:soundex", "phone:last4"]]}},
    "name_placeholder": {},
    "all_placeholder": {},
    "evidence": {"fields": {"town": "string"}},
    "field": {"fields": {"town": {"type": "string", "match": False}}},
    "system": {},
}
COUNTS = {
    "merges",
    "splits",
    "reviews_opened",
    "golden_changed",
    "origins_changed",
    "keys_added",
    "keys_dropped",
    "filled",
}


def state(hub: Path) -> list[int]:
    return [pl.concat(export_frames(Hub.open(hub), what)).hash_rows().sum() for what in ("xref", "golden")]


def edited(config: dict, name: str) -> dict:
    person, (source, *_) = config["entity_types"]["person"], config["sources"].values()
    person |= {section: (person.get(section) or {}) | settings for section, settings in EDITS[name].items()}
    if name.endswith("_placeholder"):
        config["standardization"] = {"placeholders": {name.partition("_")[0]: ["Tiffany"]}}
    elif name in ("field", "evidence"):
        source["fields"]["town"] = "city"
    elif name == "system":
        config["systems"]["copy"], config["sources"]["copy"] = {}, source | {"system": "copy"}
    return config


def measure(hub: Path, name: str, match_seconds: float, before: list[int]) -> dict[str, object]:
    settings = hub / "mdm.yaml"
    config = yaml.safe_load(original := settings.read_text())
    config |= {"operations": {"memory": options.memory}} if options.memory else {}
    settings.write_text(yaml.safe_dump(edited(config, name), sort_keys=False))
    try:
        seconds, memory, _ = run("--hub", hub, "plan", *["--retrain"] * (name == "retrain"))
        plan = PlanFolder(Hub.open(hub)).find()
        result = {
            "edit": name,
            "plan_seconds": seconds,
            "to_match": round(seconds / match_seconds, 2),
            "peak_gb": memory,
        }
        result |= plan.entity_types["person"].model_dump(include=COUNTS)
        if plan.is_empty or options.plan_only:
            return result
        for command in ("apply", "rollback"):
            result[f"{command}_seconds"], result[f"{command}_peak_gb"], _ = run("--hub", hub, command)
            if options.check:
                run("--hub", hub, "check")
        return result | {"same": state(hub) == before}
    finally:
        settings.write_text(original)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--database")
    parser.add_argument("--hub", type=Path, help="a folder for the hub, which then stays")
    parser.add_argument("--edit", action="append", choices=EDITS, help="default: all")
    parser.add_argument("--check", action="store_true", help="run `mdm check` after each apply and rollback")
    parser.add_argument("--memory", metavar="SIZE", help="operations.memory, for each edit")
    parser.add_argument("--plan-only", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.hub or Path(scratch, "hub")).resolve()
        if not folder.exists():
            run("init", folder, *options.files, *(["--database", options.database] if options.database else []))
            run("--hub", folder, "load")
        match, peak, _ = run("match", *options.files, "--out", Path(scratch, "clusters.csv"))
        print(json.dumps({"match_seconds": match, "peak_gb": peak}), flush=True)
        start = state(folder)
        for edit in options.edit or EDITS:
            print(json.dumps(measure(folder, edit, match, start)), flush=True)
