"""The entities here are put together by hand, as a wrong model would have."""

import numpy as np
import pytest

from mdm.model.config import HubConfig
from mdm.resolve.suspects import Merges, inspect
from mdm.services.matching.live import LiveMatcher, starter_model

FIELDS = {"called": "given_name", "kin": "family_name", "day": "birth_date"}
ANN = {"called": "Ann", "kin": "Oakhollow", "day": "1961-03-14"}
OTHER = {"called": "Desmond", "kin": "Oakhollow", "day": "1988-11-02"}


def inspected(*entities, fields=FIELDS, children=None, weight=20.0):
    spec = {"entity_types": {"thing": {"fields": fields, "children": children or {}}}, "systems": {"a": {}}}
    config = HubConfig.model_validate(spec | {"locale": "us"})
    matcher = LiveMatcher(config, "thing", starter_model(config, "thing"))
    records = [matcher.standardize({"system": "a", **row}) for entity in entities for row in entity]
    sizes = np.array(list(map(len, entities)))
    label = np.repeat(np.cumsum(sizes) - sizes, sizes)
    joined = np.flatnonzero(label != np.arange(len(label)))
    merges = Merges(joined, label[joined], np.full(len(joined), weight))
    return inspect(matcher.pool(records, ["a"] * len(records)).scorer, label, merges)


def test_two_people_in_one_entity_are_named_whatever_the_weight_and_the_fields_names():
    (suspect,) = inspected([ANN, ANN], [ANN, ANN, OTHER], [OTHER], weight=60).suspects.to_dicts()
    assert (suspect["records"], suspect["reason"]) == (3, "several given names; several birth dates")
    assert max(suspect["record_a"], suspect["record_b"]) == 4


@pytest.mark.parametrize("change", [{"called": "Anne"}, {"day": "1961-03-15"}, {"kin": "Wrenfield"}, {"called": None}])
def test_slips_gaps_and_marriages_are_not(change):
    found = inspected([ANN, ANN | change], weight=6)
    assert found.suspects.is_empty()
    assert found.false_merges < 0.1


def test_one_records_former_name_is_no_second_name():
    names = {"names": {"fields": {"name": "business_name"}}}
    renamed = {"names": [{"name": "Harbor Lantern"}, {"name": "Quillfeather Mills"}]}
    old, other = {"names": [{"name": "Quillfeather Mills"}]}, {"names": [{"name": "Zellweger Optics"}]}
    found = inspected([renamed], [renamed, old], [old, other], fields={"zip": "postcode"}, children=names, weight=8)
    assert found.suspects.select("record_a", "record_b", "reason").rows() in (
        [(*ends, "several names")] for ends in ((3, 4), (4, 3))
    )


def test_a_giant_and_a_weak_link_are_named():
    assert inspected([ANN] * 15, [OTHER] * 3).suspects["reason"].to_list() == ["far larger than the rest"]
    assert inspected(*[[ANN] * 15] * 10).suspects.is_empty()
    assert inspected([ANN, ANN], weight=1.3).suspects["reason"].to_list() == ["held together by one weak link"]


def test_the_estimate_follows_the_weights_until_the_values_contradict_them():
    assert inspected(*[[ANN, ANN]] * 100, weight=np.log2(9)).false_merges == pytest.approx(10)
    assert 70 < inspected(*[[ANN, OTHER]] * 100).false_merges <= 100
    assert inspected([ANN])[1:] == (0, 0)
