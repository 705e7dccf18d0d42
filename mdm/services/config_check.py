"""The settings that only an engine can judge, checked while their lines are still known."""

from collections.abc import Iterator, Sequence, Set
from contextlib import contextmanager

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.locations import FORMATS
from mdm.model.matching import Matching
from mdm.model.mistakes import Mistake, inside
from mdm.model.plugins import load_plugin
from mdm.model.views import type_of

_RESPELT_AS_CODES = ("sex", "region", "birth_date", "date")


def check_config(config: HubConfig) -> None:
    for name, source in config.sources.items():
        if source.reader and source.reader not in FORMATS:
            with _at("sources", name, "reader", hint=f" The built-in readers are {', '.join(FORMATS)}."):
                load_plugin("reader", source.reader, config.folder)
    for name, entity in config.entity_types.items():
        for number, rule in enumerate(entity.cleansing.rules):
            if rule.validator:
                with _at("entity_types", name, "cleansing", "rules", number, "validator"):
                    load_plugin("validator", rule.validator, config.folder)
        for path, field in entity.all_fields.items():
            child, _, field_name = path.rpartition(".")
            if field.standardizer:
                with _at(
                    "entity_types", name, *(("children", child) if child else ()), "fields", field_name, "standardizer"
                ):
                    load_plugin("standardizer", field.standardizer, config.folder)
        if entity.matching != Matching():
            from mdm.services.matching.settings import check_matching

            check_matching(entity, "entity_types", name, "matching")
    _check_locales(config)
    _check_filters(config)


def check_locale_option(config: HubConfig) -> None:
    try:
        _check_locales(config)
    except Mistake as mistake:
        raise ConfigError(f"--locale: {mistake.problem}") from None


def _check_locales(config: HubConfig) -> None:
    chosen = {("locale",): config.locale} | {("systems", n, "locale"): s.locale for n, s in config.systems.items()}
    for place, code in chosen.items():
        if code:
            from mdm.standardize.conventions import hub_word_lists
            from mdm.standardize.locale import LOCALE_ADVICE, Locales

            with _at("standardization", "locales"):
                codes = Locales(hub_word_lists(config)).codes
            if code.lower() not in codes:
                raise Mistake(place, f"there is no locale '{code}'. {LOCALE_ADVICE}")


def _check_filters(config: HubConfig) -> None:
    """`none_of: Ohio` would let every entity through, as golden records have `OH`."""
    filters = {("views", name): (view, view.where) for name, view in config.views.items()}
    filters |= {("subscribers", name): (s.view_in(config.views), s.where) for name, s in config.subscribers.items()}
    for place, (view, where) in filters.items():
        entity_type = view.type_in(config.entity_types)
        for number, criteria in enumerate(where):
            for name, criterion in criteria.items():
                if type_of(config.entity_types[entity_type], name) in _RESPELT_AS_CODES:
                    with inside(*place, "where", number, name):
                        _check_spellings(config, entity_type, name, criterion.one_of or (), criterion.wanted)
                        _check_spellings(config, entity_type, name, criterion.none_of or (), criterion.unwanted)


def _check_spellings(config: HubConfig, entity_type: str, name: str, texts: Sequence[str], listed: Set[str]) -> None:
    from mdm.survive.groups import spellings_of

    for text in texts:
        if missed := sorted(
            spelling for spelling in spellings_of(config, entity_type, name, text) if spelling.lower() not in listed
        ):
            raise Mistake((), f"golden records spell '{text}' as '{missed[0]}'. Write that, or both.")


@contextmanager
def _at(*place: str | int, hint: str = "") -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise Mistake(place, f"{str(error).rstrip('.')}.{hint}") from None
