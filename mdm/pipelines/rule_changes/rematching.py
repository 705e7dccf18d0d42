"""Matching the whole index again, by the bulk matcher, with every judgement held."""

from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, starmap

import numpy as np
import polars as pl

from mdm.match.arrays import Ints, inverse
from mdm.match.labels import Labels
from mdm.match.model import MatchModel
from mdm.match.records import Records
from mdm.match.values import Values
from mdm.pipelines.rule_changes.reconciling import paired
from mdm.pipelines.rule_changes.stored import StoredRecords
from mdm.pipelines.rule_changes.target import with_groups
from mdm.resolve.components import components
from mdm.resolve.partitions import score_entities
from mdm.services.live.euids import Claim, award_euids
from mdm.services.live.frames import Frames
from mdm.services.live.reviews import Doubt, Membership, OpenReviews, ScoringModel, scores_of
from mdm.services.matching.aliases import find_aliases
from mdm.services.matching.bulk import (
    encode_records,
    frozen_matcher,
    new_model,
    thread_pool,
    train_matcher,
)
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.labels import asked_weight
from mdm.services.matching.results import MatchResults, match_notes
from mdm.services.matching.self_check import SelfCheck
from mdm.standardize.conventions import telling_columns
from mdm.store import schema
from mdm.store.models import calibration_of
from mdm.store.rows import select_rows

_REVIEWS = {
    "weight": pl.Float64, "probability": pl.Float64, "reason": pl.String, "record_a": pl.Int64, "record_b": pl.Int64,
    "is_new": pl.Boolean,
}  # fmt: skip
_NEW_MODEL = pl.lit(None, pl.Int64)
"""It is numbered when it is applied."""


@dataclass(frozen=True)
class Rematch:
    model: FrozenModel
    entities: pl.Series
    """Each record's new entity, by row. One that has no number yet is given a negative one."""
    places: pl.DataFrame
    """As in a `Target`, with each record's present `entity_id`."""
    links: pl.DataFrame
    reviews: pl.DataFrame
    """As in a `Target`, with `is_new`."""
    closed: int
    notes: list[str]
    check: SelfCheck
    encoded: Records

    def read(self) -> dict[str, Values]:
        """The values as the matcher read them, by signature and by row, if it had room for them all."""
        if not self.encoded.fit:
            return {}
        with thread_pool() as pool:
            attributes, numbers, held = self.model.spec.attributes, inverse(self.encoded.order), self.encoded.whole()
            found = pool.map(lambda attribute: held.values[attribute.name].reordered(numbers), attributes)
            return {attribute.signature: values for attribute, values in zip(attributes, found, strict=True)}


def rematch(frames: Frames, records: StoredRecords, model: FrozenModel, train: bool) -> Rematch:
    config, name, ids = model.config, model.entity_type, records.ids["_record_id"]
    body = model.match_model()
    with thread_pool() as pool:
        if train:
            body = _untrained(records, model, body)
            aliases = find_aliases(config, name, partial(_matched, frames))
            body.conventions = body.conventions.model_copy(update={"aliases": aliases})
        encoded = encode_records(records.table, config, name, body, pool, records.room)
        numbers = pl.DataFrame({"record_id": ids, "number": inverse(encoded.order)})
        if train:
            match = train_matcher(encoded, config, body, pool, whole=False, answers=_answers(frames, numbers))
        else:
            match = frozen_matcher(encoded, body, pool)
        match = replace(match, labels=_labels(frames.judged, numbers))
        kept = _inherited(frames, numbers) if model.spec.stewardship.euids else None
        results = MatchResults.of(match, match.resolve(match.matcher.score(pool), pool, kept))
        clusters = records.ids.select(record_id=ids, cluster=pl.Series(results.entity), entity_id="_entity_id")
        places = _changed(clusters)
        homes = places.select("record_id", entity_id=pl.coalesce("home", -pl.col("cluster")))
        entities = clusters["record_id", "entity_id"].update(homes, on="record_id")
        reviews, closed = _reviews(frames, body, results, entities, pool)
    assumed = results.assumed()
    links = assumed.select(
        "weight", "probability", "rule",
        record_id=ids.gather(assumed["record"]), partner_id=ids.gather(assumed["partner"]), model_id=_NEW_MODEL,
    ).join(places, on="record_id", how="semi", maintain_order="left")  # fmt: skip
    trained = replace(model, body=body.model_dump_json(), later_generic=()) if train else model
    notes = match_notes(match) if train else []
    suspected = records.ids["_entity_id"].gather(results.suspects()["record_a"])
    check = results.self_check(suspected.replace_strict(frames.euids(suspected.to_list()), return_dtype=pl.String))
    return Rematch(trained, entities["entity_id"], places, links, reviews, closed, notes, check, match.records)


def _matched(frames: Frames, entity_type: str, fields: list[str]) -> pl.DataFrame:
    """Another type's records, in the entities that they have now."""
    columns = "entity_id", "system", "local_id", *["data"] * bool(fields)
    query = select_rows(schema.records, *columns, entity_type=entity_type, status="active")
    rows = frames.database.frame(frames.connection, query).rename({"entity_id": "entity"})
    if not fields:
        return rows
    return rows.drop("data").hstack(
        rows["data"].str.json_decode(pl.Struct(dict.fromkeys(fields, pl.String))).struct.unnest()
    )


def _untrained(records: StoredRecords, model: FrozenModel, earlier: MatchModel) -> MatchModel:
    """A system with no active record keeps the conventions that it had."""
    telling = records.table.select(telling_columns(model.spec))
    body, old = new_model(telling, model.config, model.entity_type), earlier.conventions
    absent = [system for system in old.locales if system not in body.conventions.locales]
    kept = {
        "locales": body.conventions.locales | {system: old.locales[system] for system in absent},
        "date_orders": body.conventions.date_orders
        | {s: date_order for s, date_order in old.date_orders.items() if s in absent},
    }
    body.conventions = body.conventions.model_copy(update=kept)
    return body


def _judged_pairs(judged: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """`left`, `right` and `same`, in the `number`s of the records. Those that have none are passed over."""
    judged = judged.join(numbers, on="record_id")
    same = judged.filter(verdict="same").select(left="number", right=pl.min("number").over("judgement_id"), same=True)
    sides = judged.filter(verdict="different")
    apart = sides.filter(side=0).join(sides.filter(side=1), on="judgement_id")
    pairs = pl.concat([same, apart.select(left="number", right="number_right", same=False)])
    return pairs.filter(pl.col("left") != pl.col("right")).sort("left", "right")


def _labels(judged: pl.DataFrame, numbers: pl.DataFrame) -> Labels:
    return Labels(*(column.to_numpy() for column in _judged_pairs(judged, numbers)))


def _answers(frames: Frames, numbers: pl.DataFrame) -> Labels:
    """The judged pairs to learn from: of two whole entities, only the records that put them up for review. Their
    other records may share little, and would teach that little is enough."""
    judged = frames.judged.join(numbers, on="record_id", how="semi")
    reviews = pl.concat([frames.reviews("same"), frames.reviews("different")])
    asked = reviews.select(a="record_a", b="record_b", verdict="status", weight=_uncalibrated(frames, reviews))
    for side in "ab":
        sides = judged.select("verdict", "judgement_id", **{side: "record_id"})
        asked = asked.join(sides, on=[name for name in sides.columns if name in asked.columns])
    named = asked.unpivot(["a", "b"], index="judgement_id", value_name="record_id")
    of_two = judged.filter(pl.len().over("judgement_id") == 2)
    chosen = pl.concat([of_two, judged.join(named, on=["judgement_id", "record_id"], how="semi")]).unique()
    asked = asked.join(numbers, left_on="a", right_on="record_id").join(numbers, left_on="b", right_on="record_id")
    weighed = asked.sort("judgement_id", descending=True).select(
        "number", "number_right", pl.col("verdict") == "same", "weight"
    )
    return _labels(chosen, numbers).overruled_by(Labels(*(column.to_numpy() for column in weighed)))


def _uncalibrated(frames: Frames, reviews: pl.DataFrame) -> pl.Expr:
    """Each review's weight, less what earlier answers had added to it, since they are all learnt from again."""
    added = {number: calibration_of(frames.connection, number) for number in reviews["model_id"].unique()}
    calibration = pl.col("model_id").replace_strict(added, default=0, return_dtype=pl.Float64)
    return asked_weight(pl.col("weight") - calibration, pl.col("reason"))


def _inherited(frames: Frames, numbers: pl.DataFrame) -> Ints:
    links = frames.inherited().join(numbers, on="record_id").join(numbers, left_on="partner_id", right_on="record_id")
    return components(numbers.height, links["number"].to_numpy(), links["number_right"].to_numpy())[0]


def _changed(clusters: pl.DataFrame) -> pl.DataFrame:
    """The records of the entities that are regrouped, each with the entity whose EUID it will have."""
    parts = clusters.select("entity_id", "cluster").unique()
    parts = parts.filter(pl.col("entity_id").is_duplicated() | pl.col("cluster").is_duplicated())
    places = clusters.join(parts, on="entity_id", how="semi")
    awarded = award_euids(starmap(Claim, places["entity_id", "cluster", "record_id"].iter_rows()))
    homes = {cluster: entity_ids[0] for cluster, entity_ids in awarded.items()}
    home = pl.col("cluster").replace_strict(homes, default=None, return_dtype=pl.Int64)
    return with_groups(places.with_columns(home=home), "entity_id")


def _reviews(
    frames: Frames, body: MatchModel, results: MatchResults, places: pl.DataFrame, pool: Executor
) -> tuple[pl.DataFrame, int]:
    """Those that are open afterwards, and how many close. One that no key leads to any more is scored all the same."""
    match, found, stored = results.match, results.resolution.duplicates, frames.open_reviews()
    ids, rows = places["record_id"], places.with_columns(number=inverse(match.order))
    ends = [ids.gather(match.order.take(side)).to_list() for side in (found.left, found.right)]
    doubts = [Doubt(a, b, 1, score) for a, b, score in zip(*ends, scores_of(found), strict=True)]
    named = rows.filter(ids.is_in([*chain(*ends), *(n for row in stored for n in (row.record_a, row.record_b))]))
    changed = {number: 1 for row in stored for number in (row.entity_a, row.entity_b)}
    firsts = rows.filter(pl.col("entity_id").is_in(list(changed))).sort("record_id").unique("entity_id", keep="first")
    named = pl.concat([named, firsts])
    label = results.resolution.label
    label_of = dict(zip(named["entity_id"], label.take(named["number"].to_numpy()).tolist(), strict=True))
    reviews = OpenReviews()
    reviews.add(stored)
    now = Membership(
        dict(named["record_id", "entity_id"].iter_rows()).get,
        dict(firsts["entity_id", "record_id"].iter_rows()).get,
        lambda pairs: score_entities(
            match.matcher.corpus, label, match.labels, np.array([(label_of[a], label_of[b]) for a, b in pairs]), pool
        ),
    )
    dismissed = set(paired(frames.reviews("dismiss"), places)["a", "b"].iter_rows())
    after = [
        (row.weight, row.probability, row.reason, row.record_a, row.record_b, not row.duplicate_id)
        for row in reviews.follow(ScoringModel(frames.entity_type, 0, body.settings), now, changed, doubts)
        if row.ended_by is None and (row.duplicate_id or (row.entity_a, row.entity_b) not in dismissed)
    ]
    wanted = pl.DataFrame(after, _REVIEWS, orient="row").with_columns(model_id=_NEW_MODEL)
    return wanted, len(stored) - int((~wanted["is_new"]).sum())
