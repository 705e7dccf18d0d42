from mdm.model.views import passes
from mdm.services.hub import read_config


def test_a_filter_that_names_a_country_finds_its_code(tmp_path):
    (tmp_path / "mdm.yaml").write_text(
        "entity_types: {firm: {fields: {name: business_name, land: country}}}\n"
        "views: {nordic: {where: {land: [Sweden, Norge]}}, others: {where: {land: {none_of: Sweden}}}}\n"
    )
    config = read_config(tmp_path / "mdm.yaml")
    spec = config.entity_types["firm"]
    found = {
        name: [code for code in ("SE", "NO", "DE") if passes(view.where, spec, {"land": code}, ())]
        for name, view in config.views.items()
    }
    assert found == {"nordic": ["SE", "NO"], "others": ["NO", "DE"]}
