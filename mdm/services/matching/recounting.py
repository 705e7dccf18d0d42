"""An older edition's model, with all that it knows about values counted again. Its weights stay."""

from dataclasses import replace

import polars as pl

from mdm.match.bulk import count_values
from mdm.match.copies import find_copies
from mdm.match.keys import KeyMaker
from mdm.match.model import KeyPlan, MatchModel
from mdm.model.mistakes import Mistake
from mdm.services.matching.bulk import encode_records, systems_of, thread_pool
from mdm.services.matching.edition import edition
from mdm.services.matching.frozen_model import FrozenModel


def recounted(model: FrozenModel, records: pl.DataFrame) -> FrozenModel:
    """Its tables hold digests of standard forms, which today's code may spell otherwise, and it may lack some."""
    body = MatchModel.model_validate_json(model.body)
    counted = body.model_copy(update={"frequencies": {}, "odds": {}})
    with thread_pool() as pool:
        encoded = encode_records(records, model.config, model.entity_type, body, pool)
        systems = systems_of(records["system"], model.config).take(encoded.order)
        copies = find_copies(model.spec.attributes, encoded.values, encoded.content)
        evidence = count_values(model.spec.attributes, encoded.values, copies, systems, counted, pool)
    maker = KeyMaker(evidence)
    counted.odds, counted.keys = body.odds, [key for plan in body.keys if (key := _split_anew(maker, plan))]
    return replace(model, body=counted.model_dump_json(), edition=edition())


def _split_anew(maker: KeyMaker, plan: KeyPlan) -> KeyPlan | None:
    """None if it has a part that is no longer made."""

    def exists(part: str) -> bool:
        try:
            maker.part(part)
        except Mistake:
            return False
        return True

    if not all(map(exists, plan.parts)):
        return None
    plan = plan.model_copy(update={"oversized": [], "split_by": list(filter(exists, plan.split_by))})
    maker.entries(plan, learn=True)
    return plan
