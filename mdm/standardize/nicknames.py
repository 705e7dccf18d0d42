"""Nicknames, and the formal names that they may stand for."""

from functools import cache


@cache
def _formal_names() -> dict[str, frozenset[str]]:
    from nicknames import NickNamer

    return {name: frozenset({name, *formal}) for name, formal in NickNamer().canonical_lookup.items()}


def full_forms(given: str) -> frozenset[str]:
    """The formal names that a standardized given name may stand for, itself included."""
    return _formal_names().get(given) or frozenset({given})


@cache
def listed_names() -> frozenset[str]:
    """Every nickname, and every formal name that has one."""
    return frozenset().union(*_formal_names().values())
