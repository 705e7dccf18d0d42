import csv
from dataclasses import dataclass
from itertools import count

import polars as pl
import pytest
import yaml

from mdm.pipelines.matching.file_records import read_files
from mdm.pipelines.matching.files import Destinations, match_files


@dataclass
class Matched:
    clusters: pl.DataFrame
    review: pl.DataFrame
    links: pl.DataFrame
    summary: object

    @property
    def groups(self):
        """Each entity's local ids, joined by spaces."""
        return {" ".join(sorted(ids)) for ids in self.clusters.group_by("euid").agg("local_id")["local_id"]}

    def together(self, *ids):
        return self.clusters.filter(pl.col("local_id").is_in(ids))["euid"].n_unique() == 1

    def reason(self, a, b):
        """Why the entities of two records are up for review, or None."""
        euids = {self.clusters.filter(local_id=record)["euid"].item() for record in (a, b)}
        return next((row["reason"] for row in self.review.to_dicts() if {row["euid_a"], row["euid_b"]} == euids), None)


@pytest.fixture
def match(tmp_path):
    """Matches sources given as files, or as text with | between columns. `entity` is a type as in mdm.yaml."""
    runs = count()

    def run(*files, entity=None, systems=None, mappings=None, labels=None, workers=None, unique=False, **texts):
        folder = tmp_path / str(next(runs))
        folder.mkdir()
        paths = list(files)
        for name, text in texts.items():
            paths.append(folder / f"{name}.csv")
            with paths[-1].open("w", newline="", encoding="utf-8") as file:
                csv.writer(file).writerows(map(str.strip, line.split("|")) for line in text.strip().splitlines())
        config = None
        if entity:
            sources = {
                path.stem: {
                    "system": path.stem,
                    "entity_type": "thing",
                    "path": str(path),
                    "id": "id",
                    **(mappings or {}),
                }
                for path in paths
            }
            whole = {
                "entity_types": {"thing": entity},
                "systems": {path.stem: (systems or {}).get(path.stem, {}) for path in paths},
                "sources": sources,
            }
            config = folder / "mdm.yaml"
            config.write_text(yaml.safe_dump(whole, sort_keys=False))
        to = Destinations(*(folder / f"{name}.parquet" for name in ("out", "review", "links")))
        summary = match_files(lambda: read_files(paths, unique=unique, config_file=config, workers=workers), to, labels)
        return Matched(*map(pl.read_parquet, (to.clusters, to.review, to.explanations)), summary)

    return run
