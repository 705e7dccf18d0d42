"""Whether an index's model should be trained again."""

from collections.abc import Mapping

from pydantic_core import from_json

from mdm.model.formats import MODEL
from mdm.store.database import Connection
from mdm.store.editions import active_bodies

# Frequencies, keys and the odds of a chance match all follow from the number of records.
_GROWTH, _LEAST_GAIN = 2, 200


def retraining_reasons(connection: Connection, records: Mapping[str, int]) -> dict[str, str]:
    """For the entity types whose model wants it. `records` counts the active ones of each."""
    reasons = {}
    for entity_type, body in active_bodies(connection, list(records)).items():
        model, now = MODEL.upgraded(from_json(body)), records[entity_type]
        then = model["records"]
        if model.get("outdated"):
            reasons[entity_type] = "An earlier release trained the model, and may have merged strangers."
        elif now >= max(_GROWTH * then, then + _LEAST_GAIN):
            reasons[entity_type] = f"The index of {now:,} records has outgrown a model that learnt from {then:,}."
    return reasons
