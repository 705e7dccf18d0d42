import csv
import json
import zipfile

import polars as pl
import pytest
from exports import export_table

from mdm.api import MasterIndex
from mdm.connectors.output import write_table
from mdm.connectors.readers import open_table
from mdm.interfaces.resubmit import resubmit, resubmit_file
from mdm.model.errors import InputError
from mdm.model.stages import Stage
from mdm.pipelines.intake.bad_file import write_bad_workbook
from mdm.pipelines.intake.cleanse import records_path
from mdm.pipelines.intake.rejects import find_reject, list_rejects, source_columns
from mdm.pipelines.load.intake_stages import cleanse_sources, extract_source
from mdm.pipelines.load.plan import plan_load
from mdm.services.hub import Hub
from mdm.services.status import index_status

CONFIG = """
entity_types:
  person:
    fields: {name: person_name, zip: postcode, born: birth_date}
    cleansing:
      rules: [{field: name, length: {min: 2, max: 3}, on_failure: reject}]
systems: {crm: }
sources:
  crm: {system: crm, entity_type: person, path: crm.csv, id: id}
"""
PEOPLE = """\
id,name,zip,born,source
001,Ann,01056,1980-02-03,web
002,=1+1,01082,1970-03-04,web
003,Cy,01002,1960-01-01,web,extra
004,ragged
005,X,01003,1950-01-01,web
"""


def cleansed(hub):
    plan = plan_load(hub, Stage.CLEANSE)
    folder = cleanse_sources(plan, {"crm": extract_source(plan, "crm")}).folder
    return pl.read_parquet(records_path(folder, "person"))["local_id", "name", "zip", "born"].rows()


@pytest.fixture
def hub(tmp_path):
    (tmp_path / "mdm.yaml").write_text(CONFIG)
    (tmp_path / "crm.csv").write_text(PEOPLE)
    cleansed(hub := Hub.open(tmp_path))
    return hub


def test_a_csv_file_corrected_in_a_spreadsheet_joins_the_next_load(hub, tmp_path, mdm):
    write_table(export_table(hub, "rejects"), path := tmp_path / "bad.csv")
    with path.open(newline="") as file:
        formula, long, short, untouched = rows = list(csv.DictReader(file))
    assert (formula["name"], formula["source"], formula["source (column)"]) == ("'=1+1", "crm", "web")
    formula.update(id="2", name="Bob", zip="1082", born="3/4/1970")
    long["original"] = long["original"].removesuffix(",extra")
    short.update(id="A4", name="Di")
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.DictWriter(file, list(untouched), delimiter=";")
        writer.writeheader()
        writer.writerows(row | {"check_number": "7", "check_date": "2/13/2001"} for row in reversed(rows))
    (tmp_path / "crm.csv").rename(tmp_path / "away.csv")
    told = mdm("resubmit", path, hub=hub.folder).stdout
    assert told == "3 accepted, 1 still rejected\n  line 2: name is not 2 to 3 characters long\n"
    assert export_table(hub, "rejects")["local_id"].to_list() == ["005"]
    assert "3 of the file's rows" in resubmit_file(hub, path, "ann").notes[0]

    (tmp_path / "away.csv").rename(tmp_path / "crm.csv")
    assert cleansed(hub)[1:] == [
        ("002", "Bob", "01082", "1970-03-04"),
        ("003", "Cy", "01002", "1960-01-01"),
        ("A4", "Di", None, None),
    ]
    (tmp_path / "crm.csv").write_text(PEOPLE.replace("=1+1", "Rob"))
    assert cleansed(hub)[1][1] == "Rob"


def test_a_workbook_holds_only_text_and_comes_back_as_typed(hub, tmp_path):
    table, path = export_table(hub, "rejects"), tmp_path / "bad.xlsx"
    write_bad_workbook(table, path)
    with zipfile.ZipFile(path) as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")
    assert open_table(path).collect().rows["id", "name"].row(0) == ("002", "=1+1")
    assert resubmit_file(hub, path, "ann").outcomes == {}
    write_bad_workbook(
        table.with_columns(pl.col("name").replace("X", "Xi"), pl.col("zip").replace("01003", "1003")), path
    )
    done = resubmit_file(hub, path, "ann")
    assert (done.outcomes, [line for line, _ in done.refusals]) == ({"accepted": 1}, [2, 3, 4])
    assert cleansed(hub)[-1] == ("005", "Xi", "1003", "1950-01-01")
    with pytest.raises(InputError, match="no column 'reject'"):
        resubmit_file(hub, tmp_path / "crm.csv", "ann")


def test_on_a_loaded_hub_corrected_rows_enter_the_index_and_their_rejects_go(loaded_hub, tmp_path):
    hub, before = loaded_hub, index_status(loaded_hub)["person"]
    table = export_table(hub, "rejects").filter(pl.col("reasons").list.contains("the local id is missing")).head(1)
    (column,) = hub.config.sources[table["source"][0]].id.columns
    write_table(table.with_columns(pl.lit("NEW1").alias(column)), path := tmp_path / "bad.csv")
    assert sum(resubmit_file(hub, path, "ann").outcomes.values()) == 1
    assert resubmit_file(hub, path, "ann").outcomes == {}
    after = index_status(hub)["person"]
    assert (after.records, after.rejected) == (before.records + 1, before.rejected - 1)

    ragged = next(reject for reject in list_rejects(hub) if reject.row is None)
    (column,) = hub.config.sources[ragged.source].id.columns
    row = dict.fromkeys(source_columns(hub, ragged.source), "Lee")
    with MasterIndex(hub.folder) as index:
        (refused,) = resubmit(hub, [(ragged, row | {column: None})], actor="ann", index=index)
        assert (refused.outcome, find_reject(hub, ragged.reject_id)) == ("refused", ragged)
        index.hold()
        (queued,) = resubmit(hub, [(ragged, row | {column: "NEW2"})], actor="ann", index=index)
        assert (queued.outcome, find_reject(hub, ragged.reject_id)) == ("queued", None)
        index.replay()
        assert "Lee" in json.dumps(index.live.record("person", ragged.system, "NEW2").values)
