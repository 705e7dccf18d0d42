"""Sources from `mdm init` through to records."""

import csv
import gzip
import json
from xml.sax.saxutils import escape

import polars as pl
import pytest
import xlsxwriter
from cleansed_rows import cleanse_rows
from exports import export_table
from source_servers import PASSWORD

from mdm.admin.init.new_hub import init_hub
from mdm.connectors.object_structure import ObjectField, ObjectStructure
from mdm.interfaces.export.flat import export_flat
from mdm.model.errors import ConfigError, InputError
from mdm.pipelines.fingerprints import source_fingerprint
from mdm.pipelines.intake.cleanse import slices
from mdm.pipelines.intake.discovery import SourceOptions
from mdm.pipelines.intake.extract import extract, list_files
from mdm.pipelines.matching.file_records import read_files
from mdm.sample.sources import write_sample
from mdm.services.hub import Hub

ANN = {"id": "1", "name": {"first": "Ann", "last": "Lee"}, "dob": "1980-07-04"}
PHONES = [{"type": "home", "number": "617-555-0110"}, {"type": "work", "number": "617-555-0111"}]


def records_of(hub, **choice):
    rows = {name: next(slices(hub, extract(hub, name, hub.work, **choice).path)) for name in hub.config.sources}
    return cleanse_rows(hub.config, next(iter(hub.config.entity_types)), rows).records.drop("former", strict=False)


def evidence(config):
    (entity,) = config.entity_types.values()
    return {name: field.type for name, field in entity.all_fields.items() if field.match and "former." not in name}


def test_every_format_gives_the_records_of_the_same_csv_file(tmp_path):
    with write_sample(tmp_path / "sample", 150, seed=3).files[0].open(encoding="utf-8-sig") as file:
        header, *rows = csv.reader(file)
    grid = [
        [name.replace(" ", "_") for name in header],
        *([" ".join(c.split()) for c in r] for r in rows if len(r) == len(header)),
    ]
    frame = pl.DataFrame(grid[1:], grid[0], orient="row")
    widths = [max(map(len, column)) + 2 for column in zip(*grid, strict=True)]
    people = ("".join(f"<{name}>{escape(text)}</{name}>" for name, text in row.items()) for row in frame.to_dicts())
    texts = {
        "csv": frame.write_csv(),
        "json": frame.write_json(),
        "jsonl": frame.write_ndjson(),
        "xml": "<all>" + "".join(f"<person>{person}</person>" for person in people) + "</all>",
        "html": "<table>" + "".join("<tr>" + "".join(f"<td>{escape(cell)}" for cell in row) for row in grid),
        "txt": "\n".join("".join(map(str.ljust, row, widths)) for row in grid),
    }
    for extension, text in texts.items():
        (tmp_path / f"a.{extension}").write_text(text, "utf-8")
    (tmp_path / "a.xml.gz").write_bytes(gzip.compress(texts["xml"].encode()))
    with xlsxwriter.Workbook(tmp_path / "a.xlsx", {"strings_to_formulas": False}) as book:
        frame.write_excel(book)
    expected = read_files([tmp_path / "a.csv"]).records
    assert expected.height > 30
    for path in tmp_path.glob("a.*"):
        assert read_files([path]).records.equals(expected), path
        assert records_of(init_hub(tmp_path / f"hub-{path.name}", [path]).hub).equals(expected), path


def test_an_option_can_be_for_one_file_of_several(tmp_path):
    names = {"windows-1250": "Paweł Woźniak", "windows-1252": "Niccolò Bruno"}
    files = [tmp_path / f"{encoding}.csv" for encoding in names]
    for file, name in zip(files, names.values(), strict=True):
        file.write_text(f"id;full_name;city\n1;{name};Kraków\n2;{name};Kraków\n", file.stem)
    with pytest.raises(InputError, match=r"--option windows-1250\.csv:encoding=NAME"):
        init_hub(tmp_path / "hub", files)
    with pytest.raises(ConfigError, match=r"other\.csv is not one of the files"):
        init_hub(tmp_path / "hub", files, source_options=SourceOptions({"other.csv:encoding": "windows-1250"}))
    init_hub(tmp_path / "hub", files, source_options=SourceOptions({"windows-1250.csv:encoding": "windows-1250"}))
    options = [source.options for source in Hub.open(tmp_path / "hub").config.sources.values()]
    assert options == [{"encoding": "windows-1250"}, {}]


def test_lists_become_child_lists_and_only_the_records_own_are_evidence(tmp_path):
    others = [{"name": "Bob Lee", "phone": "617-555-0199"}]
    ann = ANN | {
        "phones": PHONES,
        "emails": ["ann@example.org"],
        "emergency_contacts": others,
        "orders": [{"city": "Ely"}],
    }
    (tmp_path / "crm.json").write_text(json.dumps([ann, ANN | {"id": "2"}]))
    hub = init_hub(tmp_path / "hub", [tmp_path / "crm.json"]).hub
    assert evidence(hub.config) == {
        "name_first": "given_name", "name_last": "family_name", "dob": "birth_date",
        "phones.number": "phone", "emails.value": "email",
    }  # fmt: skip
    for records in (records_of(hub), read_files([tmp_path / "crm.json"]).records):
        assert records["phones"].to_list() == [PHONES, []]
        assert records["emergency_contacts"].to_list() == [others, []]


def test_a_small_new_file_is_read_in_the_shape_of_the_load(tmp_path):
    def write(name, number, phones, born="<dob>1980-07-04</dob>"):
        listed = "".join(f"<phone type='{phone['type']}'>{phone['number']}</phone>" for phone in phones)
        person = f"<person id='{number}'><first>Ann</first><last>Lee</last>{born}<phones>{listed}</phones></person>"
        (tmp_path / name).write_text(f"<people>{person}</people>")

    write("crm-1.xml", 1, PHONES[:1])
    write("crm-2.xml", 2, PHONES)
    hub = init_hub(tmp_path / "hub", [tmp_path / "crm-*.xml"]).hub
    before = source_fingerprint(hub, "crm")
    assert records_of(hub)["phones"].list.len().to_list() == [1, 2]
    write("crm-3.xml", 3, PHONES[1:], born="")
    assert source_fingerprint(hub, "crm") != before
    new = records_of(hub, files=list_files(hub, "crm")[2:])
    assert new["local_id", "dob", "phones"].rows() == [("3", None, [{"type": "work", "value": "617-555-0111"}])]
    write("crm-3.xml", 3, [], born="<d_o_b2>1980-07-04</d_o_b2>")
    with pytest.raises(InputError, match="no column 'dob'"):
        records_of(hub, files=list_files(hub, "crm")[2:])


def test_one_file_of_a_pattern_cannot_lose_a_column_unnoticed(tmp_path):
    (tmp_path / "a1.csv").write_text("id,first_name,last_name\n1,Ann,Lee\n2,Bob\n")
    (tmp_path / "a2.csv").write_text("Last Name;ID;First Name\nRay;3;Cy\n")
    hub = init_hub(tmp_path / "hub", [tmp_path / "a?.csv"]).hub
    assert records_of(hub)["last_name"].to_list() == ["Lee", "Ray"]
    assert "add 3 to those of a2.csv" in extract(hub, "a", tmp_path).notes[0]
    (tmp_path / "a3.csv").write_text("id,first_name,surname\n4,Di,Fox\n")
    with pytest.raises(InputError, match=r"a3\.csv has no column 'last_name'"):
        records_of(hub)


def test_init_keeps_a_servers_password_out_of_the_settings(sftp_server, tmp_path, mdm):
    (sftp_server.folder / "init.csv").write_text("id,first_name,last_name\n1,Ann,Lee\n")
    settings = {"host_key": sftp_server.connection["host_key"], "password": "${SECRET}", "settle_seconds": 0}
    options = [word for name, value in settings.items() for word in ("--connection", f"{name}={value}")]
    said = mdm("init", tmp_path, f"{sftp_server.url}/init.csv", *options, env={"SECRET": PASSWORD})
    assert PASSWORD not in said.stdout + said.stderr + (tmp_path / "mdm.yaml").read_text()
    assert records_of(Hub.open(tmp_path))["last_name"].to_list() == ["Lee"]


def test_an_object_structure_gives_the_entity_type_and_a_flat_file_its_systems(tmp_path):
    fields = [*map(ObjectField, ("FirstName", "FirstName_Phon", "LastName")), ObjectField("DOB", "date")]
    structure = ObjectStructure("Patient", fields, {"Phone": [*map(ObjectField, ("PhoneType", "Phone"))]}, "dd/MM/yyyy")
    (tmp_path / "object.xml").write_bytes(structure.to_xml())
    expected = {"first_name": "given_name", "last_name": "family_name", "dob": "birth_date", "phone.phone": "phone"}
    config = init_hub(tmp_path / "bare", [tmp_path / "object.xml"]).hub.config
    assert (list(config.entity_types), evidence(config), config.sources) == (["patient"], expected, {})
    lines = "1|LAB|7|04/07/2020 13:15:20|x|ANN|AN|LEE|04/07/1980#$H|6175550110\n2|ER|7|||BOB|BB|RAY|\n"
    (tmp_path / "people.txt").write_text(lines)
    hub = init_hub(tmp_path / "hub", [tmp_path / "object.xml", tmp_path / "people.txt"]).hub
    for records in (records_of(hub), read_files([tmp_path / "people.txt"]).records):
        assert records["system", "local_id", "dob"].rows() == [("ER", "7", None), ("LAB", "7", "1980-07-04")]
        assert (records["updated_at"][1].month, records["phone"][1][0]["phone"]) == (7, "6175550110")
    (tmp_path / "people.txt").write_text(lines + "3|NEW|1|||CY|S|FOX|\n")
    assert extract(hub, "ER", tmp_path).unreadable == 1


@pytest.mark.parametrize("database_url", ["sqlite"], indirect=True)
def test_an_exported_flat_file_makes_a_hub_of_the_same_records(loaded_hub, tmp_path):
    export_flat(loaded_hub, out := tmp_path / "people.txt", None, {"record_delimiter": "$$$\\n"})
    access = SourceOptions({"record_delimiter": "$$$\\n"})
    copy = records_of(init_hub(tmp_path / "copy", [tmp_path / "people.object.xml", out], source_options=access).hub)
    loaded, order = records_of(loaded_hub), ("system", "local_id")
    assert copy.height == export_table(loaded_hub, "xref").height
    shared = [name for name in loaded.columns if name in copy.columns]
    assert len(shared) > 10
    assert copy.select(shared).sort(order).to_dicts() == loaded.select(shared).sort(order).to_dicts()
