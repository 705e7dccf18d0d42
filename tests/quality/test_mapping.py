import json

import polars as pl
import pytest
from cleansed_rows import cleanse_rows
from hypothesis import given, settings
from hypothesis import strategies as st

from mdm.cleansing.transforms import Transformer
from mdm.connectors.table import Batch, typed_batches
from mdm.model.config_file import parse_config
from mdm.model.errors import ConfigError, InputError
from mdm.model.transforms import Transforms
from mdm.quality.cleanser import SourceRows
from mdm.quality.live import FILTERED, RecordCleanser
from mdm.quality.mapping import SourceMapping
from mdm.standardize import Conventions, Standardizer

CONFIG = r"""
lookups:
  sexes: {values: {"1": M, "2": F, "9": ""}}
entity_types:
  person:
    fields: {given: given_name, family: family_name, sex: sex, born: birth_date, died: date, tier: code, age: number,
             country: country, zip: postcode}
    children:
      phones: {subtype: use, fields: {use: code, number: phone}}
    cleansing:
      rules:
        - {field: family, trim: true, case: upper, truncate: 8}
        - {field: country, default: US}
        - {field: zip, pattern: '[0-9]{5}', when: "country = 'US'"}
        - {field: born, date: {min: 1900-01-02, max: today}}
        - {field: died, sql: died >= born, on_failure: reject, message: died before birth}
        - {field: given, none_of: [Baby], on_failure: warn}
        - {field: zip, validator: 'rules.py:in_country', using: [country], on_failure: warn}
        - {field: phones.number, replace: {pattern: '[^0-9]'}}
        - {field: phones.number, length: {min: 3}, when: "use <> 'work' AND country = 'US'"}
        - {field: phones.use, default: other}
systems: {crm: }
sources:
  crm:
    system: crm
    entity_type: person
    path: crm.csv
    id: {sql: "'C' || LPAD(id, 4, '0')"}
    filter: status IS NULL OR status NOT IN ('test', 'gone')
    fields:
      family: {column: name, split: {separator: ",", part: 1}}
      given: {column: name, split: {separator: ",", part: 2, rest: true}}
      sex: {column: sex, lookup: sexes}
      born: {column: dob, date_format: "%d/%m/%Y"}
      died: died
      age: {sql: CAST(months AS INT) / 12}
      country: country
      zip: {column: place, extract: '([0-9]+)$'}
      tier:
        cases:
          - {when: "kind = 'n'", then: {sql: CAST(level AS INT) + 1}}
          - {when: "kind = 't'", then: level}
          - then: {constant: none}
    children:
      phones:
        - {use: "use_{n}", number: "phone_{n}"}
        - {each: lines, when: "value IS NULL", fields: {use: type, number: number}}
        - {each: extras, separator: ";", fields: {use: {constant: extra}, number: value}}
"""
CELLS = {
    "id": ["7"],
    "status": [None, "live", "test"],
    "name": ["van  Lee, Ann, Jr", "Straße", "Ng,Baby", ",", None],
    "sex": ["2", "9", "X", None],
    "dob": ["3/2/1980", "1980-02-30", "01/01/1900", "2999-01-01", None],
    "died": [None, "1970-01-01", "2001-01-01"],
    "months": ["24", None, "x"],
    "country": [None, "GB"],
    "place": ["Ware 01082", "Hull 9", "Bath", None],
    "kind": ["n", "t", None],
    "level": ["4", "gold", None],
    "Phone 1": ["(413) 555", "n/a", "1", None],
    "use_1": ["home", "work", None],
    "phone10": ["101010", None],
    "phone2": ["222", None],
    "lines": [
        '[{"type":"cell","number":"555"},{"Number":"777"}]',
        '[{"number": 12, "type": null}, {"number": {"x": 1}}, 5]',
        '{"number": " 999 "}',
        "[]",
        "[broken",
        None,
    ],
    "extras": ["888; ;999", ";", None],
}
GOOD = {name: cells[0] for name, cells in CELLS.items()}


@pytest.fixture(scope="module")
def parsed(tmp_path_factory):
    folder = tmp_path_factory.mktemp("hub")
    (folder / "rules.py").write_text("def in_country(zip, country):\n    return country == 'US'\n")
    return lambda old="", new="": parse_config(CONFIG.replace(old, new), folder / "mdm.yaml", {})


def cleanse(config, rows):
    (batch,) = typed_batches([pl.DataFrame(rows, dict.fromkeys(CELLS, pl.String))], list(CELLS))
    return cleanse_rows(config, "person", {"crm": SourceRows(batch.rows, Batch(batch.rows).unreadable_frame)})


def test_a_row_goes_through_every_kind_of_mapping_and_change(parsed):
    (record,) = cleanse(parsed(), [GOOD]).records.to_dicts()
    phones = [(row["use"], row["number"]) for row in record.pop("phones")]
    assert phones == [
        *[("home", "413555"), ("other", "222"), ("other", "101010")],
        *[("cell", "555"), ("other", "777"), ("extra", "888"), ("extra", "999")],
    ]
    assert record == {
        "system": "crm",
        "local_id": "C0007",
        "updated_at": None,
        "given": "Ann, Jr",
        "family": "VAN LEE",
        "sex": "F",
        "born": "1980-02-03",
        "died": None,
        "tier": "5",
        "age": "2",
        "country": "US",
        "zip": "01082",
    }


def test_every_row_is_good_rejected_or_filtered(parsed):
    changes = [
        {},
        {"status": "test", "months": "x"},
        {"months": "x"},
        {"died": "1970-01-01"},
        {"kind": "t", "level": "z"},
    ]
    result = cleanse(parsed(), [GOOD | {"id": str(n)} | change for n, change in enumerate(changes)])
    counts = result.counts["crm"]
    assert (counts.read, counts.good, counts.rejected, counts.filtered) == (5, 2, 2, 1)
    assert result.rejects["position", "reasons"].rows() == [
        (3, ["`CAST(months AS INT) / 12` cannot be worked out"]),
        (4, ["died before birth"]),
    ]


rows = st.lists(st.fixed_dictionaries({name: st.sampled_from(cells) for name, cells in CELLS.items()}), max_size=20)


@settings(max_examples=25)
@given(rows=rows)
def test_a_live_record_is_mapped_and_judged_as_its_row_is_in_bulk(parsed, rows):
    config, rows = parsed(), [row | {"id": str(number)} for number, row in enumerate(rows)]
    live = RecordCleanser(config, "crm", Standardizer(config, Conventions()))
    verdicts = [verdict for verdict in map(live.cleanse, rows) if verdict.reasons != [FILTERED]]
    good, result = [verdict for verdict in verdicts if not verdict.reasons], cleanse(config, rows)
    assert result.records.to_dicts() == [verdict.record for verdict in good]
    assert result.rejects["reasons"].to_list() == [verdict.reasons for verdict in verdicts if verdict.reasons]
    counts = result.counts["crm"]
    assert counts.filtered == len(rows) - len(verdicts)
    assert sum(counts.blanked.values()) == sum(len(verdict.blanked) for verdict in good)
    assert sum(counts.warnings.values()) == sum(len(verdict.warnings) for verdict in good)


@pytest.mark.parametrize("lines", [[{"type": "cell", "number": 555}], {"type": "cell", "number": "555"}])
def test_a_live_body_may_nest_its_child_rows(parsed, lines):
    live = RecordCleanser(config := parsed(), "crm", Standardizer(config, Conventions()))
    assert live.cleanse({"id": 1, "lines": lines}).record["phones"] == [{"use": "cell", "number": "555"}]


@pytest.mark.parametrize(
    "spec",
    [
        {"split": {"part": -2, "rest": True}},
        {"split": {"separator": "-", "part": 2}},
        {"trim": "true", "case": "lower"},
        {"trim": "-x", "case": "title", "truncate": 3, "default": "none"},
        {"case": "upper", "lookup": {"A": "", "X": "y"}},
        {"replace": {"pattern": "(a)-", "by": "$1 "}, "extract": "[a-z-]+"},
    ],
    ids=json.dumps,
)
@settings(max_examples=15)
@given(
    texts=st.lists(st.text("aX x-ßİ\t\xa0\x1f", min_size=1, max_size=7).filter(lambda t: t == t.strip()) | st.none())
)
def test_a_change_is_the_same_on_one_value_and_on_a_column(spec, texts):
    transformer = Transformer(Transforms.model_validate(spec), {})
    assert transformer.many(pl.Series(texts, dtype=pl.String)).to_list() == list(map(transformer.one, texts))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("died >= born", "died >= birth", "line 16: .*no field 'birth'"),
        ("died >= born", "UPPER(died)", "should be a condition"),
        ("died >= born", "died >= MAX(born)", "sees one row"),
        ("died >= born", "died IN (SELECT born FROM self)", "sees one row"),
        ("died >= born", "CAST(died AS DATE) IS NULL", "STRPTIME"),
        ("died >= born", "died >=", "not valid SQL"),
        ("lookup: sexes", "lookup: sex", "Did you mean 'sexes'"),
        ("default: US", "default: US, required: true", "exactly one of"),
        ('"%d/%m/%Y"', "dd/mm/yyyy", "not a date format"),
        ("column: sex,", "column: sex, constant: F,", "exactly one of"),
    ],
)
def test_a_mistake_is_found_when_the_configuration_is_read(parsed, old, new, message):
    with pytest.raises(ConfigError, match=message):
        parsed(old, new)


def test_changed_columns_stop_with_what_changed(parsed):
    renamed = [name.replace("months", "month").replace("status", "state") for name in CELLS]
    with pytest.raises(InputError, match=r"no column 'months' \(for age\), 'status' \(for filter\).*mean 'month'"):
        SourceMapping(parsed(), "crm").locate(renamed)
    pinned = SourceMapping(parsed("    filter:", f"    columns: {list(CELLS)}\n    filter:"), "crm")
    assert pinned.locate(list(reversed(CELLS)))
    with pytest.raises(InputError, match="has gained the column 'notes'"):
        pinned.locate([*CELLS, "notes"])
