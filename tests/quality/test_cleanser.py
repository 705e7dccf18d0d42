import json
from datetime import UTC, datetime
from textwrap import dedent
from unittest.mock import patch

import polars as pl
import pytest
from cleansed_rows import cleanse_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from mdm.expectations.passes_rule import judge

from mdm.cleansing.timestamps import parse_time, parse_times
from mdm.connectors.table import Batch, typed_batches
from mdm.model.config_file import parse_config
from mdm.model.errors import ConfigError
from mdm.quality.cleanser import SourceRows
from mdm.quality.live import RecordChecks, RecordCleanser
from mdm.standardize import Conventions, Standardizer

CONFIG = r"""
locale: us
entity_types:
  person:
    fields:
      name: person_name
      born: birth_date
      ssn: {type: identifier, issuer: ssn}
      zip: postcode
      tier: code
      score: number
    children:
      phones:
        subtype: use
        fields: {use: code, number: phone}
    cleansing:
      rules:
        - {field: name, length: {min: 2, max: 12}}
        - {field: name, required: true}
        - {field: born, valid: true, on_failure: warn}
        - {field: ssn, valid: true, on_failure: reject}
        - {field: zip, pattern: '\d{5}'}
        - {field: tier, one_of: [gold, "1"], on_failure: reject, message: unknown tier}
        - {field: score, range: {min: 0, max: 10}}
        - {field: zip, validator: 'rules.py:is_served', on_failure: warn}
        - {field: phones.number, valid: true}
        - {field: phones.number, required: true, on_failure: warn}
systems:
  crm: {local_id: {pattern: 'C\d+'}, date_order: dmy}
sources:
  crm:
    system: crm
    entity_type: person
    path: crm.csv
    id: id
    updated_at: changed
    fields: {name: [first, last], born: born, ssn: ssn, zip: zip, tier: tier, score: score}
    children:
      phones:
        - {use: {constant: home}, number: home}
        - {use: {constant: work}, number: work}
"""
CELLS = {
    "id": ["C1", "C2", " C3 ", "x", "C\0", None],
    "changed": [None, "2024-01-02", "2024-01-02T03:04:05+02:00", "24-01-02", "soon"],
    "first": ["Ann", "É", None, "Maximiliana"],
    "last": ["Lee", "", None],
    "born": ["1980-02-03", "31/12/1970", "1980-02-31", "1900-01-01", None],
    "ssn": ["412-70-5531", "999-99-9999", "000-12-3456", None],
    "zip": ["01056", "90210", "0105", "01056\nx", "١٢٣٤٥", None],
    "tier": ["gold", "1", "Gold", None],
    "score": ["10", "1e0", "10.5", "nan", "1_0", None],
    "home": ["413-555-0141", "000-000-0000", None],
    "work": ["413-555-0142", "n/a", None],
}
GOOD = {name: cells[0] for name, cells in CELLS.items()}


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    (folder / "rules.py").write_text(
        "def is_served(zip):\n    return zip < '5' or {}[zip] if zip == '66666' else zip < '5'\n"
    )
    return parse_config(CONFIG, folder / "mdm.yaml", {})


def cleanse(config, rows, *judge):
    (batch,) = typed_batches([pl.DataFrame(rows, dict.fromkeys(CELLS, pl.String))], list(CELLS))
    return cleanse_rows(config, "person", {"crm": SourceRows(batch.rows, Batch(batch.rows).unreadable_frame)}, *judge)


def test_a_bad_row_keeps_its_text_its_position_and_every_reason(config):
    bad = GOOD | {"id": "x", "first": None, "last": None, "tier": "tin"}
    result = cleanse(config, [GOOD, bad], judge)
    (reject,) = result.rejects.to_dicts()
    assert reject["reasons"] == [r"the local id does not match C\d+", "name is missing", "unknown tier"]
    assert (reject["position"], reject["local_id"], json.loads(reject["original"])) == (2, "x", bad)
    assert result.records["local_id"].to_list() == ["C1"]


def test_one_bad_phone_costs_the_value_and_not_the_record(config):
    result = cleanse(config, [GOOD | {"home": "000-000-0000"}], judge)
    assert result.records["phones"].to_list() == [[{"use": "work", "number": "413-555-0142"}]]
    assert result.counts["crm"].blanked == {"phones.number is a placeholder or not a valid phone": 1}


@pytest.mark.parametrize(("of_record", "of_row"), [(", land: country", ""), ("", ", land: country")])
def test_a_child_rows_number_is_judged_by_its_country(tmp_path, of_record, of_row):
    text = f"""
    entity_types:
      firm:
        fields: {{name: business_name{of_record}}}
        children:
          taxes: {{fields: {{vat: {{type: identifier, issuer: vat}}{of_row}}}}}
        cleansing:
          rules: [{{field: taxes.vat, valid: true, on_failure: reject}}]
    systems: {{crm: {{}}}}
    sources:
      crm:
        system: crm
        entity_type: firm
        path: crm.csv
        id: id
        fields: {{name: id{of_record}}}
        children:
          taxes: [{{vat: vat{of_row}}}]
    """
    config = parse_config(dedent(text), tmp_path / "mdm.yaml", {})
    rows = [{"id": country, "vat": "136695976", "country": country} for country in ("DE", "IT")]
    (batch,) = typed_batches([pl.DataFrame(rows)], list(rows[0]))
    source = SourceRows(batch.rows, Batch(batch.rows).unreadable_frame)
    assert cleanse_rows(config, "firm", {"crm": source}, judge).records["local_id"].to_list() == ["DE"]
    live = RecordCleanser(config, "crm", Standardizer(config, Conventions(locale="us")))
    assert [bool(live.cleanse(row).reasons) for row in rows] == [False, True]


def test_more_values_may_be_missing_than_are_there(config):
    nameless = GOOD | {"first": None, "last": None}
    assert cleanse(config, [nameless, nameless, GOOD], judge).counts["crm"].reasons == {"name is missing": 2}


def test_repeats_collapse_to_the_newest_good_row_and_are_counted(config):
    versions = [("2024-03-01", "Old"), ("2024-05-01", "Tied"), ("2024-05-01", "New"), (None, "Undated")]
    rows = [GOOD | {"changed": time, "last": last} for time, last in versions]
    result = cleanse(config, [*rows, GOOD | {"changed": "2025-01-01", "tier": "tin"}])
    assert result.records["name", "updated_at"].rows() == [("Ann New", datetime(2024, 5, 1, tzinfo=UTC))]
    counts = result.counts["crm"]
    assert (counts.read, counts.good, counts.rejected, counts.collapsed) == (5, 1, 1, 3)


def test_a_validators_failure_is_named_without_the_value(config, caplog):
    with pytest.raises(ConfigError, match=r"raised KeyError in rules\.py, line 2") as caught:
        cleanse(config, [GOOD | {"zip": "66666"}], judge)
    assert "66666" not in str(caught.value) + caplog.text


rows = st.lists(st.fixed_dictionaries({name: st.sampled_from(cells) for name, cells in CELLS.items()}), max_size=25)


@settings(max_examples=10)
@given(rows=rows)
def test_a_live_record_gets_the_verdict_that_its_row_gets_in_bulk(config, rows):
    rows = [row | {"id": row["id"] and row["id"].replace("C", f"C{n}0")} for n, row in enumerate(rows)]
    live = RecordCleanser(config, "crm", Standardizer(config, Conventions(locale="us")))
    verdicts = [live.cleanse(row) for row in rows]
    good = [verdict for verdict in verdicts if not verdict.reasons]
    for result in (cleanse(config, rows, judge), cleanse(config, rows)):
        assert result.records.to_dicts() == [verdict.record for verdict in good]
        assert result.rejects["reasons"].to_list() == [verdict.reasons for verdict in verdicts if verdict.reasons]
        counts = result.counts["crm"]
        assert sum(counts.blanked.values()) == sum(len(verdict.blanked) for verdict in good)
        assert sum(counts.warnings.values()) == sum(len(verdict.warnings) for verdict in good)


@given(rows=rows)
def test_many_live_records_get_the_verdicts_that_each_gets_alone(config, rows):
    standardizer = Standardizer(config, Conventions(locale="us"))
    live = RecordCleanser(config, "crm", standardizer)
    checks = RecordChecks(config, config.sources["crm"].entity_type, standardizer)
    verdicts = [live.mapped(row) for row in [*rows, GOOD]]
    with patch("mdm.quality.live._WORTH_A_FRAME", 1):
        checks.clear(verdicts)
    assert list(map(checks.judge, verdicts)) == [live.cleanse(row) for row in [*rows, GOOD]]


def test_a_digest_is_the_same_live_and_in_bulk_however_the_columns_are_spelt(config):
    config = config.model_copy(update={"sources": {"crm": config.sources["crm"].model_copy(update={"id": None})}})
    live = RecordCleanser(config, "crm", Standardizer(config, Conventions()))
    respelt = {name.upper(): value for name, value in reversed(GOOD.items())} | {"SCORE": 10}
    assert live.cleanse(respelt).record["local_id"] == cleanse(config, [GOOD]).rejects["local_id"].item()


@given(
    st.lists(st.none() | st.from_regex(r"\A[0-9]{1,4}[-/][0-9]{1,2}[-/][0-9]{1,4}( 0?9:05:[0-6]0)?\Z"), max_size=8),
    st.sampled_from([None, "%d/%m/%Y", "%Y-%m-%d %H:%M:%S", "unix"]),
)
def test_update_times_read_the_same_alone_and_in_bulk(texts, time_format):
    texts = [*texts, "2024-02-29", "03/04/2024", "2016-12-31 23:59:60", "1700000000"]
    alone = [text and parse_time(text, time_format) for text in texts]
    assert parse_times(pl.Series(texts), time_format).to_list() == alone
