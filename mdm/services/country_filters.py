"""Golden records hold a country's code, so a filter that names a country stands for its code too."""

from collections.abc import Sequence

from mdm.model.config import HubConfig
from mdm.model.views import Criterion, View, Where, type_of


def with_country_codes(config: HubConfig) -> HubConfig:
    views = {
        name: view.model_copy(update={"where": _coded(config, view, view.where)}) for name, view in config.views.items()
    }
    subscribers = {
        name: subscriber.model_copy(update={"where": _coded(config, subscriber.view_in(views), subscriber.where)})
        for name, subscriber in config.subscribers.items()
    }
    return config.model_copy(update={"views": views, "subscribers": subscribers})


def _coded(config: HubConfig, view: View, where: Where) -> Where:
    def coded(field: str, criterion: Criterion) -> Criterion:
        entity_type = view.type_in(config.entity_types)
        if type_of(config.entity_types[entity_type], field) != "country":
            return criterion
        lists = {"one_of": criterion.one_of, "none_of": criterion.none_of}
        spelt = {name: _with_spellings(config, entity_type, field, texts) for name, texts in lists.items() if texts}
        return Criterion.model_validate(criterion.model_dump(exclude_none=True) | spelt)

    return [{field: coded(field, criterion) for field, criterion in criteria.items()} for criteria in where]


def _with_spellings(config: HubConfig, entity_type: str, field: str, texts: Sequence[str]) -> list[str]:
    from mdm.survive.groups import spellings_of

    listed = {text.lower() for text in texts}
    spellings = {spelling for text in texts for spelling in spellings_of(config, entity_type, field, text)}
    return [*texts, *sorted(spelling for spelling in spellings if spelling.lower() not in listed)]
