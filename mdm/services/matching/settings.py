"""Checks the names that a `matching` section uses, by building its matcher over no records."""

from mdm.match.evidence import gather_evidence
from mdm.match.keys import KeyMaker
from mdm.match.model import MatchModel
from mdm.match.scoring import Scorer
from mdm.match.systems import RecordSystems
from mdm.match.values import encode_standard
from mdm.model.entity_type import EntityType
from mdm.model.mistakes import Mistake
from mdm.standardize import Conventions


def check_matching(entity: EntityType, *place: str) -> None:
    """Raises a `Mistake` whose place continues from `place`, that of the section."""
    model = MatchModel(settings=entity.matching, conventions=Conventions())
    values = encode_standard([], entity.attributes)
    within: tuple[str | int, ...] = place
    try:
        evidence = gather_evidence(entity.attributes, values, RecordSystems.unknown(0), model)
        Scorer(evidence, model)
        for number, key in enumerate(entity.matching.keys):
            within = (*place, "keys", number)
            for part in (*key.parts, *(key.split_by or ())):
                KeyMaker(evidence).part(part)
    except Mistake as mistake:
        raise Mistake((*within, *mistake.place), mistake.problem) from None
