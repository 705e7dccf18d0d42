"""Steps that bring a stored match model to the next format."""

from typing import Any

_STREET = ("same", "close", "other unit", "number mistyped", "same street", "same number", "different")
_LEVELS_BY_PART = {
    "given": (
        "same", "nickname", "typo", "short form", "similar", "middle name", "different", "same initial",
        "other initial", "fits the middle initial", "mistyped nickname",
    ),
    "family": ("same", "typo", "part", "similar", "different"),
    "middle": ("same", "similar", "different", "same initial", "other initial"),
    "place": (
        "same postcode", "same postcode in another city", "postcode mistyped", "same city", "close postcode",
        "different", "same city (no postcode)", "city mistyped", "other city", "same region", "other region",
    ),
    "street": tuple(name + place for place in ("", " (place unknown)", " (other place)") for name in _STREET),
    "words": ("same", "one has more", "reworded", "a word replaced"),
}  # fmt: skip
_LEVELS_BY_COUNT = {
    2: ("same", "different"),
    3: ("same", "typo", "different"),
    4: ("same", "close", "similar", "different"),
    5: ("same", "typo", "different", "two typos", "different but doubtful"),
    8: (
        "same", "day and month swapped", "typo", "close", "two typos", "different", "fits a partial date",
        "clashes with a partial date",
    ),
    11: ("same", *(f"{percent}% alike" for percent in range(90, 0, -10)), "different"),
}  # fmt: skip


def name_the_levels(model: dict[str, Any]) -> dict[str, Any]:
    """Format 1 knew a comparison's levels by their order alone. Its training could take relatives for one person."""

    def levels(comparison: str, count: int) -> tuple[str, ...]:
        of_part = _LEVELS_BY_PART.get(comparison.rpartition(".")[2], ())
        return of_part if len(of_part) == count and "." in comparison else _LEVELS_BY_COUNT[count]

    named = {name: odds | {"levels": levels(name, len(odds["m"]))} for name, odds in model.get("odds", {}).items()}
    return model | {"odds": named, "outdated": True}
