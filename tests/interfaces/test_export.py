import csv
import json

import networkx as nx
import polars as pl
import pytest
from exports import export_table
from polars.testing import assert_frame_equal

from mdm.connectors.output import write_table
from mdm.model.errors import MdmError
from mdm.services.hub import Hub
from mdm.services.status import index_status

KINDS = ["xref", "golden", "records", "matches", "duplicates", "suspects", "rejects"]


def test_the_index_gives_what_its_image_gave_and_status_counts_it(loaded_hub, signed_off):
    tables = {what: export_table(loaded_hub, what, origins=True) for what in KINDS}
    for what, table in tables.items():
        assert_frame_equal(table, export_table(loaded_hub, what, origins=True, from_image=True))
    sample = signed_off[1]
    assert set(tables["xref"]["local_id"]) == set(sample.truth)
    assert index_status(loaded_hub)["person"].model_dump() == {
        "records": len(sample.truth),
        "entities": tables["golden"].height,
        "rejected": sample.rejects,
        "potential_duplicates": tables["duplicates"].height,
        "queued": 0,
    }


def test_each_golden_value_names_a_record_of_its_entity(hub_folder):
    hub = Hub.open(hub_folder)
    xref = export_table(hub, "xref", from_image=True)
    golden = export_table(hub, "golden", origins=True, from_image=True)
    members = {(euid, f"{system}/{local_id}") for system, local_id, euid in xref.rows()}
    assert set(golden.select("euid", "person_name_from").rows()) <= members


def test_records_come_with_their_entities_their_links_and_their_review_groups(hub_folder):
    xref, records, matches, doubts = (
        export_table(Hub.open(hub_folder), what, from_image=True)
        for what in ("xref", "records", "matches", "duplicates")
    )
    assert_frame_equal(records.select(xref.columns), xref, check_row_order=False)
    source = pl.read_csv(hub_folder / "sample" / "clinic.csv", infer_schema=False, truncate_ragged_lines=True)
    assert set(records.filter(system="clinic").select("local_id", "city").rows()) <= set(
        source["patient_id", "city"].rows()
    )
    linked = nx.Graph(matches["local_id_a", "local_id_b"].rows())
    entities = {frozenset(ids) for ids in xref.group_by("euid").agg("local_id")["local_id"] if len(ids) > 1}
    assert set(map(frozenset, nx.connected_components(linked))) == entities
    assert matches["weight"].is_sorted()
    groups = records.drop_nulls("review_group").group_by("review_group").agg("euid")["euid"]
    doubted = nx.Graph(doubts["euid_a", "euid_b"].rows())
    assert set(map(frozenset, groups)) == set(map(frozenset, nx.connected_components(doubted))) != set()


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
def test_every_export_can_be_written_in_every_format(hub_folder, tmp_path, ending):
    read = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}[ending]
    for what in ("xref", "golden", "records", "rejects"):
        table = export_table(Hub.open(hub_folder), what, origins=True, from_image=True)
        write_table(table, tmp_path / f"out.{ending}")
        options = {} if ending == "parquet" else {"infer_schema_length": None}
        assert read(tmp_path / f"out.{ending}", **options).shape == table.shape


def test_a_csv_cell_never_runs_as_a_formula(tmp_path):
    write_table(pl.DataFrame({"=a": ["=1+1", " @SUM(A1)", "-A1", "+1 (614) 222-4466", "-3.5"]}), tmp_path / "out.csv")
    with (tmp_path / "out.csv").open() as file:
        cells = [cell for (cell,) in csv.reader(file)]
    assert cells == ["'=a", "'=1+1", "' @SUM(A1)", "'-A1", "+1 (614) 222-4466", "-3.5"]


def test_an_empty_index_gives_only_its_rejects(hub_folder, signed_off, mdm):
    assert export_table(Hub.open(hub_folder), "rejects").height == signed_off[1].rejects
    assert json.loads(mdm("status", "--json", hub=hub_folder).stdout)["person"]["records"] == 0
    with pytest.raises(MdmError, match="index is empty"):
        export_table(Hub.open(hub_folder), "xref")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--out", "x.xlsx"], ".csv, .parquet or .jsonl"),
        (["--out", "absent/x.csv"], "does not exist"),
        (["--out", "x.csv", "--entity", "persons"], "Did you mean 'person'"),
    ],
)
def test_a_wrong_option_is_explained(hub_folder, mdm, options, message):
    assert message in mdm("export", "xref", *options, hub=hub_folder, cwd=hub_folder, ok=False).stderr
