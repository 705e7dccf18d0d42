"""The state that a plan, a rollback or a back-out leads to, as far as it differs from the index."""

from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

import numpy as np
import polars as pl

from mdm.model.memory import Budget
from mdm.pipelines.intake.appending import appending
from mdm.pipelines.intake.cleanse import sliced
from mdm.resolve.components import components
from mdm.services.live.regrouping import Group
from mdm.services.matching.sliced import GrowingTables, SlicedTable

KEY_CHANGES = pl.Schema({"key": pl.Int64(), "record_id": pl.Int64(), "added": pl.Boolean()})
"""A key that is not added is dropped."""


@dataclass
class Target:
    """A frame that is None stands for no change."""

    places: pl.DataFrame | None = None
    """`record_id`, `group`, `cluster` and `home`, the entity whose EUID the cluster gets, or null for a new one.
    A group is all the records of some entities, before and after."""
    links: pl.DataFrame | None = None
    """`record_id`, `partner_id`, `weight`, `probability`, `rule` and `model_id`: the matches among those records."""
    reviews: pl.DataFrame | None = None
    """`record_a`, `record_b` and the score of every review that is open afterwards."""
    golden: pl.DataFrame | None = None
    """`entity_id` of the others whose golden record changes."""
    keys: SlicedTable | None = None
    """As in `KEY_CHANGES`. There may be many for each record."""
    values: pl.DataFrame | None = None
    """`record_id` and `data`, the values of its new fields."""
    digests: pl.DataFrame | None = None
    """`source`, `id`, and a row's digest `before` and `after` it covers those fields."""

    @property
    def size(self) -> int:
        """About as many records as are written."""
        rows = (self.places, self.golden, self.values)
        return sum(each.height for each in rows if each is not None) + (
            0 if self.keys is None else len(self.keys) // 10
        )

    def groups(self) -> list[Group]:
        if self.places is None or self.links is None:
            return []
        groups: dict[int, Group] = defaultdict(Group)
        for number, record_id, cluster, home in self.places["group", "record_id", "cluster", "home"].iter_rows():
            groups[number].homes[record_id] = home
            if cluster is not None:
                groups[number].clusters[record_id] = cluster
        links = self.links.join(self.places["record_id", "group"], on="record_id", maintain_order="left")
        for row in links.iter_rows(named=True):
            groups[row.pop("group")].links.append(row)
        return list(groups.values())

    def write(self, folder: Path) -> None:
        folder.mkdir(mode=0o700)
        for name, frame in vars(self).items():
            if isinstance(frame, SlicedTable):
                with appending(folder / f"{name}.parquet", frame.schema) as append:
                    for some in frame:
                        append(some)
            elif frame is not None:
                frame.write_parquet(folder / f"{name}.parquet", compression="lz4", statistics=False)

    @classmethod
    def read(cls, folder: Path, budget: Budget) -> Self:
        files = {part.name: folder / f"{part.name}.parquet" for part in fields(cls)}
        files, keys = {name: file for name, file in files.items() if file.exists()}, GrowingTables(budget, folder)
        for some in sliced(files.pop("keys"), budget) if "keys" in files else ():
            keys.add("keys", some)
        frames = {name: pl.read_parquet(file, glob=False) for name, file in files.items()}
        return cls(**frames, keys=keys.tables.get("keys"))


def with_groups(places: pl.DataFrame, other: str) -> pl.DataFrame:
    """Numbers the sets of records that `cluster` and the column `other` connect."""
    if places.is_empty():
        return places.with_columns(group=pl.lit(None, pl.Int64))
    a, b = (np.unique(places[name].to_numpy(), return_inverse=True)[1] for name in (other, "cluster"))
    root, _ = components(2 * places.height, a, b + places.height)
    return places.with_columns(group=pl.Series(root.take(a), dtype=pl.Int64)).sort("group", "record_id")
