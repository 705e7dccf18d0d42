"""What keeps two records or entities from being linked, whatever their weight."""

from collections.abc import Mapping
from enum import IntEnum


class Bar(IntEnum):
    """From TWINS on, the two may well be different; from CONFLICT on, they cannot be one."""

    NONE = 0
    THIN = 1
    TEMPORARY_NAME = 2
    AMBIGUOUS = 3
    TWINS = 4
    HOUSEMATES = 5
    TWO_PEOPLE = 6
    BRANCHES = 7
    NEIGHBOURS = 8
    SISTERS = 9
    VARIANTS = 10
    REVIEW_RULE = 11
    CONFLICT = 12
    FORBID_RULE = 13
    SAME_SYSTEM = 14
    JUDGEMENT = 15
    STATED_RELATIVES = 16


REASONS: Mapping[int, str] = {
    Bar.NONE: "below the match threshold",
    Bar.THIN: "too little evidence",
    Bar.TEMPORARY_NAME: "a temporary name",
    Bar.AMBIGUOUS: "fits more than one entity",
    Bar.TWINS: "possible twins",
    Bar.HOUSEMATES: "possibly two people of one household",
    Bar.TWO_PEOPLE: "two people in one name",
    Bar.BRANCHES: "possible branches",
    Bar.NEIGHBOURS: "possible neighbours",
    Bar.SISTERS: "possible sister companies",
    Bar.VARIANTS: "possible variants",
    Bar.REVIEW_RULE: "a rule asks for review",
    Bar.CONFLICT: "conflicting values",
    Bar.FORBID_RULE: "a rule forbids the match",
    Bar.SAME_SYSTEM: "both hold a record of a duplicate-free system",
    Bar.JUDGEMENT: "judged to be different",
    Bar.STATED_RELATIVES: "one names the other as a relative",
}

FORBIDDING = (REASONS[Bar.FORBID_RULE], REASONS[Bar.STATED_RELATIVES])
"""The reasons for which a pair is not even reviewed, though nobody has judged it."""
