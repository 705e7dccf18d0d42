"""The settings that only an engine can judge, checked while their lines are still known."""

from collections.abc import Iterator
from contextlib import contextmanager

from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.locations import FORMATS
from mdm.model.matching import Matching
from mdm.model.mistakes import Mistake, must_be_one_of
from mdm.model.plugins import load_plugin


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
            child, _, own = path.rpartition(".")
            if field.standardizer:
                with _at("entity_types", name, *(("children", child) if child else ()), "fields", own, "standardizer"):
                    load_plugin("standardizer", field.standardizer, config.folder)
        if entity.matching != Matching():
            from mdm.services.matching.settings import check_matching

            check_matching(entity, "entity_types", name, "matching")
    _check_locales(config)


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
            from mdm.standardize.locale import Locales

            with _at("standardization", "locales"):
                codes = Locales(hub_word_lists(config)).codes
            must_be_one_of(code.lower(), codes, "locale", *place)


@contextmanager
def _at(*place: str | int, hint: str = "") -> Iterator[None]:
    try:
        yield
    except ConfigError as error:
        raise Mistake(place, f"{str(error).rstrip('.')}.{hint}") from None
