"""Relatives, twins and namesakes.

An address, a phone, a surname or a guardian can show that two people are related, and no amount of them shows more.
The individual's own values decide between related and the same.
"""

from mdm.match.bars import Bar
from mdm.match.levels import Role
from mdm.match.model import MatchModel
from mdm.match.safeguards.base import Holds, Pairs

_BESIDES_A_NAME: tuple[Role, ...] = (
    "birth_date", "identifier", "place", "street", "phone", "email", "website", "relative", "business_name", "other",
)  # fmt: skip


def hold_relatives(pairs: Pairs, model: MatchModel) -> Holds:
    if "given" in pairs.index.roles or "birth_date" in pairs.index.roles:
        # A file may hold companies beside people.
        of_people = pairs.within("given", 0) | pairs.within("family", 0) | ~pairs.within("business_name", 0)
        yield from ((reason, held & of_people) for reason, held in _holds(pairs, model))


def _holds(pairs: Pairs, model: MatchModel) -> Holds:
    same_number, same_date = pairs.within("identifier", 1), pairs.within("birth_date", 0.5)
    same_name, other_date = pairs.within("given", 0.5), pairs.differ("birth_date")
    # An initial and a surname are nobody in particular. Nor does a whole name outweigh another date, number or town.
    by_name = pairs.within("given", 0.55) & ~other_date & ~pairs.differ("identifier") & ~pairs.differ("place")
    # Many have two mailboxes or two phones. Another of both, or another employer or job, suggests a namesake.
    by_name &= ~(pairs.differ("email") & pairs.differ("phone")) & ~pairs.differ_collectively()
    by_name &= ~pairs.at("email", "another number") & ~pairs.differ("other")
    yield Bar.THIN, ~by_name & ~pairs.any_within(_BESIDES_A_NAME, 0.4)
    if not model.settings.weighs_rivals:
        return
    other_name = pairs.within("given", 0, 0.49) & ~same_name
    other_sex, other_middle = (pairs.differ(role) & ~pairs.unreliable(role) for role in ("sex", "middle"))
    of_several = pairs.at("multiple_birth", "both multiple", "different")
    names_are_reliable, dates_are_reliable = ~pairs.unreliable("given") | of_several, ~pairs.unreliable("birth_date")
    other_family = pairs.differ("family") & names_are_reliable

    # Many people have one given name and birth date. Whoever changed their surname has kept more than a town.
    kept = pairs.any_personal((role for role in _BESIDES_A_NAME if role not in ("birth_date", "place")), 0.5)
    kept |= pairs.at("place", "same postcode")
    yield Bar.THIN, other_family & ~(same_name & kept) & ~same_number

    # A spouse's or a parent's number gets onto forms, so an identifier needs an individual's value beside it.
    yield Bar.HOUSEMATES, ~same_name & ~same_date & (names_are_reliable & ~same_number | other_sex)
    # Even where both are often wrong, it takes the number, the surname and the home to outweigh a name and a date.
    all_else = same_number & pairs.within("family", 0.5) & pairs.within("street", 0.3) & ~dates_are_reliable
    yield Bar.HOUSEMATES, other_name & ~same_date & (names_are_reliable | other_date & ~all_else)
    yield Bar.HOUSEMATES, other_date & ~(same_name & same_number) & (dates_are_reliable | ~same_name & ~same_number)

    yield Bar.HOUSEMATES, pairs.differ("age") & ~same_date & ~(same_name & same_number)

    # Twins' names may be a letter apart, or differ only in the second, so one more difference is enough.
    second_sign = other_sex | other_middle | of_several
    next_number = pairs.at("identifier", "next number", "two typos") & names_are_reliable
    named_apart = other_name & (names_are_reliable & ~same_number | second_sign | other_family)
    named_alike = pairs.within("given", 0.5, 0.84) & (second_sign | next_number)
    unnamed = ~pairs.within("given", 0) & second_sign
    second_name = other_middle & pairs.at("middle", "different")
    twins = named_apart | (named_alike | unnamed | second_name) & ~same_number
    # One number is often entered for both of a multiple birth.
    yield Bar.TWINS, (twins | named_alike & of_several) & same_date
    yield Bar.HOUSEMATES, twins & ~same_date
