import json
from datetime import date

import great_expectations as gx
import pandas as pd
import polars as pl
import pytest
from great_expectations import expectations as kinds
from great_expectations.data_context import project_manager
from great_expectations.data_context.types.base import ProgressBarsConfig
from great_expectations.expectations.row_conditions import Column
from mdm.expectations.suite_file import read_suite

from mdm.model.cleansing import SuiteFile
from mdm.model.errors import ConfigError, InputError
from mdm.pipelines.intake.cleanse import cleanse, records_path, rejects_path
from mdm.pipelines.intake.extract import extract
from mdm.quality.live import RecordCleanser
from mdm.services.hub import Hub
from mdm.standardize import Conventions, Standardizer

SSN = "412-70-5531"
ROWS = pd.DataFrame(
    {
        "id": ["1", "2", "3", "4", "5"],
        "name": ["Ann", None, "<b>x</b>", "Di", "Ann"],
        "age": [9, 40, 130, None, 17],
        "limit": [10, 5, 200, 1, 100],
        "ssn": [None, None, f"{SSN}x", SSN, "1"],
        "born": ["1980-01-31", "1850-01-01", None, "2001-02-03", "1999-12-31"],
        "insured": [True, False, True, True, False],
    }
)
BY_ROW = [
    kinds.ExpectColumnValuesToNotBeNull(column="name"),
    kinds.ExpectColumnValuesToBeBetween(column="age", min_value=0, max_value=120),
    kinds.ExpectColumnValuesToBeInSet(column="age", value_set=[9, 17]),
    kinds.ExpectColumnValuesToMatchRegex(column="ssn", regex=r"^\d{3}-\d\d-\d{4}$"),
    kinds.ExpectColumnValuesToNotMatchRegexList(column="name", regex_list=["<", "^(?=D)"]),
    kinds.ExpectColumnValueLengthsToBeBetween(column="name", min_value=3, max_value=5),
    kinds.ExpectColumnValuesToMatchStrftimeFormat(column="born", strftime_format="%Y-%d-%m"),
    kinds.ExpectColumnPairValuesAToBeGreaterThanB(
        column_A="limit", column_B="age", ignore_row_if="either_value_is_missing"
    ),
    kinds.ExpectColumnValuesToNotBeNull(column="ssn", row_condition=Column("age") >= 18),
    kinds.ExpectColumnValuesToBeInSet(column="age", value_set=[40], row_condition=Column("age") > 10),
    kinds.ExpectColumnValuesToNotBeNull(column="ssn", row_condition=Column("age") < Column("limit")),
    kinds.ExpectColumnValuesToNotBeNull(column="ssn", row_condition=Column("insured") == True),  # noqa: E712
    kinds.ExpectColumnValuesToBeInSet(column="insured", value_set=[True]),
    kinds.ExpectColumnPairValuesToBeInSet(column_A="limit", column_B="name", value_pairs_set=[(10, "Ann"), (1, "Di")]),
]
CONFIG = """
entity_types:
  person:
    fields: {name: person_name, age: number, ssn: {type: identifier, issuer: ssn}, born: birth_date}
    cleansing: {}
systems: {crm: }
sources:
  crm: {system: crm, entity_type: person, path: crm.csv, id: id, suites: []}
"""


def failing(expectation, frame):
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    batches = context.data_sources.add_pandas("a").add_dataframe_asset("b").add_batch_definition_whole_dataframe("c")
    result = batches.get_batch({"dataframe": frame}).validate(expectation, result_format="COMPLETE").result
    return result["unexpected_index_list"]


def saved(folder, *expectations):
    suite = gx.ExpectationSuite("team", [expectation.copy() for expectation in expectations])
    (folder / "team.json").write_text(json.dumps(suite.to_json_dict()))
    return read_suite(SuiteFile(path="team.json"), folder)


def run(folder, old, new):
    ROWS.convert_dtypes().to_csv(folder / "crm.csv", index=False)
    (folder / "mdm.yaml").write_text(CONFIG.replace(old, new))
    hub = Hub.open(folder)
    return hub, cleanse(hub, {"crm": extract(hub, "crm", hub.work).path}, hub.work)


@pytest.mark.parametrize("expectation", BY_ROW, ids=lambda expectation: expectation.expectation_type)
def test_a_teams_expectation_fails_the_rows_that_it_fails_on_typed_data(expectation, tmp_path):
    (check,) = saved(tmp_path, expectation).checks
    texts = pl.from_pandas(ROWS.convert_dtypes()).cast(pl.String)[check.columns]
    assert (~check.verdicts(texts)).arg_true().to_list() == failing(expectation, ROWS) != []
    assert check.verdicts(texts).fill_null(True).to_list() == [check.passes(row) for row in texts.iter_rows()]


def test_text_that_is_no_number_or_date_is_out_of_bounds(tmp_path):
    adult = kinds.ExpectColumnValuesToBeBetween(column="a", min_value=18, row_condition=Column("b") == "x")
    dated = kinds.ExpectColumnValuesToBeBetween(column="a", min_value=date(1900, 1, 1))
    numbers, dates = saved(tmp_path, adult, dated).checks
    rows = pl.DataFrame({"a": ["100", "9", "old", "old", None], "b": ["x", "x", "x", "y", "x"]})
    assert numbers.verdicts(rows).to_list() == [True, False, False, None, None]
    rows = pl.DataFrame({"a": ["1980-01-31", "1850-01-01", "soon", None]})
    assert dates.verdicts(rows).to_list() == [True, False, False, None]


def written(folder, kind, parameters=None, **kwargs):
    entry = {"expectation_type": f"expect_{kind}", "kwargs": kwargs}
    (folder / "team.json").write_text(json.dumps({"expectations": [entry], "evaluation_parameters": parameters}))
    return read_suite(SuiteFile(path="team.json"), folder)


@pytest.mark.filterwarnings("error:.*deprecated as of GX")
@pytest.mark.parametrize(
    "query",
    [
        'age < 18 & name == "Ann"',
        "18 > `age`",
        "limit.between(6, 99)",
        "name.str.startswith('A', na=False) and insured",
        "~ssn.notnull() & (name.str.len() > 2)",
    ],
)
def test_a_row_condition_of_version_0_keeps_the_rows_that_pandas_keeps(query, tmp_path):
    kwargs = {"column": "id", "row_condition": query, "condition_parser": "pandas", "include_config": True}
    (check,) = written(tmp_path, "column_values_to_be_null", **kwargs).checks
    texts = pl.from_pandas(ROWS.convert_dtypes()).cast(pl.String)[check.columns]
    assert (~check.verdicts(texts)).arg_true().to_list() == ROWS.query(query).index.to_list() != []


def test_one_odd_value_fails_alone(tmp_path):
    (check,) = written(
        tmp_path, "column_values_to_match_json_schema", column="a", json_schema={"type": "object"}
    ).checks
    assert check.verdicts(pl.DataFrame({"a": ["{}", "{", "[]"]})).to_list() == [True, False, False]
    (check,) = written(tmp_path, "column_values_to_be_in_set", column="a", value_set=[10**20 + 1, "007", False]).checks
    texts = [str(10**20 + 1), str(10**20), "007", "7", "FALSE"]
    assert check.verdicts(pl.DataFrame({"a": texts})).to_list() == [True, False, True, False, True]


def test_a_parameter_takes_its_value_from_the_suite(tmp_path):
    kwargs = {"column": "a", "min_value": {"$PARAMETER": "adult"}}
    (check,) = written(tmp_path, "column_values_to_be_between", {"adult": 18}, **kwargs).checks
    assert check.verdicts(pl.DataFrame({"a": ["9", "100"]})).to_list() == [False, True]
    with pytest.raises(ConfigError, match="the parameter 'adult' has no value"):
        written(tmp_path, "column_values_to_be_between", **kwargs)


def test_a_source_fails_what_it_would_fail_in_great_expectations(tmp_path):
    adults = Column("age") >= 18
    saved(
        tmp_path,
        kinds.ExpectColumnValuesToNotBeNull(column="ssn", mostly=0.6),
        kinds.ExpectColumnValuesToNotBeNull(column="name", mostly=0.6, row_condition=adults),
        kinds.ExpectColumnValuesToBeUnique(column="name", row_condition=adults),
        kinds.ExpectTableRowCountToEqual(value=2, row_condition=adults),
        kinds.ExpectColumnToExist(column="age", column_index=2),
        kinds.ExpectColumnValuesToBeOfType(column="name", type_="object"),
        kinds.ExpectColumnMeanToBeBetween(column="ssn", min_value=1),
    )
    context = gx.get_context(mode="ephemeral")
    fails, unknown = run(tmp_path, "suites: []", "suites: [team.json]")[1].notes
    assert fails == "Source 'crm' fails expect_column_values_to_not_be_null on name."
    assert "expect_column_mean_to_be_between on ssn cannot be worked out" in unknown
    assert project_manager.get_current_project() is context


@pytest.mark.parametrize(("old", "new"), [("suites: []", "suites: [team.json]"), ("{}", "{suites: [team.json]}")])
def test_a_suite_rejects_blanks_and_warns_alike_in_bulk_and_live(tmp_path, old, new):
    tolerant = kinds.ExpectColumnValuesToNotBeNull(column="born", mostly=0.5)
    overall = [
        kinds.ExpectColumnValuesToBeUnique(column="name"),
        kinds.ExpectColumnMaxToBeBetween(column="age", max_value=500),
    ]
    saved(
        tmp_path, BY_ROW[0], BY_ROW[1], BY_ROW[3], tolerant, *overall, kinds.ExpectTableRowCountToBeBetween(min_value=2)
    )
    hub, cleansed = run(tmp_path, old, new)
    records = pl.read_parquet(records_path(hub.work, "person"))
    assert records["local_id", "age", "ssn"].rows() == [
        ("1", "9", None),
        ("3", None, None),
        ("4", None, SSN),
        ("5", "17", None),
    ]
    assert cleansed.sources["crm"].warnings == {"born fails expect_column_values_to_not_be_null": 1}
    assert cleansed.notes == ["Source 'crm' fails expect_column_values_to_be_unique on name."]
    live = RecordCleanser(hub.config, "crm", Standardizer(hub.config, Conventions()))
    verdicts = [live.cleanse(row) for row in ROWS.to_dict("records")]
    assert [verdict.record for verdict in verdicts if not verdict.reasons] == records.to_dicts()


def test_a_whole_tables_expectation_can_stop_the_stage(tmp_path):
    entry = {"expectation_type": "expect_table_row_count_to_be_between", "kwargs": {"min_value": 100}}
    (tmp_path / "old.json").write_text(json.dumps({"expectation_suite_name": "old", "expectations": [entry]}))
    with pytest.raises(InputError, match="fails expect_table_row_count_to_be_between"):
        run(tmp_path, "suites: []", "suites: [{path: old.json, on_failure: reject}]")


def test_a_suite_that_names_what_is_not_there_passes_nothing(tmp_path):
    saved(tmp_path, kinds.ExpectColumnValuesToNotBeNull(column="nam"))
    with pytest.raises(InputError, match="no column 'nam'"):
        run(tmp_path, "suites: []", "suites: [team.json]")
    with pytest.raises(ConfigError, match="expectation 1: there is no field 'nam'"):
        run(tmp_path, "{}", "{suites: [team.json]}")
    with pytest.raises(ConfigError, match="not a Great Expectations suite"):
        run(tmp_path, "{}", "{suites: [crm.csv]}")


def test_the_rules_make_a_suite_that_runs_alone_and_data_docs_that_hide_identifiers(tmp_path):
    rules = [
        {"field": "name", "one_of": ["Ann", "Di"], "on_failure": "reject"},
        {"field": "ssn", "none_of": [SSN], "on_failure": "reject"},
        {"field": "ssn", "valid": True, "when": "CAST(age AS FLOAT) < 18", "on_failure": "reject"},
    ]
    hub, _ = run(tmp_path, "{}", json.dumps({"rules": rules}))
    suite = gx.ExpectationSuite(**json.loads((hub.work / "person/suite.json").read_text()))
    assert [failing(expectation, ROWS) for expectation in suite.expectations] == [[2], [3], [4]]
    assert pl.read_parquet(rejects_path(hub.work, "person"))["local_id"].to_list() == ["3", "4", "5"]
    page = (hub.work / "data-docs.html").read_text()
    assert "•••-••-••••" in page
    assert "&lt;b&gt;x" in page
    assert not [text for text in (SSN, "<b>x", "://", "<script") if text in page]
