"""The report of a load. It is made from counts and EUIDs alone, so it holds no personal data."""

from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel

from mdm.model.stages import Stage
from mdm.pipelines.manifest import Manifest
from mdm.reports.page import render
from mdm.services.hub import Hub
from mdm.services.matching.self_check import SelfCheck
from mdm.services.replacing import write_text

_LARGE = 10


class SourceBalance(BaseModel):
    name: str
    read: int
    good: int
    rejected: int
    collapsed: int
    filtered: int
    reasons: dict[str, int]


class MatchCounts(BaseModel):
    """The part of a `MatchSummary` that the report shows."""

    records: int
    entities: int
    pairs: int
    potential_duplicates: int
    match_threshold: float
    duplicate_threshold: float
    histogram: list[tuple[float, int]]
    cluster_sizes: dict[int, int]
    check: SelfCheck = SelfCheck()


class LoadReport(BaseModel):
    page: Path
    loaded: bool
    """False while the image waits for sign-off."""
    image: str
    sources: list[SourceBalance]
    matches: dict[str, MatchCounts]
    seconds: dict[str, float]
    notes: list[str]


def write_report(hub: Hub, image: Manifest, *, loaded: bool, load_seconds: float | None) -> LoadReport:
    summary = image.summary
    seconds = summary["seconds"] | {Stage.IMAGE: image.seconds}
    report = LoadReport(
        page=hub.reports / "load.html",
        loaded=loaded,
        image=image.content,
        sources=[SourceBalance(name=name, **counts) for name, counts in summary["sources"].items()],
        matches=summary["matches"],
        seconds=seconds if load_seconds is None else seconds | {Stage.LOAD: load_seconds},
        notes=summary["notes"] + [note for match in summary["matches"].values() for note in match["notes"]],
    )
    reasons = Counter({f"{s.name}: {reason}": count for s in report.sources for reason, count in s.reasons.items()})
    page = render(
        "load.html",
        report=report,
        hub=hub.folder.name,
        written=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        reasons=reasons.most_common(),
        sizes={name: _sizes(match) for name, match in report.matches.items()},
        weights={name: _weights(match) for name, match in report.matches.items()},
    )
    write_text(report.page, page)
    return report


def _sizes(match: MatchCounts) -> list[tuple[str, int]]:
    counts: Counter[int] = Counter()
    for size, count in match.cluster_sizes.items():
        counts[min(size, _LARGE)] += count
    return [(f"{size}{'+' * (size == _LARGE)}", counts[size]) for size in range(1, max(counts, default=0) + 1)]


def _weights(match: MatchCounts) -> tuple[list[tuple[str, int]], list[tuple[str, float]]]:
    """The histogram's columns, and where the thresholds fall among them."""
    edges = [edge for edge, _ in match.histogram]
    columns = [(f"{edge:g}", count) for edge, count in match.histogram]
    if len(edges) < 2:
        return columns, []
    thresholds = {"review": match.duplicate_threshold, "match": match.match_threshold}
    return columns, [(name, (weight - edges[0]) / (edges[1] - edges[0])) for name, weight in thresholds.items()]
