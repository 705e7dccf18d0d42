import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from mdm.match.evidence import gather_evidence
from mdm.match.labels import Labels
from mdm.match.links import find_links
from mdm.match.model import MatchModel
from mdm.match.scoring import Scorer
from mdm.match.systems import RecordSystems
from mdm.match.values import encode_standard
from mdm.model.entity_type import EntityType
from mdm.resolve.resolver import resolve
from mdm.standardize import Conventions

ENTITY = EntityType(fields={"email": "email", "phone": "phone", "ssn": {"type": "identifier", "issuer": "ssn"}})
CHOICES = {
    "email": [[], [{"value": "one@example.org"}], [{"value": "quite.other@example.net"}]],
    "phone": [[], [{"number": "6175550101"}], [{"number": "2129876543"}]],
    "ssn": [[], *([{"value": value, "valid": True}] for value in ("111223333", "456987012", "802645579"))],
}
COUNT = 9
records = st.lists(
    st.fixed_dictionaries(
        {name: st.sampled_from(choice) for name, choice in CHOICES.items()} | {"set": st.integers(0, 2)}
    ),
    min_size=COUNT,
    max_size=COUNT,
)
pairs = st.lists(
    st.tuples(st.integers(0, COUNT - 1), st.integers(0, COUNT - 1)).filter(lambda p: p[0] != p[1]), max_size=3
)


def resolved(rows, judged, same):
    model = MatchModel(settings=ENTITY.matching, conventions=Conventions(), prior=-3)
    values = encode_standard(rows, ENTITY.attributes)
    systems = RecordSystems.of([str(row["set"]) for row in rows], {str(row["set"]): row["set"] for row in rows})
    scorer = Scorer(gather_evidence(ENTITY.attributes, values, systems, model), model)
    judgements = Labels(*np.array(judged, np.intp).reshape(-1, 2).T, np.full(len(judged), same))
    return resolve(scorer, find_links(scorer, *np.triu_indices(COUNT, 1)), judgements)


@given(records, pairs)
def test_no_entity_breaks_a_constraint(rows, different):
    resolution = resolved(rows, different, same=False)
    label = resolution.label
    assert all(label[a] != label[b] for a, b in different)
    for entity in set(label):
        members = [row for row, its in zip(rows, label, strict=True) if its == entity]
        assert len({value["value"] for row in members for value in row["ssn"]}) <= 1
        assert all(sum(row["set"] == number for row in members) <= 1 for number in (1, 2))
    assert len(resolution.merges.left) == COUNT - len(set(label))
    assert (label[resolution.merges.left] == label[resolution.merges.right]).all()
    assert (label[resolution.duplicates.left] != label[resolution.duplicates.right]).all()


@given(records, pairs)
def test_a_judgement_of_same_overrides_everything(rows, same):
    label = resolved(rows, same, same=True).label
    assert all(label[a] == label[b] for a, b in same)
