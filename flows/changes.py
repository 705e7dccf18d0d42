"""Changing the rules of a loaded index, and backing a feed out."""

from pathlib import Path

from mdm.flows.operated import fix_parameters, hub_flow
from mdm.tasks import changes as tasks
from prefect.client.schemas import State
from prefect.states import Completed

from mdm.pipelines.rule_changes.ledger import Entry
from mdm.pipelines.rule_changes.plan import Plan


@hub_flow("plan", "plan {hub.name}")
def plan(hub: Path, retrain: bool = False) -> Plan:
    """Reports what the rules now in mdm.yaml would do to the index. Nothing is changed.

    Args:
        hub: The folder that holds mdm.yaml.
        retrain: Learn the weights and keys again, even if no rule has changed.
    """
    return tasks.make_plan(hub, retrain)


@hub_flow("apply", "apply {hub.name}")
def apply(hub: Path, plan_id: str = "") -> State[Entry | None]:
    """Carries out the last plan, while the index keeps serving.

    Args:
        hub: The folder that holds mdm.yaml.
        plan_id: Apply nothing but the plan with this id. Leave it empty for the last.
    """
    fix_parameters(plan_id=(plan_id := plan_id or tasks.plan_to_apply(hub)))
    entry = tasks.apply_plan(hub, plan_id)
    return Completed(message=tasks.outcome(entry) if entry else "There is nothing to apply.", data=entry)


@hub_flow("rollback", "rollback {hub.name}")
def rollback(hub: Path, plan_id: str = "") -> State[Entry]:
    """Takes back the last apply: returns to the earlier model and its EUIDs.

    Args:
        hub: The folder that holds mdm.yaml.
        plan_id: Take back nothing but the plan with this id. Leave it empty for the last.
    """
    fix_parameters(plan_id=(plan_id := plan_id or tasks.plan_to_roll_back(hub)))
    entry = tasks.roll_back(hub, plan_id)
    return Completed(
        name="AlreadyDone" if entry.committed_at else "Completed", message=tasks.outcome(entry), data=entry
    )


@hub_flow("backout", "backout {hub.name}")
def backout(hub: Path, run: int = 0, system: str = "") -> Entry:
    """Takes back what one sync run wrote, or all of one system's records.

    Args:
        hub: The folder that holds mdm.yaml.
        run: The number of a sync run.
        system: Or else the name of a system.
    """
    return tasks.back_out(hub, run, system)
