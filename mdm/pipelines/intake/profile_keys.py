"""The blocks that the keys in `mdm.yaml` would make, found a slice at a time with the matcher's own keys."""

from collections.abc import Iterator, Sequence

import numpy as np
import polars as pl

from mdm.match.evidence import gather_evidence
from mdm.match.keys import KeyMaker
from mdm.match.model import KeyPlan, MatchModel
from mdm.match.systems import RecordSystems
from mdm.match.values import encode_frame
from mdm.model.config import HubConfig
from mdm.model.matching import Matching
from mdm.quality.findings import ProfileFinding
from mdm.standardize import Conventions, Standardizer

_SLICE = 500_000


def key_findings(
    config: HubConfig, entity_type: str, sources: Sequence[pl.LazyFrame], conventions: Conventions
) -> Iterator[ProfileFinding]:
    entity = config.entity_types[entity_type]
    plans = [
        KeyPlan(parts=key.parts, max_block=key.limit(entity.matching.max_block), empty=key.empty)
        for key in entity.matching.keys
    ]
    paths = {f"{part.partition(':')[0]}." for plan in plans for part in plan.parts}
    attributes = [
        attribute for attribute in entity.attributes if any(path.startswith(f"{attribute.name}.") for path in paths)
    ]
    compared = {
        attribute.name: entity.matching.attributes[attribute.name]
        for attribute in attributes
        if attribute.name in entity.matching.attributes
    }
    standardizer, digests = Standardizer(config, conventions), [[np.zeros(0, np.uint64)] for _ in plans]
    for source in sources:
        for start in range(0, source.select(pl.len()).collect().item(), _SLICE):
            records = source.slice(start, _SLICE).collect()
            values = {
                attribute.name: encode_frame(standardizer.attribute(records, attribute), attribute, len(records))
                for attribute in attributes
            }
            model = MatchModel(settings=Matching(attributes=compared), conventions=conventions)
            maker = KeyMaker(
                gather_evidence(attributes, values, RecordSystems.unknown(len(records)), model, keys_only=True)
            )
            for plan, found in zip(plans, digests, strict=True):
                entries = maker.entries(plan)
                found.append(pl.DataFrame({"record": entries.record, "key": entries.digest}).unique()["key"].to_numpy())
    for plan, found in zip(plans, digests, strict=True):
        sizes = np.unique(np.concatenate(found), return_counts=True)[1]
        if len(large := sizes[sizes > plan.max_block]):
            pairs = (large * (large - 1) // 2).sum()
            text = (
                f"{len(large):,} of its {len(sizes):,} blocks are over the limit of {plan.max_block:,} records, and "
                f"the largest has {large.max():,}. They hold {pairs:,} pairs until they are split. Add a part to it."
            )
            yield ProfileFinding(kind="key", subject=plan.name, text=text)
