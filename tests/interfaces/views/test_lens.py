from pathlib import Path

import pytest

from mdm.model.config_file import parse_config
from mdm.model.errors import ConfigError
from mdm.services.access.masks import MASK
from mdm.services.views.definition import Lens

CONFIG = """
entity_types:
  person:
    fields: {name: person_name, born: birth_date, ssn: identifier, state: region, income: number}
    children: {cards: {fields: {kind: code, number: identifier}}}
systems: {clinic: {}, lab: {}}
views:
  partner: """
ANN = {"name": "Ann", "born": "03/04/1961", "ssn": "212", "state": "Oh", "cards": [{"kind": "gold", "number": "7"}]}


def lens(view):
    return Lens.named(parse_config(CONFIG + view, Path("mdm.yaml"), {}), "partner")


def test_sensitive_fields_are_masked_unless_the_view_reveals_them():
    assert lens("").shape(ANN | {"dropped": "x"}) == ANN | {
        "ssn": MASK, "income": None, "cards": [{"kind": "gold", "number": MASK}],
    }  # fmt: skip
    chosen = lens("{fields: [ssn, born, cards.number], reveal: all, mask: born}")
    assert chosen.shape(ANN) == {"ssn": "212", "born": MASK, "cards": [{"number": "7"}]}
    assert chosen.revealed == {"ssn", "cards.number"}


@pytest.mark.parametrize(
    ("where", "admitted"),
    [
        ("{state: [OH, IN], system: clinic}", True),
        ("{state: OH, system: lab}", False),
        ("[{state: IN}, {cards.kind: gold}]", True),
        ("{cards.kind: {none_of: GOLD}}", False),
        ("{income: {none_of: 1}}", True),
        ("{income: {min: 0}}", False),
        ("{income: {present: false}, name: {starts_with: an}}", True),
        ("{born: {max: 1961-04-03}}", True),
        ("{born: {max: 1961-03-31}}", False),
    ],
)
def test_a_filter_chooses_entities(where, admitted):
    assert lens(f"{{where: {where}}}").admits(ANN, ["clinic"]) == admitted


@pytest.mark.parametrize(
    ("view", "message"),
    [
        ("{fields: [nam]}", "Did you mean 'name'"),
        ("{where: {state: OH, name: }}", "give a value"),
        ("{where: {state: {one_of: }}}", "give a value"),
        ("{where: {system: labs}}", "Did you mean 'lab'"),
        ("{where: {born: {min: 1/2/1950}}}", "1984-02-29"),
        ("{where: {state: {min: A}}}", "a date or a number"),
        ("{local_ids: billing}", "no system 'billing'"),
    ],
)
def test_a_mistake_is_named_with_its_line(view, message):
    with pytest.raises(ConfigError, match=rf"line 8: views\.partner.*{message}"):
        lens(view)
