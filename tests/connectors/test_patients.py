"""HL7 and FHIR files as sources."""

import gzip
import json

import pytest
from hl7_messages import ANN, BOB, CHO, cx, merge, message, pid

from mdm.admin.init.new_hub import init_hub
from mdm.model.errors import InputError
from mdm.pipelines.intake.preview import preview
from mdm.pipelines.matching.file_records import read_files
from mdm.services.hub import Hub


def records(*paths):
    found = read_files(paths)
    return {(row["system"], row["local_id"]): row for row in found.records.iter_rows(named=True)}, found


def hl7(tmp_path, *messages, name="feed.hl7"):
    (tmp_path / name).write_bytes(b"".join(text if isinstance(text, bytes) else text.encode() for text in messages))
    return tmp_path / name


def test_messages_leave_one_record_for_each_number_of_each_authority(tmp_path):
    names = "Hart^Ann^^^^^M~Quigley^Annabel^^^^^L||19610314|F|||1 Elm \\T\\ Oak^^Dayton^OH^^^H~PO Box 4^^Xenia"
    path = hl7(
        tmp_path,
        "FHS|^~\\&\rBHS|^~\\&\r",
        message("A04", f"PID|1||{cx('G1')}~{cx('L1')}~212345671^^^USSSA^SS||{names}||^PRN^PH^^1^937^4612278"),
        message("A08", pid("G1", '|||""')),
        message("A04", pid("G2", BOB)),
        message("A29", pid("G2")),
        message("A04", pid("G3", CHO)),
        merge("G3", "G4"),
        merge("G4", "G3"),
        message("ORU^R01", pid("G5", BOB)),
        message("A04", pid("L6", "Roe^Al||19841302")),
        "BTS|9\rFTS|1\r",
    )
    rows, found = records(path)
    assert set(rows) == {("GENERAL", "G1"), ("GENERAL", "G3"), ("GENERAL", "G4"), ("LAB", "L1")}
    ann = rows["GENERAL", "G1"]
    assert (ann["family_name"], ann["birth_date"], ann["ssn"]) == ("Quigley", "1961-03-14", "212345671")
    assert (ann["sex"], rows["LAB", "L1"]["sex"]) == (None, "F")
    assert [(row["use"], row["family_name"]) for row in ann["names"]] == [("maiden", "Hart")]
    assert [row["address"] for row in ann["addresses"]] == ["1 Elm & Oak", "PO Box 4"]
    assert ann["phones"] == [{"use": "home", "phone": "+1 937 4612278"}]
    assert rows["GENERAL", "G4"]["family_name"] == "O'Brien"  # It has the details of the number that it replaced.
    assert found.rejects["source", "reasons"].rows() == [("LAB", ["PID-7 is no date such as 19840229"])]


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace("\r", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\r", "\n").encode("cp1252"),
        lambda text: text.encode("utf-16"),
        lambda text: b"\x0b" + text.encode() + b"\x1c\r",
        lambda text: text.translate(str.maketrans("|^~", "#*!")).encode(),
        lambda text: text.replace("ü", "\\XC3BC\\").encode(),
        lambda text: text.replace("2.5||||||", "2.5||||||8859/2").encode("iso8859-2"),
    ],
)
def test_a_message_reads_alike_however_it_is_saved(tmp_path, saved):
    rows, _ = records(hl7(tmp_path, saved(message("A04", pid("G2", BOB))), name="dump.txt"))
    assert (rows["GENERAL", "G2"]["family_name"], rows["GENERAL", "G2"]["birth_date"]) == ("Müller", "1984-11-02")


def test_a_folder_of_messages_is_one_source_whose_mapping_can_use_a_z_segment(tmp_path, editing):
    (folder := tmp_path / "in").mkdir()
    later = hl7(folder, message("A08", pid("G1", "Hart^Annabel"), time="20260301"), name="10.hl7")
    first = hl7(folder, message("A04", pid("G1", ANN), "ZPI|1|Annie|x^y^Lady"), name="9.hl7")
    (tmp_path / "clinic.csv").write_text("id,first_name,last_name,dob\nC1,Al,Roe,1950-01-02\n")
    hub = init_hub(tmp_path / "hub", [later, first, tmp_path / "clinic.csv"]).hub
    assert set(hub.config.sources) == {"GENERAL", "clinic"}
    assert set(hub.config.sources["clinic"].fields) <= set(hub.config.sources["GENERAL"].fields)
    with editing(hub.folder) as config:
        config["sources"]["GENERAL"]["fields"] |= {"middle_name": "ZPI-2", "title": "ZPI-3[0].3"}
    hl7(folder, message("A04", pid("L1", BOB)), name="11.hl7")
    stray, (_, ann) = sorted(preview(Hub.open(hub.folder), "GENERAL", 5).rows, key=lambda row: len(row[1].record))
    assert {"Hart", "Annie", "Lady", "1961-03-14"} <= set(map(str, ann.record.values()))
    assert "has no source" in stray[1].reasons[0]


def test_fhir_exports_and_bundles_give_the_same_patients(tmp_path):
    patients = [
        {
            "resourceType": "Patient", "id": f"p{number}", "text": {"div": "<div>Generated</div>"},
            "name": [{"use": "maiden", "family": "Hart"}, {"use": "official", "family": "Roe", "given": [given]}],
            "birthDate": "1961-03-14", "multipleBirthInteger": number, "deceasedDateTime": "2020-01-02T03:04:05Z",
        }
        for number, given in enumerate(["Ann", "Eve"], 1)
    ]  # fmt: skip
    resources = [*patients, {"resourceType": "Observation"}, {"resourceType": "Patient", "birthDate": "soon"}]
    (tmp_path / "a.ndjson.gz").write_bytes(gzip.compress("\n".join(map(json.dumps, resources)).encode()))
    bundle = {"resourceType": "Bundle", "entry": [{"resource": resource} for resource in resources]}
    (tmp_path / "b.json").write_text(json.dumps(bundle, indent=1))
    (tmp_path / "c.json").write_text(json.dumps(bundle))
    rows, found = records(tmp_path / "a.ndjson.gz", tmp_path / "b.json", tmp_path / "c.json")
    assert rows["a", "p2"] == rows["b", "p2"] | {"system": "a"} == rows["c", "p2"] | {"system": "a"}
    wanted = {"given_name": "Eve", "family_name": "Roe", "birth_order": "2", "death_date": "2020-01-02"}
    assert wanted.items() <= rows["a", "p2"].items()
    assert (len(rows), found.rejects.height) == (6, 3)
    (tmp_path / "b.json").write_text(json.dumps(bundle, indent=1)[:-90])
    with pytest.raises(InputError, match="cut short"):
        records(tmp_path / "b.json")


def test_a_folder_with_a_whole_bulk_export_gives_its_patients(tmp_path):
    (folder := tmp_path / "ehr").mkdir()
    (folder / "Condition.ndjson").write_text('{"resourceType": "Condition", "id": "c"}\n')
    (folder / "Patient.ndjson").write_text(
        '# Ours\n{"resourceType": "Patient", "id": "p", "name": [{"text": "Al Roe"}]}'
    )
    rows, found = records(folder)
    assert (rows["ehr", "p"]["family_name"], len(rows), found.rejects.height) == ("Roe", 1, 1)


def test_an_oid_tells_authorities_apart_and_joins_their_spellings(tmp_path):
    numbers = ["1^^^MRN&2.999.1&ISO", "1^^^MRN&2.999.2&ISO", "2^^^LAB&2.999.3&ISO", "3^^^&2.999.3&ISO", "4^^^LAB"]
    rows, found = records(hl7(tmp_path, *(message("A04", f"PID|1||{number}||{ANN}") for number in numbers)))
    assert set(rows) == {("2.999.1", "1"), ("2.999.2", "1"), ("LAB", "2"), ("LAB", "3"), ("LAB", "4")}
    assert found.rejects.is_empty()
