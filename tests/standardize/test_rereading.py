from typing import get_args

import pytest

from mdm.model.attributes import Attribute, Origin, kind_of
from mdm.model.config import HubConfig
from mdm.model.fields import Field, FieldType
from mdm.standardize import Conventions, Standardizer
from mdm.standardize.locale import Locale
from mdm.standardize.rereading import ALL_KINDS, KINDS_BY_LIST, kinds_reread
from mdm.standardize.spelling import plan_steps

TEXTS = ["DR JOHN DE LA DOE JR", "12 MAIN ST APT 4, TROY NY 12180", "3 MAR 1961", "www.x.org", "518-555-0101", "f"]


@pytest.mark.parametrize("field_type", get_args(FieldType))
def test_a_kind_consults_no_list_that_is_set_down_as_anothers(field_type, monkeypatch):
    consulted, look_up = set(), Locale.__getitem__
    monkeypatch.setattr(Locale, "__getitem__", lambda locale, name: consulted.add(name) or look_up(locale, name))
    config = HubConfig.model_validate({"entity_types": {"thing": {"fields": {"own": field_type}}}})
    standardizer, origin, kind = Standardizer(config, Conventions()), Origin({field_type: "own"}), kind_of(field_type)
    steps = list(plan_steps(origin, {"own": Field(type=field_type)}, None))
    for text in TEXTS:
        standardizer.record({"system": "a", "own": text}, Attribute("own", kind, [origin]))
        standardizer.spelling.row(steps, {"own": text}, "a")
    assert [name for name in consulted if kind not in KINDS_BY_LIST.get(name, ALL_KINDS)] == []


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({"notes": ["other"]}, set()),
        ({"word_lists": {"common": {"name_placeholders": {"x": "x"}}}}, {"person_name"}),
        ({"word_lists": {"common": {"placeholders": {"x": "x"}}}}, ALL_KINDS),
        ({"pivot_year": 1999}, {"birth_date", "date"}),
        ({"locales": {"a": "fr"}}, ALL_KINDS),
    ],
)
def test_only_the_kinds_that_a_change_touches_are_read_again(change, kinds):
    assert kinds_reread(Conventions(), Conventions(**change)) == kinds
