"""The keys by which live matching finds a record's candidates."""

import numpy as np
import polars as pl

from mdm.match.evidence import gather_evidence
from mdm.match.keys import KeyMaker
from mdm.match.model import MatchModel
from mdm.match.systems import RecordSystems
from mdm.match.values import Values, encode_frame
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.services.matching.bulk import thread_pool
from mdm.standardize import Standardizer

NO_KEYS = pl.DataFrame(schema={"record": pl.UInt32, "key": pl.Int64})


def record_keys(records: pl.DataFrame, config: HubConfig, entity_type: str, model_json: str) -> pl.DataFrame:
    """Distinct (record, key) rows, where a record is its row in `records`. Any slice gives its own records' keys."""
    return pl.concat([NO_KEYS, *keys_by_name(records, config, entity_type, model_json, {}).values()])


def keys_by_name(
    records: pl.DataFrame, config: HubConfig, entity_type: str, model_json: str, read: dict[str, Values]
) -> dict[str, pl.DataFrame]:
    """The same rows, for each key of the model. `read` keeps the values, for another model that reads them alike."""
    model = MatchModel.model_validate_json(model_json)
    parts = [part for plan in model.keys for part in (*plan.parts, *plan.split_by)]
    attributes = [
        own for own in config.entity_types[entity_type].attributes if any(part.startswith(own.name) for part in parts)
    ]
    settings = {own.name: chosen for own in attributes if (chosen := model.settings.attributes.get(own.name))}
    model.settings = model.settings.model_copy(update={"attributes": settings})
    standardizer = Standardizer(config, model.conventions)

    def encoded(attribute: Attribute) -> tuple[str, Values]:
        if attribute.signature not in read:
            read[attribute.signature] = encode_frame(
                standardizer.attribute(records, attribute), attribute, len(records)
            )
        return attribute.name, read[attribute.signature]

    with thread_pool() as pool:
        values = dict(pool.map(encoded, attributes))
        maker = KeyMaker(
            gather_evidence(attributes, values, RecordSystems.unknown(len(records)), model, pool, keys_only=True)
        )
        frames: dict[str, pl.DataFrame] = {}
        for plan, entries in zip(model.keys, pool.map(maker.entries, model.keys), strict=True):
            frame = pl.DataFrame({"record": entries.record.astype(np.uint32), "key": entries.digest.view(np.int64)})
            several = (entries.record[1:] == entries.record[:-1]).any()
            frame = frame.unique(maintain_order=True) if several else frame
            frames[plan.name] = pl.concat([frames.get(plan.name, NO_KEYS), frame])
    return frames
