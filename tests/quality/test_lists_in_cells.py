import json

import polars as pl
import pytest
from cleansed_rows import cleanse_rows

from mdm.admin.init.new_hub import init_hub
from mdm.connectors.sources import open_source
from mdm.model.config_file import parse_config
from mdm.model.errors import InputError
from mdm.quality.cleanser import SourceRows
from mdm.quality.mapping import SourceMapping

CONFIG = """
entity_types:
  person:
    fields: {family: family_name, middle: middle_name, phone: phone}
    children: {names: {fields: {given: given_name}}}
systems: {ehr: }
sources:
  ehr:
    system: ehr
    entity_type: person
    path: ehr.txt
    id: id
    fields: {family: "name[use=official].family", middle: name.0.given.1, phone: "telecom[system=phone].value"}
    children: {names: {each: name, fields: {given: "given[0]"}}}
"""
PATIENTS = [
    {
        "id": 1,
        "name": [{"use": "maiden", "family": "Ray", "given": ["Ann", "Marie"]}, {"use": "official", "family": "Lee"}],
        "telecom": [{"system": "email", "value": "ann@example.org"}, {"system": "phone", "value": "413-555-0141"}],
    },
    {"id": 2, "name": {"use": "official", "family": "Ng", "given": ["Bo", "Wei"]}, "telecom": []},
    {"id": 3, "name": [{"family": "Oh", "given": ["Cy"]}]},
]


def records(config, source):
    batch = open_source(config, source).collect()
    return cleanse_rows(config, "person", {source: SourceRows(batch.rows, batch.unreadable_frame)}).records


@pytest.mark.parametrize("chosen", [slice(3), slice(1, 2)], ids=["lists", "a lone item"])
def test_a_path_leads_into_a_list_alike_in_bulk_and_live(tmp_path, chosen):
    (tmp_path / "ehr.txt").write_text(json.dumps(PATIENTS[chosen]))
    config = parse_config(CONFIG, tmp_path / "mdm.yaml", {})
    expected = [
        {"family": "Lee", "middle": "Marie", "phone": "413-555-0141", "names": [{"given": "Ann"}]},
        {"family": "Ng", "middle": "Wei", "phone": None, "names": [{"given": "Bo"}]},
        {"family": None, "middle": None, "phone": None, "names": [{"given": "Cy"}]},
    ][chosen]
    assert records(config, "ehr")[list(expected[0])].to_dicts() == expected
    live = map(SourceMapping(config, "ehr").record, PATIENTS[chosen])
    assert [{name: record[name] for name in expected[0]} for record in live] == expected


def test_a_list_is_masked_whatever_field_a_path_into_it_feeds(tmp_path):
    mapping = SourceMapping(parse_config(CONFIG, tmp_path / "mdm.yaml", {}), "ehr")
    assert mapping.is_masked(mapping.feeds(["telecom"])["telecom"])
    assert not mapping.is_masked(["phone"])


def test_a_lost_column_is_not_taken_for_a_path(tmp_path):
    (tmp_path / "ehr.txt").write_text("id,name,telecom\n1,Ann,413-555-0141\n")
    config = parse_config(CONFIG.replace("name.0.given.1", "name.1"), tmp_path / "mdm.yaml", {})
    with pytest.raises(InputError, match=r"no column 'name\.1'"):
        open_source(config, "ehr")


def test_several_values_in_a_cell_are_several_phones_and_e_mail_addresses(tmp_path):
    contacts = {
        "First Name": ["Ann", "Bob"],
        "Last Name": ["Lee", "Ray"],
        "E-mail 1 - Label": ["* Home ::: Work", "Home"],
        "E-mail 1 - Value": ["ann@example.org ::: lee@example.com", "bob@example.org"],
        "Phone 1 - Value": ["+1 413-555-0141 ::: (413) 555-0142", None],
        "Mobile": ["413-555-0143", "413-555-0144; 413-555-0145"],
    }
    pl.DataFrame(contacts).write_csv(tmp_path / "contacts.csv")
    config = init_hub(tmp_path / "hub", [str(tmp_path / "contacts.csv")]).hub.config
    fields = config.entity_types["person"].all_fields
    assert (fields["phones.value"].type, fields["emails.value"].type) == ("phone", "email")
    ann, bob = records(config, "contacts").to_dicts()
    assert [row["value"] for row in ann["emails"]] == ["ann@example.org", "lee@example.com"]
    assert [row["value"][-2:] for row in (*ann["phones"], *bob["phones"])] == ["41", "42", "43", "44", "45"]
