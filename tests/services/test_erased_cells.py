"""An erased record's id leaves a source's row, whatever the shape in which the source states it."""

import polars as pl
import pytest
import yaml

from mdm.model.relations import all_references
from mdm.model.rows import POSITION
from mdm.pipelines.intake.screening import Screen
from mdm.quality.mapping import SourceMapping
from mdm.services.erasure_ledger.erased_cells import ErasedCells
from mdm.services.erasure_ledger.marks import Marks
from mdm.services.hub import Hub

PARTNERS = {"each": "links", "when": "kind = 'partner'", "fields": {"partner": "to"}}
SHAPES = {
    "a column": ({"parent": "up"}, None, {"up": "17", "floor": "17"}, {"up": None}),
    "numbered columns": ({}, {"partner": "p_{n}"}, {"p_1": "1", "p_2": "17", "floor": "17"}, {"p_2": None}),
    "separated": (
        {}, {"each": "all", "separator": ";", "fields": {"partner": "value"}},
        {"all": "1; 17;170", "note": "17;5"}, {"all": "1;170"},
    ),
    "a list": (
        {}, PARTNERS, {"links": '[{"kind":"floor","to":"17"},{"kind":"partner","to":"17"}]'},
        {"links": '[{"kind":"floor","to":"17"},{"kind":"partner"}]'},
    ),
    "a lone item": ({}, PARTNERS, {"links.kind": "partner", "links.to": "17"}, {"links.to": None}),
    "a place in a list": (
        {"parent": "ups[0]"}, None, {"ups": '[{"value":"17"},{"value":"3"}]'},
        {"ups": '[{"erased":"true"},{"value":"3"}]'},
    ),
    "two columns": ({"parent": {"sql": "coalesce(a, b)"}}, None, {"a": "17", "b": "17"}, {"a": None, "b": None}),
    "a condition": ({"parent": {"sql": "CASE WHEN floor = '17' THEN up END"}}, None, {"floor": "17", "up": "3"}, {}),
    "two halves": ({"parent": {"sql": "concat(a, b)"}}, None, {"a": "1", "b": "7"}, {"a": None, "b": None}),
}  # fmt: skip


def hub_with(folder, fields, partners):
    company = {"fields": {"name": "business_name", "parent": "reference"}}
    company["children"] = {"partners": {"fields": {"partner": "reference"}}}
    source = {"system": "erp", "path": "erp.csv", "id": "id", "fields": {"name": "name", **fields}}
    source |= {"entity_type": "company", "children": {"partners": [partners]} if partners else {}}
    config = {"entity_types": {"company": company}, "systems": {"erp": None}, "sources": {"erp": source}}
    (folder / "mdm.yaml").write_text(yaml.safe_dump(config))
    return Hub.open(folder)


@pytest.mark.parametrize(("fields", "partners", "cells", "changed"), SHAPES.values(), ids=SHAPES)
def test_only_the_value_that_names_it_leaves_an_extract(tmp_path, monkeypatch, fields, partners, cells, changed):
    hub = hub_with(tmp_path, fields, partners)
    (marks := Marks(hub, "company")).add_record("erp", "17")
    monkeypatch.setattr("mdm.pipelines.intake.screening.standing_marks", lambda _: {"company": marks})
    rows = [{"id": "5", "name": "Norvo"} | dict.fromkeys(cells), {"id": "6", "name": "Trelling"} | cells]
    extract = pl.DataFrame([row | {"_mdm_problem": None, "_mdm_text": None} for row in rows]).cast(pl.String)
    screened = Screen(hub, "erp")(extract.with_row_index(POSITION))
    assert screened[[*rows[0]]].to_dicts() == [rows[0], rows[1] | changed]


def test_it_leaves_a_write_that_is_still_nested(tmp_path):
    config = hub_with(tmp_path, {}, PARTNERS).config
    references = all_references("company", config.entity_types["company"])
    cells = ErasedCells(SourceMapping(config, "erp"), references, lambda *name: name == ("company", "erp", "17"))
    links = [{"kind": "partner", "to": 17}, {"kind": "partner", "to": 1}]
    assert cells.emptied({"floor": 17, "links": links}) == {"floor": 17, "links": [links[0] | {"to": None}, links[1]]}
