"""`mdm plan`: the new model is built beside the live one, from one moment of the index. Nothing is written to it."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from uuid import uuid4

import polars as pl

from mdm.connectors.output import check_destination, write_table
from mdm.model.errors import MdmError
from mdm.pipelines.manifest import digest
from mdm.pipelines.rule_changes import intake
from mdm.pipelines.rule_changes.derived import all_key_changes, golden_changes
from mdm.pipelines.rule_changes.differences import Difference, edited, settings_of
from mdm.pipelines.rule_changes.examples import Examples, Illustrator
from mdm.pipelines.rule_changes.judged import MOST_JUDGEMENTS, Scale, score_judgements
from mdm.pipelines.rule_changes.ledger import refuse_if_unfinished
from mdm.pipelines.rule_changes.plan import REPORT, Forecast, Plan, PlanFolder
from mdm.pipelines.rule_changes.rehearsing import rehearse
from mdm.pipelines.rule_changes.rematching import Rematch, rematch
from mdm.pipelines.rule_changes.session import Progress
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.rule_changes.target import Target
from mdm.reports.page import render
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.live.frames import Frames
from mdm.services.live.rules import Rules
from mdm.services.live.upgrading import open_index
from mdm.services.matching.bulk import thread_pool
from mdm.services.matching.frozen_model import FrozenModel, active_models
from mdm.services.replacing import write_text
from mdm.standardize.conventions import hub_word_lists
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection
from mdm.store.live_queries import MODELS
from mdm.store.rows import read_value

_MOVES = pl.Schema(dict.fromkeys(("entity_type", "system", "local_id", "euid", "new_euid"), pl.String()))


def make_plan(hub: Hub, progress: Progress = lambda _: None, *, retrain: bool = False, out: Path | None = None) -> Plan:
    """`out` gets a row for each record whose EUID would change."""
    if out:
        check_destination(out)
    saved, started, report = PlanFolder(hub), time.time(), hub.reports / REPORT
    with load_lock(hub, wait=True, on_wait=progress), open_index(hub) as database, database.reading() as connection:
        if not (models := {model.entity_type: model for model in active_models(connection, hub.folder)}):
            raise MdmError("The index is empty, so there is nothing to plan. `mdm load` uses the rules in mdm.yaml.")
        refuse_if_unfinished(connection)
        as_of, rules = read_counters(connection).last_transaction, rules_digest(hub, list(models.values()))
        saved.clear()
        report.unlink(missing_ok=True)
        saved.folder.mkdir(mode=0o700, exist_ok=True)
        planners = {}
        for name in hub.config.entity_types:
            planners[name] = planner = _Planner(hub, Frames(database, connection, name), progress)
            planner.run(models.get(name), retrain)
        plan = Plan(
            plan_id=uuid4().hex[:12],
            made_at=datetime.now(UTC),
            as_of=as_of,
            index=index_digest(connection, as_of),
            rules=rules,
            entity_types={name: planner.forecast for name, planner in planners.items()},
            notes=[f"mdm.yaml no longer has '{name}'. Its entities stay." for name in models if name not in planners],
        )
        examples = {name: planner.examples for name, planner in planners.items()}
        write_text(report, render(REPORT, hub=hub.folder.name, plan=plan, examples=examples, most=MOST_JUDGEMENTS))
        saved.seal(plan, time.time() - started)
    if out:
        write_table(pl.concat(planner.moves for planner in planners.values()), out)
        note_copy(hub, out, "export")
    return plan


def rules_digest(hub: Hub, models: Sequence[FrozenModel]) -> str:
    config = hub.config
    settings = [settings_of(edited(model, config)) for model in models if model.entity_type in config.entity_types]
    sources = {name: source.model_dump(mode="json") for name, source in config.sources.items()}
    return digest(settings, list(config.entity_types), sources, hub_word_lists(config))


def index_digest(connection: Connection, as_of: int) -> str:
    """Another after a reset or a change of model, or a restore from before that transaction."""
    time = read_value(connection, schema.transactions.c.committed_at, transaction_id=as_of)
    return digest(sorted(map(list, connection.execute(MODELS))), str(time))


@dataclass
class _Planner:
    hub: Hub
    frames: Frames
    progress: Progress
    forecast: Forecast = field(default_factory=Forecast)
    examples: Examples = field(default_factory=Examples)
    moves: pl.DataFrame = field(default_factory=_MOVES.to_frame)

    def run(self, old: FrozenModel | None, retrain: bool) -> None:
        forecast, name = self.forecast, self.frames.entity_type
        forecast.arrival, arriving = intake.new_records(self.hub, self.frames)
        if old is None:
            forecast.notes += ["It starts with default weights. `mdm plan --retrain` then learns its own."] * (
                arriving is not None
            )
            return
        difference = Difference(old, edited(old, self.hub.config))
        forecast.edits, forecast.retrained = difference.edits, retrain or difference.needs_training
        self._note_limits(difference)
        if not (forecast.edits or retrain or arriving is not None):
            return
        self.progress(f"{name}: reading the index")
        before, stored = StoredRecords.read(self.hub, self.frames, old, difference.new)
        forecast.records, forecast.entities = len(stored), stored.ids["_entity_id"].n_unique()
        target, after, found = Target(), stored, None
        if filling := intake.fill(self.hub, self.frames, difference, stored):
            after, target.values, target.digests = filling.records, filling.values, filling.digests
            forecast.filled = filling.values.height
            if filling.left:
                forecast.notes.append(
                    f"{filling.left:,} rows are new or changed. `mdm sync --full` brings their new fields."
                )
        if forecast.retrained or not difference.matches_alike:
            self.progress(f"{name}: {'training on' if forecast.retrained else 'matching'} {len(stored):,} records")
            found = rematch(self.frames, after, difference.new, forecast.retrained)
            difference, after = Difference(old, found.model), self._regrouped(found, after, target)
        self.progress(f"{name}: comparing keys and golden records")
        with thread_pool(1) as beside:
            read = found.read if found and not filling else dict
            keys = (
                beside.submit(lambda: all_key_changes(difference, before, stored, read()))
                if any(difference.keys)
                else None
            )
            if keys and not stored.fit:  # Each of the two takes all the room.
                keys.result()
            self._compare(difference, before, after, found, target)
        if keys:
            target.keys = keys.result()
            forecast.keys_added = sum(int(some["added"].sum()) for some in target.keys.select(["added"]))
            forecast.keys_dropped = len(target.keys) - forecast.keys_added
        if arriving is not None:
            self.progress(f"{name}: matching {len(arriving):,} new records")
            reviews = found.reviews if found else self.frames.reviews()
            rehearse(forecast.arrival, self.hub, difference.new, after, arriving, reviews, self.frames.judged)
        forecast.new_model = bool(forecast.edits or forecast.moved) or not difference.matches_alike
        forecast.new_model |= bool(forecast.reviews_opened or forecast.reviews_closed)
        if forecast.new_model:
            target.write(PlanFolder(self.hub).folder / name)
            write_text(PlanFolder(self.hub).model_file(name), difference.new.body)

    def _note_limits(self, difference: Difference) -> None:
        notes, today = self.forecast.notes, self.hub.config
        if difference.old.spec.cleansing != difference.new.spec.cleansing:
            notes.append(
                "Cleansing rules judge rows as they arrive. Afterwards, `mdm sync --full` judges the sources again."
            )
        for system in difference.old.config.systems:
            if system not in today.systems and self.frames.holds(system):
                notes.append(
                    f"mdm.yaml no longer has '{system}'. Its records stay until `mdm backout --system {system}`."
                )

    def _regrouped(self, found: Rematch, records: StoredRecords, target: Target) -> StoredRecords:
        """The records in their new entities."""
        forecast, places = self.forecast, found.places
        target.places, target.links = places.drop("entity_id"), found.links
        target.reviews = found.reviews.drop("is_new")
        moved = places.filter(pl.col("home").ne_missing(pl.col("entity_id")))
        forecast.moved, forecast.splits = moved.height, places.filter(pl.col("home").is_null())["cluster"].n_unique()
        forecast.merges = places["entity_id"].n_unique() - places["home"].drop_nulls().n_unique()
        forecast.reviews_opened, forecast.reviews_closed = int(found.reviews["is_new"].sum()), found.closed
        forecast.notes += found.notes
        forecast.check = found.check
        euids = self.frames.euids(places["entity_id"].unique().to_list())
        fresh = pl.format("new {}", pl.when(pl.col("home").is_null()).then("cluster").rank("dense"))
        names = records.select(["_record_id", "system", "local_id"]).among(moved["record_id"])
        named = moved.join(names, left_on="record_id", right_on="_record_id")
        euid, home = (
            pl.col(name).replace_strict(euids, default=None, return_dtype=pl.String) for name in ("entity_id", "home")
        )
        named = named.with_columns(
            entity_type=pl.lit(self.frames.entity_type), euid=euid, new_euid=home.fill_null(fresh)
        )
        self.moves = named.select(_MOVES.names()).sort("system", "local_id")
        return records.in_entities(found.entities)

    def _compare(
        self, difference: Difference, before: StoredRecords, after: StoredRecords, found: Rematch | None, target: Target
    ) -> None:
        forecast = self.forecast
        golden = golden_changes(difference, before, after, self.frames.locks, found.places if found else None)
        rewritten = golden.rewritten - set(found.places["entity_id"] if found else ())
        target.golden = pl.DataFrame({"entity_id": sorted(rewritten)}, {"entity_id": pl.Int64})
        forecast.golden_changed, forecast.golden_fields = len(golden.entities), dict(golden.fields.most_common())
        forecast.origins_changed = len(rewritten - golden.entities)
        old, new = Scale(Rules(self.hub, difference.old), before), Scale(Rules(self.hub, difference.new), after)
        forecast.judgements, worse = score_judgements(self.frames.judged, old, new)
        self.examples = Illustrator(self.frames, old, new).examples(found, worse, golden.examples)
