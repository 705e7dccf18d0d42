"""The plan that trains an outgrown model again. Housekeeping prepares it, and an operator applies it."""

from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.plan import REPORT, Plan, PlanFolder
from mdm.pipelines.rule_changes.planning import index_digest, make_plan
from mdm.services.hub import Hub
from mdm.services.live.upgrading import open_index
from mdm.services.status import index_status


def prepare_retraining(hub: Hub) -> list[str]:
    """Gives notes. A hub has one plan at a time, so one that can still be applied is left alone."""
    wanting = {name: status.retraining for name, status in index_status(hub).items() if status.retraining}
    if not wanting:
        return []
    notes = [f"{name}: {reason}" for name, reason in wanting.items()]
    try:
        if not _waiting_plan(hub):
            make_plan(hub, retrain=True)
    except MdmError as error:
        return [*notes, f"The plan to retrain it could not be made. {error}"]
    return [*notes, next_step(hub, next(iter(wanting)))]


def next_step(hub: Hub, entity_type: str) -> str:
    plan = _waiting_plan(hub)
    if plan and (forecast := plan.entity_types.get(entity_type)) and forecast.retrained:
        return (
            f"A plan to retrain it is ready (splits: {forecast.splits:,}, merges: {forecast.merges:,}). "
            f"Read reports/{REPORT}, then run `mdm apply {plan.plan_id}`."
        )
    if plan:
        return "Another plan is waiting. `mdm plan --retrain` makes one that also retrains it."
    return "Housekeeping will prepare a plan to retrain it. `mdm plan --retrain` does so now."


def _waiting_plan(hub: Hub) -> Plan | None:
    if (plan := PlanFolder(hub).find()) is None or plan.is_empty:
        return None
    with open_index(hub) as database, database.reading() as connection:
        return plan if index_digest(connection, plan.as_of) == plan.index else None
