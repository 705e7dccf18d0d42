"""The tasks of a change of rules and of a back-out. A retry is safe, as each commits whole or not at all."""

from pathlib import Path

from mdm.tasks.artifacts import publish
from mdm.tasks.markdown import table, text
from mdm.tasks.stage import Progress, stage_task

from mdm.pipelines.rule_changes import applying, backout, planning, rollback
from mdm.pipelines.rule_changes.ledger import Entry
from mdm.pipelines.rule_changes.plan import REPORT, VERDICTS, Plan
from mdm.services.hub import Hub


@stage_task("plan")
def make_plan(hub: Path, retrain: bool) -> Plan:
    progress, opened = Progress("plan"), Hub.open(hub)
    plan = planning.make_plan(opened, progress, retrain=retrain)
    headline = "No changes." if plan.is_empty else f"Plan {plan.plan_id}. Its report is {opened.reports / REPORT}."
    sections = [text(headline)]
    for name, entity_type in plan.entity_types.items():
        sections += [
            table(f"Edited: {name}", ["Setting"], ([edit.setting] for edit in entity_type.edits)),
            table(f"Changes: {name}", ["Change", "Count"], () if entity_type.is_empty else entity_type.counts.items()),
            table(f"Judgements: {name}", VERDICTS, entity_type.verdicts),
            *map(text, entity_type.notes),
        ]
    publish("plan", *sections, *map(text, plan.notes))
    progress.done(headline)
    return plan


@stage_task("apply")
def apply_plan(hub: Path, plan_id: str) -> Entry | None:
    progress = Progress("apply")
    if entry := applying.apply_plan(Hub.open(hub), progress, plan_id or None):
        return _published(entry, progress)
    progress.done("There is nothing to apply.")
    return None


@stage_task("find the plan")
def plan_to_apply(hub: Path) -> str:
    return applying.plan_to_apply(Hub.open(hub))


@stage_task("find the last apply")
def plan_to_roll_back(hub: Path) -> str:
    return rollback.plan_to_roll_back(Hub.open(hub))


@stage_task("roll back")
def roll_back(hub: Path, plan_id: str) -> Entry:
    progress = Progress("rollback")
    return _published(rollback.roll_back(Hub.open(hub), progress, plan_id), progress)


@stage_task("back out")
def back_out(hub: Path, run: int, system: str) -> Entry:
    progress = Progress("backout")
    return _published(backout.back_out(Hub.open(hub), progress, run_id=run or None, system=system or None), progress)


def _published(entry: Entry, progress: Progress) -> Entry:
    publish(entry.kind, text(outcome(entry)), table("Written", ["Change", "Count"], entry.details.done.counts.items()))
    progress.done(outcome(entry))
    return entry


def outcome(entry: Entry) -> str:
    """Only an entry that was read back from the ledger has a time."""
    earlier = entry.committed_at and f" That was committed earlier, at {entry.committed_at:%Y-%m-%d %H:%M} UTC."
    return entry.headline + (earlier or "")
