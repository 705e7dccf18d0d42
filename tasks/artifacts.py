"""What a run shows in Prefect's UI. Counts and reasons only: never a value from a row."""

from collections.abc import Mapping
from typing import Any, cast
from uuid import UUID

from mdm.tasks.markdown import table, text
from prefect.artifacts import create_markdown_artifact, create_progress_artifact, update_progress_artifact

from mdm.services.matching.self_check import SelfCheck


def publish(key: str, *sections: str) -> None:
    """The key takes lower-case letters, digits and dashes. The UI keeps each key's history."""
    create_markdown_artifact("\n\n".join(filter(None, sections)), key=key)


def cleansing_tables(sources: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """From each source's `SourceCounts`."""
    counts = ("read", "good", "rejected", "collapsed", "filtered")
    outcomes = {"reasons": "rejected", "blanked": "blanked", "warnings": "warned"}
    totals = ([name, *(source[count] for count in counts)] for name, source in sources.items())
    reasons = (
        [name, outcome, reason, rows]
        for name, source in sources.items()
        for tally, outcome in outcomes.items()
        for reason, rows in source[tally].items()
    )
    return [
        table("Rows", ["Source", *map(str.title, counts)], totals),
        table("Reasons", ["Source", "Outcome", "Reason", "Rows"], reasons),
    ]


def matching_tables(entity_type: str, summary: Mapping[str, Any]) -> list[str]:
    """From a `MatchSummary`."""
    counts = {
        "Records": "records",
        "Entities": "entities",
        "Pairs compared": "pairs",
        "Assumed matches": "assumed_matches",
        "Potential duplicates": "potential_duplicates",
    }
    sizes = [(int(size), entities) for size, entities in summary["cluster_sizes"].items()]
    return [
        table(f"Matching of {entity_type}", list(counts), [[summary[name] for name in counts.values()]]),
        table("Entities by size", ["Records", "Entities"], sizes),
        table("Keys", ["Key", "Blocks", "Pairs"], ([k["name"], k["blocks"], k["pairs"]] for k in summary["keys"])),
        *map(text, summary["notes"]),
        # Its EUIDs are not settled until the image is made.
        *map(text, SelfCheck(**summary["check"]).lines()[:1]),
    ]


class ProgressBar:
    def __init__(self, description: str) -> None:
        self._id = cast(UUID, create_progress_artifact(0, description=description))

    def __call__(self, percent: float, description: str) -> None:
        update_progress_artifact(self._id, percent, description)
