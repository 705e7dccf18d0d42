"""What keeps two records or entities from being linked, whatever their weight."""

from collections.abc import Mapping
from enum import IntEnum


class Bar(IntEnum):
    """From TWINS on, the two may well be different; from CONFLICT on, they cannot be one."""

    NONE = 0
    THIN = 1
    AMBIGUOUS = 2
    TWINS = 3
    HOUSEMATES = 4
    BRANCHES = 5
    NEIGHBOURS = 6
    VARIANTS = 7
    REVIEW_RULE = 8
    CONFLICT = 9
    FORBID_RULE = 10
    SAME_SYSTEM = 11
    JUDGEMENT = 12


REASONS: Mapping[int, str] = {
    Bar.NONE: "below the match threshold",
    Bar.THIN: "too little evidence",
    Bar.AMBIGUOUS: "fits more than one entity",
    Bar.TWINS: "possible twins",
    Bar.HOUSEMATES: "possibly two people of one household",
    Bar.BRANCHES: "possible branches",
    Bar.NEIGHBOURS: "possible neighbours",
    Bar.VARIANTS: "possible variants",
    Bar.REVIEW_RULE: "a rule asks for review",
    Bar.CONFLICT: "conflicting values",
    Bar.FORBID_RULE: "a rule forbids the match",
    Bar.SAME_SYSTEM: "both hold a record of a duplicate-free system",
    Bar.JUDGEMENT: "judged to be different",
}
