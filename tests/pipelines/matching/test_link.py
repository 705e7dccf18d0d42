import csv

import polars as pl
import pytest
from exports import export_table

from mdm.model.errors import MdmError
from mdm.model.stages import Stage
from mdm.pipelines.load.image_stages import load_image
from mdm.pipelines.load.plan import plan_load
from mdm.pipelines.matching.link_file import link_file
from mdm.services.hub import Hub


@pytest.fixture
def link(tmp_path):
    def run(hub, rows, notes=None, **options):
        file, out = tmp_path / "list.csv", tmp_path / "linked.parquet"
        with file.open("w", newline="", encoding="utf-8") as stream:
            csv.writer(stream).writerows(rows)
        link_file(hub, file, out, ([] if notes is None else notes).extend, **options)
        return pl.read_parquet(out)

    return run


@pytest.fixture
def patients(hub_folder):
    """Some of the clinic's rows, with their EUIDs."""
    rows = pl.read_csv(hub_folder / "sample" / "clinic.csv", infer_schema=False, truncate_ragged_lines=True)
    xref = export_table(Hub.open(hub_folder), "xref", from_image=True)
    return rows.join(xref, left_on="patient_id", right_on="local_id", maintain_order="left").head(60)


@pytest.fixture
def hub(hub_folder):
    plan = plan_load(hub := Hub.open(hub_folder), Stage.LOAD)
    load_image(plan, plan.image, lambda _: None)
    return hub


def test_a_file_in_a_layout_of_its_own_gets_euids_and_golden_values(loaded_hub, patients, link):
    rows = patients.select(
        Name=pl.concat_str("first_name", "last_name", "suffix", separator=" ", ignore_nulls=True),
        Born=pl.col("date_of_birth").str.to_date().dt.strftime("%d/%m/%Y"),
        Tel="phone",
        Postcode="zip",
        Gift=pl.lit("007"),
    )
    stranger, before = ["Zoltan Quillfeather", "30/01/1950", None, "99501", "1"], export_table(loaded_hub, "xref")
    found = link(loaded_hub, [rows.columns, stranger, ["too", "few"], *rows.rows()], golden=["ssn"])
    assert found["mdm_verdict"].to_list()[:2] == ["no_match", "unreadable"]
    assert "too,few" in found["mdm_explanation"][1]
    assert found[2:].select(rows.columns).equals(rows)
    assert (found[2:]["mdm_euid"] == patients["euid"]).all()  # No row is given another's EUID.
    assert found[2:]["mdm_euid"].null_count() <= 3
    golden = dict(export_table(loaded_hub, "golden")["euid", "ssn"].rows())
    assert found["mdm_golden_ssn"].to_list() == [golden.get(euid) for euid in found["mdm_euid"]]
    assert export_table(loaded_hub, "xref").equals(before)


def test_a_source_s_layout_is_known_and_a_column_can_be_named(hub, patients, link):
    rows = patients.drop("system", "euid").head(5)
    found = link(hub, [rows.columns, *rows.rows()], notes := [])
    assert found["mdm_euid"].to_list() == patients["euid"].to_list()[:5]
    assert any("the columns of clinic" in note for note in notes)
    rows = patients.select("first_name", "last_name", x=pl.lit("n") + pl.col("ssn").fill_null("")).head(5)
    link(hub, [rows.columns, *rows.rows()], notes := [], columns={"ssn": "X"})
    assert any("x as ssn" in note for note in notes)


def test_a_mistake_is_explained(hub_folder, link, request):
    rows = [["quantity", "size"], ["1", "2"]]
    with pytest.raises(MdmError, match="index is empty"):
        link(Hub.open(hub_folder), rows)
    hub = request.getfixturevalue("hub")
    for options, message in [
        ({}, "No column is known"),
        ({"columns": {"snn": "size"}}, "no field 'snn'"),
        ({"columns": {"ssn": "weight"}}, "no column 'weight'"),
        ({"golden": ["snn"]}, "no field 'snn'"),
        ({"entity_type": "people"}, "--entity"),
    ]:
        with pytest.raises(MdmError, match=message):
            link(hub, rows, **options)


def test_a_file_may_put_the_family_name_first(hub, patients, link):
    rows = patients.select(Name=pl.concat_str("last_name", "first_name", separator=" "), Born="date_of_birth")
    turned = link(hub, [rows.columns, *rows.rows()])
    rows = rows.with_columns(Name=patients["first_name"] + " " + patients["last_name"])
    assert turned["mdm_probability"].equals(link(hub, [rows.columns, *rows.rows()])["mdm_probability"])
    assert turned["mdm_euid"].count() > 30
