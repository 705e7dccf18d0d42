"""The keys by which live matching finds a record's candidates."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from mdm.match.evidence import gather_evidence
from mdm.match.keys import KeyMaker
from mdm.match.model import MatchModel
from mdm.match.systems import RecordSystems
from mdm.match.tallies import StoredKey, stored_entries, stored_keys
from mdm.match.values import Values, encode_frame
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.services.matching.bulk import thread_pool
from mdm.standardize import Standardizer

NO_KEYS = pl.DataFrame(schema={"record": pl.UInt32, "key": pl.Int64})


def record_keys(
    records: pl.DataFrame,
    config: HubConfig,
    entity_type: str,
    model_json: str,
    standardizer: Standardizer | None = None,
) -> pl.DataFrame:
    """Distinct (record, key) rows, where a record is its row in `records`. Any slice gives its own records' keys."""
    model = MatchModel.model_validate_json(model_json)
    keys = stored_keys(model, config.entity_types[entity_type].attributes)
    return pl.concat([NO_KEYS, *keys_by_name(records, config, entity_type, model, keys, {}, standardizer).values()])


def keys_by_name(
    records: pl.DataFrame,
    config: HubConfig,
    entity_type: str,
    model: MatchModel,
    keys: Sequence[StoredKey],
    read: dict[str, Values],
    standardizer: Standardizer | None = None,
) -> dict[str, pl.DataFrame]:
    """The same rows, for each of these keys. `read` keeps the values, for another model that reads them alike."""
    parts = [part for plan in keys for part in (*plan.parts, *plan.split_by)]
    attributes = [
        attribute
        for attribute in config.entity_types[entity_type].attributes
        if any(part.startswith(attribute.name) for part in parts)
    ]
    settings = {
        attribute.name: chosen for attribute in attributes if (chosen := model.settings.attributes.get(attribute.name))
    }
    model = model.model_copy(update={"settings": model.settings.model_copy(update={"attributes": settings})})
    standardizer = standardizer or Standardizer(config, model.conventions)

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
        for plan, entries in zip(keys, pool.map(partial(stored_entries, maker), keys), strict=True):
            frame = pl.DataFrame({"record": entries.record.astype(np.uint32), "key": entries.digest.view(np.int64)})
            several = (entries.record[1:] == entries.record[:-1]).any()
            frame = frame.unique(maintain_order=True) if several else frame
            frames[plan.name] = pl.concat([frames.get(plan.name, NO_KEYS), frame])
    return frames
