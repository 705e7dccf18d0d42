"""How a section's validator points at the setting that is wrong."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager

Place = tuple[str | int, ...]


class Mistake(ValueError):  # noqa: N818
    """`place` leads from the section that raises it to the setting, so that the message can give its line."""

    def __init__(self, place: Place, problem: str) -> None:
        super().__init__(problem)
        self.place, self.problem = place, problem


@contextmanager
def inside(*place: str | int) -> Iterator[None]:
    """Passes on a mistake that was found in a subsection."""
    try:
        yield
    except Mistake as mistake:
        raise Mistake((*place, *mistake.place), mistake.problem) from None


def must_be_a_name(name: str, *place: str | int) -> None:
    """Such names become files, columns and parts of URLs."""
    if not re.fullmatch(r"(?!_mdm_)\w[\w-]{0,99}", name):
        raise Mistake((*place, name), "a name takes up to 100 letters, digits, '_' and '-'.")


def choices(given: str, valid: Collection[str]) -> str:
    from difflib import get_close_matches

    near = get_close_matches(given.lower(), valid, n=1)
    return (f"Did you mean '{near[0]}'? " if near else "") + f"Valid choices: {', '.join(valid) or 'none'}."


def must_be_one_of(name: str, valid: Collection[str], what: str, *place: str | int) -> None:
    if name not in valid:
        raise Mistake(place, f"there is no {what} '{name}'. {choices(name, valid)}")


def must_name_a_type(entity_type: str | None, entity_types: Collection[str]) -> None:
    """A section need not, in a hub that has only one."""
    if entity_type:
        must_be_one_of(entity_type, entity_types, "entity type", "entity_type")
    elif len(entity_types) > 1:
        raise Mistake((), f"needs the setting 'entity_type': one of {', '.join(entity_types)}.")
