"""A sync that brings one made-up value on many people."""

import pytest
from strangers import strangers


@pytest.mark.parametrize("bulk_from", [50_000, 100])
def test_strangers_with_one_card_stay_apart_on_both_databases(site, monkeypatch, bulk_from):
    monkeypatch.setattr("mdm.services.live.bulk_adding.LEAST_RECORDS", bulk_from)
    for number, person in enumerate(strangers(150, seed=99)):
        site.clinic.add(
            f"N{number}", first_name=person.given, last_name=person.family, ssn="512449087", date_of_birth="1971-04-09"
        )
        if number in (2, 149):
            site.clinic.save()
            site.sync("clinic")
    xref = site.xref()
    assert len({xref[f"N{number}"] for number in range(150)}) == 150
    assert {value.attribute for value in site.index.rules("person").model.later_generic} == {"ssn", "birth_date"}
    site.check()
