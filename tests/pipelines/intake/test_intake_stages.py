import stat

import polars as pl
import pytest

from mdm.admin.init.new_hub import init_hub
from mdm.model.errors import ConfigError, InputError
from mdm.pipelines.intake.cleanse import cleanse, records_path, rejects_path
from mdm.pipelines.intake.extract import extract
from mdm.pipelines.intake.profile import profile
from mdm.pipelines.matching.file_records import read_files
from mdm.services.hub import Hub

SSN = "412-70-5531"
PEOPLE = f"""\
id,first_name,last_name,dob,ssn,phone,city
1,Ann,Lee,1980-02-03,{SSN},413-555-0141,<b>Ware</b>
2,Ann,Lee,1980-02-31,{SSN},000-000-0000,<b>Ware</b>
3,ragged,{SSN}
4,Bob,Ray,1975-01-01,999-99-9999,12,Hull
4,Rob,Ray,1975-01-01,999-99-9999,413-555-0142,Hull
"""


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "crm.csv").write_text(PEOPLE)
    (tmp_path / "shop.csv").write_text("sku,product name,brand,price\nA1,Cordless drill 18 V,Acme,99.00\n")
    return init_hub(tmp_path / "hub", [tmp_path / "crm.csv", tmp_path / "shop.csv"]).hub


def extracts(hub):
    return {name: extract(hub, name, hub.work / "extract").path for name in hub.config.sources}


def edited(hub, old, new):
    path = hub.folder / "mdm.yaml"
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))
    return Hub.open(hub.folder)


def test_the_default_cleansing_leaves_what_match_reads(hub, tmp_path):
    counts = cleanse(hub, extracts(hub), hub.work).sources["crm"]
    assert (counts.read, counts.good, counts.rejected, counts.collapsed) == (5, 3, 1, 1)
    assert counts.warnings["dob is a placeholder or not a valid birth date"] == 1
    for entity_type, name in (("person", "crm.csv"), ("product", "shop.csv")):
        alone = read_files([tmp_path / name])
        assert pl.read_parquet(records_path(hub.work, entity_type)).drop("former", strict=False).equals(alone.records)
        assert pl.read_parquet(rejects_path(hub.work, entity_type)).equals(alone.rejects)
    assert pl.read_parquet(rejects_path(hub.work, "person"))["position", "original"].rows() == [(4, f"3,ragged,{SSN}")]


def test_reports_mask_identifiers_escape_values_and_are_private(hub):
    profile(hub, found := extracts(hub), hub.work)
    cleanse(hub, found, hub.work)
    for name in ("profile.html", "profile.json", "cleanse.html"):
        assert SSN not in (hub.work / name).read_text()
    assert "&lt;b&gt;Ware" in (hub.work / "profile.html").read_text()
    assert not [path for path in hub.folder.rglob("*") if stat.S_IMODE(path.stat().st_mode) & 0o077]


def test_a_missing_column_stops_the_extract_and_a_respelt_one_does_not(hub, tmp_path):
    (tmp_path / "crm.csv").write_text(PEOPLE.replace("last_name", "LAST NAME"))
    assert cleanse(hub, extracts(hub), hub.work).sources["crm"].good == 3
    (tmp_path / "crm.csv").write_text(PEOPLE.replace("last_name", "last_nm"))
    with pytest.raises(InputError, match=r"crm\.csv .* has no column 'last_name'.*Did you mean 'last_nm'"):
        extracts(hub)


def test_a_lost_header_is_told_without_quoting_the_first_row(hub, tmp_path):
    (tmp_path / "crm.csv").write_text("Ann,Lee\nBob,Ray\n")
    with pytest.raises(InputError, match="has none of the columns") as caught:
        extracts(hub)
    assert "Ann" not in str(caught.value)


def test_a_header_alone_passes_through_every_stage_with_a_note(hub, tmp_path):
    (tmp_path / "crm.csv").write_text(PEOPLE.splitlines()[0])
    assert "has a header but no rows" in extract(hub, "crm", hub.work).notes[0]
    assert profile(hub, extracts(hub), hub.work).sources["crm"].rows == 0
    assert cleanse(hub, extracts(hub), hub.work).sources["crm"].read == 0


def test_too_many_rejects_fail_the_stage(hub):
    hub = edited(hub, "# max_reject_rate: 0.05", "max_reject_rate: 0.05")
    with pytest.raises(InputError, match="1 of its 5 rows rejected"):
        cleanse(hub, extracts(hub), hub.work)


def test_a_database_password_is_kept_out_of_the_configuration(hub, monkeypatch):
    assert hub.database_url == f"sqlite:///{hub.folder}/index.db"
    url = "postgresql://mdm:p%40ss'#${word@db.example/mdm"
    assert hub.with_database(url).database_url == url
    assert "p%40ss" not in (hub.folder / "mdm.yaml").read_text()
    monkeypatch.setenv("MDM_DATABASE_PASSWORD", "newer")
    assert Hub.open(hub.folder).database_url == "postgresql://mdm:newer@db.example/mdm"


def test_any_column_or_file_name_survives_the_configuration(tmp_path):
    header = ["id", "no", "${HOME}", "a: b #c", "system", "名前 😀", "'q' [x]", "null", "007"]
    (path := tmp_path / "my list: 2024.csv").write_text(f"{','.join(header)}\n{','.join('123456789')}\n")
    hub = init_hub(tmp_path / "hub", [path]).hub
    assert [value.columns[0] for value in hub.config.sources[path.stem].fields.values()] == header[1:]
    assert cleanse(hub, extracts(hub), hub.work).sources[path.stem].good == 1


def test_every_commented_setting_can_be_switched_on(hub, monkeypatch):
    monkeypatch.setenv("MDM_DATABASE_PASSWORD", "x")
    for start in (
        "database:",
        "locale:",
        "- {field",
        "max_reject",
        "match_thr",
        "duplicate_thr",
        "systems: [",
        "fields: {",
        "local_id",
    ):
        hub = edited(hub, f"# {start}", start)
    assert hub.config.entity_types["person"].cleansing.rules[-1].required


@pytest.mark.parametrize("template", ["person", "organization", "product"])
def test_a_hub_can_start_from_a_template_alone(tmp_path, template):
    assert "name" in " ".join(init_hub(tmp_path, [], entity=template).hub.config.entity_types[template].fields)


def test_init_overwrites_no_hub_and_leaves_nothing_when_it_fails(hub, tmp_path):
    with pytest.raises(ConfigError, match="already a hub"):
        init_hub(hub.folder, [tmp_path / "crm.csv"])
    with pytest.raises(InputError, match="no such file"):
        init_hub(tmp_path / "other", [tmp_path / "nowhere.csv"])
    assert not (tmp_path / "other").exists()
