"""Notices the values that writes make generic, by the rule that a load uses. They stop being evidence at once."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

import numpy as np
import polars as pl

from mdm.match.arrays import Bools
from mdm.match.ownership import GENERIC_FROM, find_generic, least_bearers
from mdm.match.tallies import Tally, is_tally
from mdm.match.values import Part
from mdm.model.attributes import Attribute
from mdm.services.live.admission import Step
from mdm.services.live.candidates import keys_of
from mdm.services.live.commands import BaseCommand
from mdm.services.live.state import Entity, Record, Version
from mdm.services.live.workspace import Workspace
from mdm.services.matching.frozen_model import GenericValue
from mdm.services.matching.keys import NO_KEYS, keys_by_name
from mdm.store.key_counts import holder_counts, holder_counts_in

SAMPLE = 200
"""So many of a value's holders show whether they are one entity."""
_EVERY_HOLDER = 1 << 30


def heed_generic(space: Workspace, steps: Sequence[Step]) -> list[Step]:
    """Call it before the steps are matched. Gives further ones, for the entities that such a value may have joined."""
    changing = [step for step in steps if step.record and step.after and step.after is not step.before]
    space.rules.find_keys([each for step in changing for each in (step.before, step.after) if each and each.active])
    arriving = defaultdict(list)
    for step in changing:
        for key in filter(is_tally, keys_of(step.after) - keys_of(step.before)):
            assert step.after is not None
            arriving[key].append(step.after)
    crowded = crowded_keys(space, {key: len(versions) for key, versions in arriving.items()})
    return drop_generic(space, {key: arriving[key] for key in crowded}, steps)


def heed_generic_in(space: Workspace, new: pl.DataFrame) -> list[Step]:
    """The same for a records frame, before any of it is matched."""
    rules, model = space.rules, space.rules.model
    tallies = keys_by_name(new, model.config, model.entity_type, rules.matcher.model, rules.tallies, {})
    held = pl.concat([NO_KEYS, *tallies.values()])
    crowded = crowded_keys(space, dict(held["key"].value_counts().iter_rows()))
    sample = held.filter(pl.col("key").is_in(crowded)).group_by("key").head(SAMPLE)
    rows, now = new[sample["record"]].select("system", "local_id", data=model.payload()), datetime.now(UTC)
    arriving: dict[int, list[Version]] = {key: [] for key in crowded}
    for key, (system, local_id, data) in zip(sample["key"], rows.iter_rows(), strict=True):
        arriving[key].append(Version(system, local_id, "active", None, now, None, 0, data))
    return drop_generic(space, arriving)


def crowded_keys(space: Workspace, arriving: Mapping[int, int]) -> list[int]:
    """The tally keys that, with so many more holders, have enough to be generic."""
    rules = space.rules
    if not (counts := Counter({key: count for key, count in arriving.items() if key not in rules.generic_keys})):
        return []
    counts.update(holder_counts(space.connection, list(counts), rules.model.keyed_as))
    fewest = min(GENERIC_FROM.values())
    several = [key for key, count in counts.items() if count >= fewest]
    return [key for tally in rules.tallies for key in _crowded(space, tally, several, counts)]


def _crowded(space: Workspace, tally: Tally, keys: Sequence[int], counts: Mapping[int, int]) -> list[int]:
    kind, span, known = tally.attribute.kind, tally.span, space.rules.least_bearers
    keys = [key for key in keys if key in span and counts[key] >= known.get(tally.number, GENERIC_FROM[kind])]
    # A date must stand out from all the others. More dates only raise that bar, so a few mostly settle it.
    for others in (span[: len(span) // 32], span) if kind == "birth_date" else ():
        if keys:
            bearers = holder_counts_in(space.connection, others, space.rules.model.keyed_as)
            bearers |= {key: count for key, count in counts.items() if key in span}
            least = least_bearers(kind, np.array(list(bearers.values())))
            keys = [key for key in keys if counts[key] >= least]
            known[tally.number] = least
    return keys


def drop_generic(space: Workspace, crowded: Mapping[int, Sequence[Version]], steps: Sequence[Step] = ()) -> list[Step]:
    """`crowded` has each key's arriving holders. The workspace's rules pass over the values that prove generic."""
    if not crowded:
        return []
    rules, tallies = space.rules, {tally.attribute.name: tally for tally in space.rules.tallies}

    def is_crowded(attribute: Attribute, part: Part) -> Bools:
        return np.isin(tallies[attribute.name].keys(part.words.digest), np.array(list(crowded), np.uint64))

    sample = [record.version for record in _holders(space, list(crowded), SAMPLE)]
    sample += [version for versions in crowded.values() for version in versions[:SAMPLE]]
    found = find_generic(rules.matcher.attributes, rules.values_of(list(dict.fromkeys(sample))), is_crowded)
    if not found:
        return []
    moment = space.counters.last_transaction + 1
    values = [GenericValue(name, digest, moment) for name, digests in found.items() for digest in digests.tolist()]
    space.rules, space.found_generic = rules.with_generic(values), True
    return _matched_again(space, _holders(space, list(space.rules.generic_keys - rules.generic_keys)), steps)


def _holders(space: Workspace, keys: Sequence[int], most: int = _EVERY_HOLDER) -> list[Record]:
    held = space.key_holders(keys, most)
    return space.numbered(sorted({record_id for _, record_id in held}))


def _matched_again(space: Workspace, holders: Sequence[Record], earlier: Sequence[Step]) -> list[Step]:
    """A step for each of their entities, to follow the earlier ones."""
    latest = {record: (record.version, record.confirmed_at) for record in holders}
    for step in earlier:
        if step.record and (version := step.after or (step.confirmed_at and step.before)):
            latest[step.record] = version, step.confirmed_at
    command = BaseCommand(entity_type=space.rules.entity_type, actor="mdm", reason="A value has become generic")
    steps: dict[Entity, Step] = {}
    for record in holders:
        version, confirmed_at = latest[record]
        if record.entity and record.entity not in steps and version.active:
            change = space.begin(command, "rematch")
            steps[record.entity] = Step("updated", record, version, version, confirmed_at, change, whole_entity=True)
    return list(steps.values())
