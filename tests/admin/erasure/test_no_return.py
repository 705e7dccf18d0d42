import pytest

from mdm.model.errors import MdmError


def test_nothing_that_a_steward_can_take_back_revives_an_erased_entity(site):
    index, first = site.index, site.euid()
    parted = index.split(first, [("lab", "L9000001")])
    merged = index.merge(first, parted.euid)
    index.erase(first)
    for number in range(1, merged.transaction_id + 2):
        with pytest.raises(MdmError):
            index.do("undo", transaction_id=number)
    for euid in (first, parted.euid):
        with pytest.raises(MdmError):
            index.unmerge(euid)
    assert index.transaction(number).kind == "erase"
    assert site.faults() == {}
