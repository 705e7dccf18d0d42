"""Business names."""

from mdm.match.comparators.text import TextComparator


class BusinessNameComparator(TextComparator):
    role = "business_name"
