"""The reports that are sums: activity, errors by system, stewards' throughput, precision and alerts."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from mdm.admin.reporting.alerts import read_alerts
from mdm.admin.reporting.census import Census, SystemCensus, TypeCensus
from mdm.admin.reporting.periods import ReportPeriod, read_tallies
from mdm.admin.reporting.precision import precisions
from mdm.interfaces.master_index import MasterIndex
from mdm.services.live.commands import DECISIONS
from mdm.store.figures import confirmed_by_steward
from mdm.store.models import is_empty

ACTIVITY = {
    "additions": "Added", "updates": "Updated", "deletes": "Deleted", "deactivations": "Deactivated",
    "reactivations": "Reactivated", "assumed_matches": "Assumed matches", "duplicates": "Potential duplicates",
    "held_updates": "Held updates", "merges": "Merges", "unmerges": "Unmerges and splits", "rejected": "Rejected rows",
}  # fmt: skip
MEASURES = ACTIVITY | {"refused": "Refused writes"}
_WORK = {
    "Potential duplicates": ("decide_duplicate",),
    "Held updates": ("decide_held",),
    "Matches confirmed": ("confirm_match",),
    "Entities confirmed": ("confirm_entity",),
    "Matches undone": ("undo_match",),
    "Merges": ("merge", "merge_records", "link_records"),
    "Unmerges and splits": ("unmerge", "unmerge_record", "split", "unlink_records"),
    "Locks": ("lock", "unlock", "decide_relationship"),
    "Taken back": ("undo",),
}


@dataclass(frozen=True)
class ReportTable:
    headings: Sequence[str]
    rows: Sequence[Sequence[object]]


def series(
    master: MasterIndex, entity_type: str, period: ReportPeriod, measures: Sequence[str]
) -> dict[str, list[int]]:
    """Each measure's number in each step of the period."""
    counts = Counter[tuple[object, str]]()
    for (step, measure, _), number in read_tallies(master.access.database, entity_type, period, measures).items():
        counts[step, measure] += number
    steps = period.steps
    return {measure: [counts[step, measure] for step in steps] for measure in measures}


def activity(master: MasterIndex, entity_type: str, period: ReportPeriod) -> ReportTable:
    columns = series(master, entity_type, period, list(ACTIVITY)).values()
    rows = list(zip(map(period.label, period.steps), *columns, strict=True))
    return ReportTable([period.step.capitalize(), *ACTIVITY.values()], rows[::-1])


def errors(master: MasterIndex, entity_type: str, period: ReportPeriod, census: TypeCensus) -> ReportTable:
    counts = _by_subject(master, entity_type, period, ["rejected", "refused"])
    rows = []
    for system in sorted({*master.hub.config.systems, *census.systems, *(subject for subject, _ in counts)}):
        counted = census.systems.get(system, SystemCensus())
        reasons = "; ".join(f"{reason} ({number:,})" for reason, number in counted.reasons.items())
        rejected, refused = counts[system, "rejected"], counts[system, "refused"]
        rows.append((system, rejected, refused, counted.rejected_rows, counted.dead_letters, reasons))
    headings = ["Rows rejected", "Writes refused", "Rejected rows now", "Dead letters now", "Commonest reasons now"]
    return ReportTable(["System", *headings], rows)


def throughput(master: MasterIndex, entity_type: str, period: ReportPeriod) -> ReportTable:
    counts = _by_subject(master, entity_type, period, DECISIONS)
    for actor, number in _confirmed(master, entity_type, period).items():
        counts[actor, "confirm_match"] = number
    stewards = {actor for actor, _ in counts}
    work = {actor: [sum(counts[actor, kind] for kind in kinds) for kinds in _WORK.values()] for actor in stewards}
    order = sorted(stewards, key=lambda actor: (-sum(work[actor]), actor))
    return ReportTable(["Steward", "Decisions", *_WORK], [(actor, sum(work[actor]), *work[actor]) for actor in order])


def precision(master: MasterIndex, entity_type: str) -> ReportTable:
    with master.live.database.reading() as connection:
        found = precisions(connection, entity_type)
    rows = [
        (str(precision.model_id), "active" if precision.active else "retired", precision.sampled, precision.wrong,
         precision.estimate, *(precision.interval or (None, None)), precision.chosen)
        for precision in found
        if precision.sampled or precision.chosen
    ]  # fmt: skip
    bounds = "Lower bound (95%)", "Upper bound (95%)"
    return ReportTable(["Model", "State", "Sampled", "Wrong", "Precision", *bounds, "Other reviews, not counted"], rows)


def alerts(master: MasterIndex, entity_type: str, census: Census | None) -> ReportTable:
    readings = [alert for alert in read_alerts(master, census) if alert.entity_type == entity_type] if census else []
    rows = [
        (reading.subject, reading.limit, reading.shown(reading.value), "raised" if reading.raised else "clear")
        for reading in readings
    ]
    return ReportTable(["Measure", "Raised when", "Now", "State"], rows)


def _by_subject(
    master: MasterIndex, entity_type: str, period: ReportPeriod, measures: Sequence[str]
) -> Counter[tuple[str, str]]:
    counts = Counter[tuple[str, str]]()
    for (_, measure, subject), number in read_tallies(master.access.database, entity_type, period, measures).items():
        counts[subject, measure] += number
    return counts


def _confirmed(master: MasterIndex, entity_type: str, period: ReportPeriod) -> Mapping[str, int]:
    """Confirming a match changes nothing, so the history does not have it."""
    with master.live.database.reading() as connection:
        return {} if is_empty(connection) else dict(confirmed_by_steward(connection, entity_type, *period.times))
