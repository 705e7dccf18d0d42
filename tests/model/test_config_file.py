from pathlib import Path

import pytest

from mdm.model.config_file import parse_config
from mdm.model.errors import ConfigError
from mdm.services.config_check import check_config

GOOD = """\
version: 1
euid: {prefix: P, length: 8}
entity_types:
  person:
    fields:
      name: person_name
      country: country
    children:
      phones:
        subtype: use
        fields: {use: code, number: phone}
    cleansing:
      rules:
        - {field: country, one_of: [NO, 007]}
systems:
  crm:
sources:
  crm:
    system: crm
    entity_type: person
    path: crm.csv
    fields:
      name: [first, last]
    children:
      phones:
        - {use: {constant: home}, number: tel}
"""


def parse(text, **environment):
    return parse_config(text, Path("mdm.yaml"), environment, check_config)


def test_values_mean_what_their_setting_says_and_not_what_yaml_guesses():
    config = parse(GOOD)
    assert config.entity_types["person"].cleansing.rules[0].one_of == ["NO", "007"]
    assert (config.euid.prefix, config.euid.length) == ("P", 8)
    assert config.sources["crm"].fields["name"].columns == ["first", "last"]


@pytest.mark.parametrize(
    ("right", "wrong", "line", "advice"),
    [
        ("version: 1", "version: 2", 1, "which a newer release wrote"),
        ("length: 8", "length: two", 2, "valid integer"),
        ("length: 8", "check_digit: lunh", 2, "Did you mean 'luhn'? Valid choices: luhn, none"),
        ("name: person_name", "name: persn_name", 6, "Did you mean 'person_name'"),
        ("name: person_name", "name: {type: string, mach: false}", 6, "Did you mean 'match'"),
        ("country: country", "name: country", 7, "is set twice"),
        ("country: country", "system: country", 7, "is taken"),
        ("subtype: use", "subtype: usage", 10, "Valid choices: use, number"),
        ("field: country", "field: land", 14, "Valid choices: name, country, phones.use, phones.number"),
        ("one_of: [NO, 007]", "pattern: '(a'", 14, "not a valid pattern"),
        ("one_of: [NO, 007]", "on_failure: warn", 14, "exactly one of: required, valid"),
        ("one_of: [NO, 007]", "validator: 'nowhere.py:f'", 14, "cannot be loaded"),
        ("systems:\n  crm:", "systems:\n  crm: {locale: uss}", 16, "ISO 3166 code"),
        ("sources:", "sorces:", 17, "Did you mean 'sources'"),
        ("    path: crm.csv\n", "", 18, "needs either 'path', or 'database'"),
        ("system: crm", "system: erp", 19, "no system 'erp'. Valid choices: crm"),
        ("path: crm.csv", "path: ${DATA}/crm.csv", 21, "environment variable DATA"),
        ("path: crm.csv", "path: a: b", 21, "not valid YAML"),
        ("name: [first, last]", "nmae: first", 23, "Did you mean 'name'"),
        ("number: tel", "numbr: tel", 26, "Did you mean 'number'"),
    ],
)
def test_a_mistake_is_reported_with_its_line_and_the_valid_choices(right, wrong, line, advice):
    with pytest.raises(ConfigError) as caught:
        parse(GOOD.replace(right, wrong))
    assert f"mdm.yaml, line {line}:" in str(caught.value)
    assert advice in str(caught.value)


def test_secrets_come_from_the_environment_and_stay_out_of_messages():
    text = GOOD + "database: postgresql://u:${SECRET}@${HOST:-db}/$${x}\n"
    assert parse(text, SECRET="hunter2").database == "postgresql://u:hunter2@db/${x}"
    with pytest.raises(ConfigError) as caught:
        parse(GOOD.replace("length: 8", "length: '${SECRET}'"), SECRET="hunter2")
    assert "hunter2" not in str(caught.value)


def test_a_template_gives_fields_that_the_hub_can_add_to_and_replace():
    text = "entity_types:\n  part:\n    template: product\n    fields: {colour: string, model: string}\n"
    fields = parse(text).entity_types["part"].fields
    assert (fields["price"].type, fields["colour"].type, fields["model"].type) == ("number", "string", "string")


@pytest.mark.parametrize(
    "text",
    ["", "- a", "a: &a [*a]", "l0: &l0 [x, x]\n" + "".join(f"l{n + 1}: &l{n + 1} [*l{n}, *l{n}]\n" for n in range(25))],
    ids=["empty", "a list", "holds itself", "doubles at each line"],
)
def test_a_file_that_is_no_configuration_is_refused(text):
    with pytest.raises(ConfigError, match=r"mdm\.yaml holds"):
        parse(text)


def test_a_filter_that_misses_the_golden_spelling_is_refused():
    view = GOOD.replace("country", "region") + "views:\n  abroad:\n    where: {region: {none_of: %s}}\n"
    with pytest.raises(ConfigError, match=r"line 29: views.abroad.where.*spell 'Ohio' as 'OH'"):
        parse(view % "Ohio")
    assert parse(view % "[Ohio, oh, Bayern]").views
    assert parse(
        (view % "Ohio").replace("    cleansing:", "    survivorship: {as_typed: region}\n    cleansing:")
    ).views
