"""Which kinds of value two sets of conventions may read or spell differently."""

from collections.abc import Mapping
from typing import get_args

from mdm.model.attributes import Kind, kind_of
from mdm.model.plain_values import DATES
from mdm.standardize.conventions import Conventions

ALL_KINDS: frozenset[Kind] = frozenset(get_args(Kind))
DATE_KINDS: frozenset[Kind] = frozenset(map(kind_of, DATES))


def _lists(names: str, *kinds: Kind) -> dict[str, frozenset[Kind]]:
    return dict.fromkeys(names.split(), frozenset(kinds))


KINDS_BY_LIST: Mapping[str, frozenset[Kind]] = {
    **_lists("name_placeholders full_name_placeholders name_spellings particles particles_also_names", "person_name"),
    **_lists("unidentified_words code_words code_words_also_names name_conjunctions", "person_name"),
    **_lists("newborn_words newborn_words_also_names newborn_openings leading_family_names", "person_name"),
    **_lists("leading_family_names_also_names inner_names name_syllables names_of_bodies", "person_name"),
    **_lists("business_placeholders business_words trading_as", "business_name"),
    **_lists("address_placeholders street_types street_types_also_names regions units po_boxes", "address"),
    **_lists("phone_placeholders", "phone"),
    **_lists("email_placeholders", "email"),
    **_lists("website_placeholders shared_hosts", "website"),
    **_lists("identifier_placeholders", "identifier"),
    **_lists("date_placeholders months", *DATE_KINDS),
    **_lists("sexes", "sex"),
}
"""The only kinds that consult a word list. Any kind may consult the others."""


def kinds_reread(before: Conventions, after: Conventions) -> frozenset[Kind]:
    if (before.locale, before.locales) != (after.locale, after.locales):
        return ALL_KINDS
    old, new = (
        {(code, name): entries for code, lists in config.word_lists.items() for name, entries in lists.items()}
        for config in (before, after)
    )
    edited = [KINDS_BY_LIST.get(key[1], ALL_KINDS) for key in old | new if old.get(key) != new.get(key)]
    dated = (before.date_orders, before.pivot_year) != (after.date_orders, after.pivot_year)
    return frozenset[Kind]().union(*edited, DATE_KINDS if dated else ())
