import pytest

from mdm.admin.erasure.holds import place_hold, release_hold
from mdm.admin.reset import reset_index
from mdm.model.errors import MdmError
from mdm.services.access.guard import operator
from mdm.services.status import index_status


def test_a_legal_hold_stops_a_reset_until_it_is_released(site):
    hold = place_hold(site.hub, operator(), site.euid(), "Case 12")
    with pytest.raises(MdmError, match=f"legal hold {hold.id}"):
        reset_index(site.hub)
    assert index_status(site.hub)["person"].records
    release_hold(site.hub, operator(), hold.id)
    reset_index(site.hub)
    assert not index_status(site.hub)["person"].records
