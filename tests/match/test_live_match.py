import pytest

from mdm.match.model import MatchModel
from mdm.model.config import HubConfig
from mdm.services.matching.live import LiveMatcher, starter_model

ANN = {"given_name": "Ann", "family_name": "Veldkamp", "birth_date": "1971-04-23", "postcode": "03431"}
THINGS = {
    "person": [ANN, ANN | {"given_name": "Annie"}, ANN | {"given_name": "Piet", "birth_date": "1968-12-30"}],
    "organization": [
        {"name": name, "address": "14 Mill St", "postcode": "01852"}
        for name in ("Hearth & Crumb LLC", "Hearth and Crumb", "Quill Tax Advisers")
    ],
    "product": [
        {"name": f"Norvo coffee maker {model}", "brand": "Norvo"} for model in ("NV-DC1200B", "NVDC1200B", "NV-DC900W")
    ],
}


@pytest.mark.parametrize("template", THINGS)
def test_a_hub_that_was_never_loaded_can_match(template):
    config = HubConfig(entity_types={template: {"template": template}}, systems={"shop": {}})
    model = MatchModel.model_validate_json(starter_model(config, template).model_dump_json())
    matcher = LiveMatcher(config, template, model)
    records = [matcher.standardize({"system": "shop", **record}) for record in THINGS[template]]
    keys = matcher.keys(records)
    assert keys[0] & keys[1]
    pool = matcher.pool(records, ["shop"] * 3)
    pairs = [(0, 1), (0, 2), (1, 2)]
    assert pool.resolve([0, 1, 2], pairs).label.tolist() == [0, 0, 2]
    assert pool.resolve([0, 1, 2], pairs, [(0, 1)]).label.tolist() == [0, 1, 2]
    same, other = pool.explain([([0], [1]), ([0, 1], [2])])
    assert same.probability > 0.9
    assert other.bar or other.probability < 0.1
