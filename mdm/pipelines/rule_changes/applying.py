"""`mdm apply`: the plan's changes in one commit, and then the first sync of each source that it adds."""

from dataclasses import replace

from mdm.model.errors import MdmError
from mdm.pipelines.rule_changes.differences import Difference, edited
from mdm.pipelines.rule_changes.ledger import Details, Entry, add_entry, entries, update_entry
from mdm.pipelines.rule_changes.plan import Plan, PlanFolder
from mdm.pipelines.rule_changes.planning import index_digest, rules_digest
from mdm.pipelines.rule_changes.session import Progress, changing
from mdm.pipelines.rule_changes.switching import switch
from mdm.pipelines.rule_changes.target import Target
from mdm.pipelines.sync.holding import release
from mdm.pipelines.sync.running import sync_source
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.upgrading import bring_up_to_date
from mdm.services.matching.frozen_model import active_models
from mdm.services.queue.storage import Queue
from mdm.store import schema
from mdm.store.database import Connection, Database
from mdm.store.index_frames import SCORE
from mdm.store.models import highest_model_id
from mdm.store.rows import has_rows

_AGAIN = "Nothing was changed. Run `mdm plan` again."


def plan_to_apply(hub: Hub) -> str:
    """Empty if there is none."""
    with Database(hub.database_url) as database, database.reading() as connection:
        return _next_plan(connection, PlanFolder(hub).find())


def _next_plan(connection: Connection, saved: Plan | None) -> str:
    """An apply that is unfinished comes before the saved plan."""
    unfinished = (change.details.plan_id for change in entries(connection) if change.status == "syncing")
    return next(unfinished, saved.plan_id if saved else None) or ""


def apply_plan(hub: Hub, progress: Progress = lambda _: None, plan_id: str | None = None) -> Entry | None:
    """None if there is nothing to do. With `plan_id`, no other plan is applied. After a crash, call it again."""
    saved = PlanFolder(hub)
    with load_lock(hub, wait=True, on_wait=progress), Queue.open(hub) as queue:
        bring_up_to_date(hub, queue.index)
        release(hub, queue, progress)
        plan = saved.find()
        with queue.index.reading() as connection:
            standing = (
                change for change in entries(connection) if change.kind == "apply" and change.status != "undone"
            )
            applied = {change.details.plan_id: change for change in standing}
            entry = applied.get(plan_id or _next_plan(connection, plan))
            if not entry:
                _check(hub, connection, plan, plan_id)
        if not entry and plan and not plan.is_empty:
            entry = _commit(hub, queue, plan, progress)
        if entry and plan and plan.plan_id == entry.details.plan_id:
            saved.clear()
        if entry and entry.status == "syncing":
            _add_sources(hub, queue, entry, progress)
        return entry


def _check(hub: Hub, connection: Connection, plan: Plan | None, plan_id: str | None) -> None:
    models = active_models(connection, hub.folder)
    if plan is None:
        known = [model for model in models if model.entity_type in hub.config.entity_types]
        applied = any(entry.kind == "apply" for entry in entries(connection)[:1])
        if plan_id or not applied or any(Difference(model, edited(model, hub.config)).edits for model in known):
            raise MdmError("There is no plan to apply. Run `mdm plan`, and read its report.")
        return
    if plan_id and plan_id != plan.plan_id:
        raise MdmError(f"The hub's plan is now {plan.plan_id}, and not {plan_id}. Nothing was changed.")
    if has_rows(connection, schema.transactions, kind="erase", transaction_id=range(plan.as_of + 1, 2**62)):
        PlanFolder(hub).clear()
        raise MdmError(f"An entity has been erased since the plan was made. {_AGAIN}")
    if index_digest(connection, plan.as_of) != plan.index:
        raise MdmError(f"The index has had another model, a reset or a restore since the plan was made. {_AGAIN}")
    if rules_digest(hub, models) != plan.rules:
        raise MdmError(f"The rules or sources in mdm.yaml have been edited since the plan was made. {_AGAIN}")


def _commit(hub: Hub, queue: Queue, plan: Plan, progress: Progress) -> Entry:
    saved, forecasts, budget = PlanFolder(hub), plan.entity_types, hub.config.operations.budget
    targets = {
        name: Target.read(saved.folder / name, budget) for name, forecast in forecasts.items() if forecast.new_model
    }
    size = sum(target.size + forecasts[name].reviews_opened for name, target in targets.items())
    details, reviews = Details(plan_id=plan.plan_id), {}
    details.sources = [source for forecast in forecasts.values() for source in forecast.arrival.sources]
    details.systems = [(name, system) for name, forecast in forecasts.items() for system in forecast.arrival.systems]
    with changing(hub, queue, "apply", f"Plan {plan.plan_id}", size, progress) as session:
        connection = session.connection
        _check(hub, connection, plan, None)
        for old in active_models(connection, hub.folder):
            if (target := targets.get(name := old.entity_type)) is None:
                continue
            number = highest_model_id(connection) + 1
            new = replace(edited(old, hub.config), model_id=number, body=saved.model_file(name).read_text("utf-8"))
            if forecasts[name].retrained:  # Training has judged the others anew.
                new = replace(new, later_generic=tuple(each for each in old.later_generic if each.since > plan.as_of))
            if target.reviews is not None or forecasts[name].arrival.sources:
                reviews[name] = session.frames(name).reviews()["record_a", "record_b", *SCORE].to_dict(as_series=False)
            switch(session, Difference(old, new), target, plan.as_of)
            details.models[name] = old.model_id, number
        entry = session.entry(details)
        entry.status = "syncing" if details.sources else "done"
        add_entry(connection, entry, reviews)
    return entry


def _add_sources(hub: Hub, queue: Queue, entry: Entry, progress: Progress) -> None:
    details = entry.details
    for source in (name for name in details.sources if name in hub.config.sources):
        run = sync_source(hub, source, lambda line, name=source: progress(f"{name}: {line}"), full=True)  # type: ignore[misc]
        if run.problem:
            raise MdmError(
                f"The new rules are in force, but the source '{source}' has not been added: {run.problem} "
                "Then run `mdm apply` again, or `mdm rollback`."
            )
        if run.first_transaction and run.last_transaction:
            details.syncs.append((run.first_transaction, run.last_transaction))
        details.done.added += run.counts.added
        details.done.reviews_opened += run.counts.potential_duplicates
        with queue.index.writing() as connection:  # The next source may fail, and a rollback must know of this one.
            update_entry(connection, entry)
    entry.status = "done"
    with queue.index.writing() as connection:
        update_entry(connection, entry)
