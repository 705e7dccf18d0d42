import subprocess
import sys

import pytest

from mdm.admin.init.new_hub import init_hub
from mdm.model.errors import ConfigError, InputError
from mdm.pipelines.matching.file_records import read_files

PEOPLE = "id,first_name,last_name,phone\n1,Ann,Lee,413-555-0141\n2,Bob,Ray,bad\n"


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def test_files_with_different_columns_make_one_frame(write):
    found = read_files([write("a.csv", PEOPLE), write("b.csv", "Surname;Forename;Ref\nLee;Ann;007\n")], unique=True)
    assert found.records.drop("updated_at").rows(named=True)[1:] == [
        {"system": "a", "local_id": "2", "given_name": "Bob", "family_name": "Ray", "phone": "bad"},
        {"system": "b", "local_id": "007", "given_name": "Ann", "family_name": "Lee", "phone": None},
    ]
    assert found.config.systems["b"].unique


def test_every_row_that_is_no_record_is_told(write):
    found = read_files([write("a.csv", PEOPLE + "3,Cy\n,Di,Poe,\n2,Rob,Ray,\n")])
    assert found.records["first_name"].to_list() == ["Ann", "Rob"]
    assert found.notes[1:] == [
        "a.csv: rejected 1 row (line 4): the row has 2 values where the header has 4.",
        "a.csv: rejected 1 row (line 5): the local id is missing.",
        "a.csv: left out 1 row whose id a newer row repeats.",
    ]


def test_rows_with_no_id_are_numbered_with_the_rejected_ones_counted(write):
    found = read_files([write("a.csv", "first_name,last_name\nAnn,Lee\nx,y,z\nAnn,Lee\n")])
    assert found.records["local_id"].to_list() == ["1", "3"]


def test_files_of_one_name_are_told_apart_and_one_file_cannot_come_twice(write):
    files = [write("old/a.csv", PEOPLE), write("new/a.csv", PEOPLE)]
    assert list(read_files(files).config.systems) == ["old_a", "new_a"]
    with pytest.raises(InputError, match="named twice"):
        read_files(files[:1] * 2)


def test_a_header_alone_is_told_and_is_an_error_if_there_is_nothing_else(write):
    empty = write("b.csv", "id,first_name,last_name\n")
    assert f"{empty} has a header but no rows." in read_files([write("a.csv", PEOPLE), empty]).notes
    with pytest.raises(InputError, match="has a header but no rows"):
        read_files([empty])


def test_wrong_options_name_the_valid_choices(write):
    with pytest.raises(InputError, match=r"no column 'key' for --id.*id, first_name"):
        read_files([write("a.csv", PEOPLE)], id_column="key")
    with pytest.raises(ConfigError, match=r"--locale.*ISO 3166.*gb"):
        read_files([write("a.csv", PEOPLE)], locale="xx")


def test_a_configuration_maps_and_cleanses_its_own_files_and_others_like_them(write, tmp_path):
    path = init_hub(tmp_path / "hub", [write("a.csv", PEOPLE)]).hub.folder / "mdm.yaml"
    path.write_text(path.read_text().replace("on_failure: warn", "on_failure: blank"))
    found = read_files([tmp_path / "a.csv", write("b.csv", PEOPLE.upper())], config_file=path)
    assert found.records["system", "phone"].rows() == [(s, p) for s in "ab" for p in ("413-555-0141", None)]


def test_reading_a_csv_file_imports_nothing_heavy(write):
    code = (
        "import sys, mdm.pipelines.matching.file_records as files; files.read_files(sys.argv[1:]); print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", code, write("a.csv", PEOPLE)], text=True).split()
    assert not {"prefect", "great_expectations", "pandas", "sqlalchemy", "yaml"} & set(loaded)
