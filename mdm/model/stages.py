"""The stages of a load."""

from enum import StrEnum


class Stage(StrEnum):
    """In the order in which they run."""

    EXTRACT = "extract"
    PROFILE = "profile"
    CLEANSE = "cleanse"
    MATCH = "match"
    IMAGE = "image"
    LOAD = "load"
    REPORT = "report"
