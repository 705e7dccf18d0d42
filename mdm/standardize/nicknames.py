"""Nicknames, and the formal names that they may stand for."""

from functools import cache


@cache
def _formal_names() -> dict[str, frozenset[str]]:
    from nicknames import NickNamer

    formal = NickNamer().canonical_lookup

    def is_reversed(name: str, other: str) -> bool:
        """Some pairs are listed both ways round, which would make William and Robert two forms of Bill."""
        return len(other) < len(name) and name in formal.get(other, ())

    return {
        name: frozenset({name, *(other for other in others if not is_reversed(name, other))})
        for name, others in formal.items()
    }


def full_forms(given: str) -> frozenset[str]:
    """The formal names that a standardized given name may stand for, itself included."""
    return _formal_names().get(given) or frozenset({given})


@cache
def listed_names() -> frozenset[str]:
    """Every nickname, and every formal name that has one."""
    return frozenset().union(*_formal_names().values())
