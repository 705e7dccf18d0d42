"""What keeps two records or entities from being linked, whatever their weight.

A safeguard is lifted for a system in which that value is wholly wrong in over 3% of the certain matches, if the system
has too few relatives to be the cause. The run names such systems.

Outside registers, an identifier that is also on another person's record proves no conflict. Nor does any, if over 2.5%
of the data's certain matches differ in it. For an identifier with no `issuer`, the data must first show that they do
not.
"""

from collections.abc import Mapping
from enum import IntEnum


class Bar(IntEnum):
    """From TWINS on, the two may well be different; from CONFLICT on, they cannot be one."""

    NONE = 0
    """Its weight is between the two thresholds."""
    THIN = 1
    """Only an initial and a surname agree; or only a name, against another birth date, identifier or town; or only a
    given name and a birth date; or only a business name; or far less agrees than in the data's usual match."""
    TEMPORARY_NAME = 2
    """One is a newborn's temporary name, and the identifier and birth date do not both agree."""
    AMBIGUOUS = 3
    """A second partner is within 2 bits of the best, and the two partners cannot be one. It shows 50% at most."""
    TWINS = 4
    """The birth date agrees, and the given or middle names differ. A typing error in the given name is enough with one
    more sign, such as another sex or a multiple birth."""
    HOUSEMATES = 5
    """The birth dates or given names are wholly different, or only what relatives share agrees. That includes an
    initial, and a name that only one has Jr after."""
    TWO_PEOPLE = 6
    """One names a couple, a firm or an estate, and the other one person or another couple."""
    BRANCHES = 7
    """The street addresses differ."""
    NEIGHBOURS = 8
    """The names share no word; or they are half alike at most, and neither the address nor the phone is the same."""
    SISTERS = 9
    """A number, a word or the legal form differs."""
    VARIANTS = 10
    """Two things differ in an option, a creator, an identifier, a model number or a word of their titles. Things
    with no name or title differ in anything."""
    REVIEW_RULE = 11
    """One of `matching.rules` says `review`."""
    CONFLICT = 12
    """Generations or birth orders differ, or valid identifiers of one issuer differ by more than two typing errors. In
    a register such as the LEI, any other number conflicts."""
    FORBID_RULE = 13
    """One of `matching.rules` says `forbid`. The pair is not reviewed."""
    SAME_SYSTEM = 14
    """That system is `unique`, or both records are of `reference` systems."""
    JUDGEMENT = 15
    """A steward or a label says so."""
    STATED_RELATIVES = 16
    """A `reference` field of one names the other. The pair is not reviewed."""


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
