"""An older edition's model, with all that it knows about values counted again. Its weights stay."""

from dataclasses import replace

from mdm.match.blocks import Blocks
from mdm.match.census import count_values
from mdm.match.corpus import Corpus
from mdm.match.keys import KeyMaker
from mdm.match.model import KeyPlan, MatchModel
from mdm.model.memory import Room
from mdm.model.mistakes import Mistake
from mdm.services.matching.bulk import encode_records, thread_pool
from mdm.services.matching.edition import edition
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.sliced import SlicedTable


def recounted(model: FrozenModel, records: SlicedTable, room: Room) -> FrozenModel:
    """Its tables hold digests of standard forms, which today's code may spell otherwise, and it may lack some."""
    body = MatchModel.model_validate_json(model.body)
    counted = body.model_copy(update={"frequencies": {}, "odds": {}})
    with thread_pool() as pool:
        encoded = encode_records(records, model.config, model.entity_type, body, pool, room)
        count_values(encoded.records, counted, pool)
        corpus = Corpus(encoded.records, counted)
        maker = next(corpus.slices(pool, keys_only=True)).keys
        counted.keys = [key for plan in body.keys if (key := _unsplit(maker, plan))]
        Blocks.of(corpus, pool, learn=True)
    counted.odds, counted.frequencies = body.odds, dict(sorted(counted.frequencies.items()))
    return replace(model, body=counted.model_dump_json(), edition=edition())


def _unsplit(maker: KeyMaker, plan: KeyPlan) -> KeyPlan | None:
    """None if it has a part that is no longer made."""

    def exists(part: str) -> bool:
        try:
            maker.part(part)
        except Mistake:
            return False
        return True

    if not all(map(exists, plan.parts)):
        return None
    return plan.model_copy(update={"oversized": [], "split_by": list(filter(exists, plan.split_by))})
