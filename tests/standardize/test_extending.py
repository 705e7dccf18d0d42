"""Plug-ins, and the worked example of docs/how-to/extending.md."""

import csv
import json
import re
from pathlib import Path

import pytest

from mdm.model.errors import ConfigError
from mdm.model.plugins import load_plugin


@pytest.fixture
def example(tmp_path):
    """Each code block that follows a line such as **`rules.py`** is that file."""
    page = (Path(__file__).parents[2] / "docs/how-to/extending.md").read_text(encoding="utf-8")
    for name, text in re.findall(r"^\*\*`(.+?)`\*\*\n\n```\w*\n(.*?)^```", page, re.DOTALL | re.MULTILINE):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path


def test_the_example_extends_a_locale(mdm, example):
    answer = json.loads(mdm("standardize", "address", "Lindenstieg 12a, 80331 München", hub=example).stdout)
    assert answer["standard"] == {
        "house_number": "12a", "street_name": "linden", "street_type": "stieg", "city": "munchen", "postcode": "80331",
    }  # fmt: skip


def test_the_example_loads_through_all_its_plug_ins(mdm, example, prefect_env):
    mdm("load", hub=example, env=prefect_env)
    tables = {}
    for name in ("xref", "golden", "rejects"):
        mdm("export", name, "--out", example / f"{name}.csv", hub=example)
        tables[name] = list(csv.DictReader((example / f"{name}.csv").read_text(encoding="utf-8").splitlines()))
    euids = {row["local_id"]: row["euid"] for row in tables["xref"]}
    assert euids["1"] == euids["2"] != euids["3"]
    assert [row["local_id"] for row in tables["rejects"]] == ["4"]
    assert {row["name"] for row in tables["golden"]} == {"Jürgen Karl Müller", "Anna Vogel"}


def test_a_plug_in_is_found_in_a_module_or_an_entry_point(tmp_path, monkeypatch):
    assert load_plugin("key", "string:capwords")("a b") == "A B"
    (tmp_path / "acme-1.dist-info").mkdir()
    (tmp_path / "acme-1.dist-info" / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (tmp_path / "acme-1.dist-info" / "entry_points.txt").write_text("[mdm.key]\ncapitals = string:capwords\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert load_plugin("key", "capitals")("a b") == "A B"
    with pytest.raises(ConfigError, match="Installed: capitals"):
        load_plugin("key", "capitols")


@pytest.mark.parametrize(
    ("name", "message"),
    [("absent.py:f", "FileNotFoundError"), ("no_such_module:f", "ModuleNotFoundError"), ("string:f", "not a function")],
)
def test_a_missing_plug_in_is_named(tmp_path, name, message):
    with pytest.raises(ConfigError, match=message):
        load_plugin("standardizer", name, tmp_path)


def plugged(folder, kind, function):
    (folder / "rules.py").write_text(f"f = {function}")
    return {"type": kind, "standardizer": f"{folder}/rules.py:f"}


def test_a_standardizer_gives_any_number_of_values(standardize, tmp_path):
    field = plugged(tmp_path, "identifier", "lambda text: text.split(';') if text != '?' else None")
    assert standardize({"id": field}, [["A;B"], ["?"], [None], ["A;B"]]) == [
        (both := [{"value": "a", "valid": True}, {"value": "b", "valid": True}]), [], [], both,
    ]  # fmt: skip


def test_a_standardizer_of_names_gets_each_field(standardize, tmp_path):
    field = plugged(
        tmp_path, "given_name", "lambda given_name='', family_name='': {'family': family_name + given_name}"
    )
    found = standardize({"first": field, "last": "family_name"}, [("Wei", "Wang"), (None, "Li")])
    assert found == [[{"family": "wangwei"}], [{"family": "li"}]]


@pytest.mark.parametrize(
    ("function", "message"),
    [("lambda text: int(text)", "ValueError in rules.py, line 1"), ("lambda text: {'x': 1}", "keys among: value")],
)
def test_a_faulty_standardizer_is_named_without_the_value(standardize, tmp_path, function, message):
    with pytest.raises(ConfigError, match=message) as caught:
        standardize({"id": plugged(tmp_path, "code", function)}, [["MARKER"]])
    assert "MARKER" not in str(caught.value)
