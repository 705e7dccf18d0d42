"""The values that a mass of new records makes generic. They stop being evidence before any of those is matched."""

from datetime import UTC, datetime

import polars as pl

from mdm.pipelines.sync.stored import Stored
from mdm.services.live.commit import commit, prepare
from mdm.services.live.generic import SAMPLE, crowded_keys, drop_generic
from mdm.services.live.linking import link
from mdm.services.live.rules import Rules
from mdm.services.live.state import Version
from mdm.services.live.workspace import Workspace
from mdm.services.matching.keys import NO_KEYS, keys_by_name
from mdm.store.counters import read_counters


def without_generic(stored: Stored, rules: Rules, new: pl.DataFrame) -> Rules:
    """The rules to match them by. `new` is a records frame."""
    model, backend = rules.model, stored.database.backend
    tallies = keys_by_name(new, model.config, model.entity_type, rules.matcher.model, rules.tallies, {})
    held = pl.concat([NO_KEYS, *tallies.values()])
    with backend.using_indexes(stored.connection):
        space = Workspace(stored.connection, backend, rules, read_counters(stored.connection))
        crowded = crowded_keys(space, dict(held["key"].value_counts().iter_rows()))
        sample = held.filter(pl.col("key").is_in(crowded)).group_by("key").head(SAMPLE)
        rows, now = new[sample["record"]].select("system", "local_id", data=model.payload()), datetime.now(UTC)
        arriving: dict[int, list[Version]] = {key: [] for key in crowded}
        for key, (system, local_id, data) in zip(sample["key"], rows.iter_rows(), strict=True):
            arriving[key].append(Version(system, local_id, "active", None, now, None, 0, data))
        link(space, drop_generic(space, arriving))
        commit(space, prepare(space))
    return space.rules
