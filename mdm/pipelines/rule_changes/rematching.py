"""Matching the whole index again, by the bulk matcher, with every judgement held."""

from collections.abc import Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from mdm.match.arrays import Ints
from mdm.match.bars import REASONS
from mdm.match.bulk import BulkMatcher
from mdm.match.evidence import gather_evidence
from mdm.match.labels import Labels
from mdm.match.model import MatchModel
from mdm.match.scoring import probability
from mdm.match.values import Values
from mdm.pipelines.rule_changes.reading import Frames, followed, paired
from mdm.pipelines.rule_changes.target import with_groups
from mdm.pipelines.sync.join_matching import rescored
from mdm.resolve.clusters import Clusters
from mdm.resolve.components import components
from mdm.services.matching.bulk import (
    BulkMatch,
    encode_records,
    inverse,
    new_model,
    systems_of,
    thread_pool,
    train_matcher,
)
from mdm.services.matching.frozen_model import FrozenModel
from mdm.services.matching.results import MatchResults, match_notes
from mdm.services.matching.self_check import SelfCheck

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
    values: Mapping[str, Values]
    """The records as the matcher read them: by attribute, and in its `order`."""
    order: Ints

    def read(self) -> dict[str, Values]:
        """The same by signature, and by row."""
        with thread_pool() as pool:
            attributes, numbers = self.model.spec.attributes, inverse(self.order)
            found = pool.map(lambda own: self.values[own.name].reordered(numbers), attributes)
            return {own.signature: values for own, values in zip(attributes, found, strict=True)}


def rematch(frames: Frames, records: pl.DataFrame, model: FrozenModel, train: bool) -> Rematch:
    config, name, ids = model.config, model.entity_type, records["_record_id"]
    body = model.match_model()
    with thread_pool() as pool:
        if train:
            body = _untrained(records, model, body)
        encoded = encode_records(records, config, name, body, pool)
        if train:
            match = train_matcher(encoded, config, name, body, pool, whole=False)
        else:
            systems = systems_of(records["system"], config).take(encoded.order)
            evidence = gather_evidence(model.spec.attributes, encoded.values, systems, body, pool)
            match = BulkMatch(encoded.ids, encoded.order, BulkMatcher.frozen(evidence, body, pool))
        values = encoded.values
        del encoded
        numbers = pl.DataFrame({"record_id": ids, "number": inverse(match.order)})
        match = replace(match, labels=_labels(frames.judged, numbers))
        kept = _inherited(frames, numbers) if model.spec.stewardship.euids else None
        results = MatchResults.of(match, match.resolve(match.score_all(pool)[0], pool, kept))
        clusters = records.select(record_id=ids, cluster=pl.Series(results.entity), entity_id="_entity_id")
        places = _changed(clusters)
        homes = places.select("record_id", entity_id=pl.coalesce("home", -pl.col("cluster")))
        entities = clusters["record_id", "entity_id"].update(homes, on="record_id")
        reviews, closed = _reviews(frames, results, entities, numbers, pool)
    assumed = results.assumed()
    links = assumed.select(
        "weight", "probability", "rule",
        record_id=ids.gather(assumed["record"]), partner_id=ids.gather(assumed["partner"]), model_id=_NEW_MODEL,
    ).join(places, on="record_id", how="semi", maintain_order="left")  # fmt: skip
    trained = replace(model, body=body.model_dump_json(), later_generic=()) if train else model
    notes = match_notes(match) if train else []
    suspected = records["_entity_id"].gather(results.suspects()["record_a"])
    check = results.self_check(suspected.replace_strict(frames.euids(suspected.to_list()), return_dtype=pl.String))
    return Rematch(trained, entities["entity_id"], places, links, reviews, closed, notes, check, values, match.order)


def _untrained(records: pl.DataFrame, model: FrozenModel, earlier: MatchModel) -> MatchModel:
    """A system with no active record keeps the conventions that it had."""
    body, old = new_model(records, model.config, model.entity_type), earlier.conventions
    absent = [system for system in old.locales if system not in body.conventions.locales]
    kept = {
        "locales": body.conventions.locales | {system: old.locales[system] for system in absent},
        "date_orders": body.conventions.date_orders | {s: own for s, own in old.date_orders.items() if s in absent},
    }
    body.conventions = body.conventions.model_copy(update=kept)
    return body


def judged_pairs(judged: pl.DataFrame, numbers: pl.DataFrame) -> pl.DataFrame:
    """`left`, `right` and `same`, in the `number`s of the records. Those that have none are passed over."""
    judged = judged.join(numbers, on="record_id")
    same = judged.filter(verdict="same").select(left="number", right=pl.min("number").over("judgement_id"), same=True)
    sides = judged.filter(verdict="different")
    apart = sides.filter(side=0).join(sides.filter(side=1), on="judgement_id")
    pairs = pl.concat([same, apart.select(left="number", right="number_right", same=False)])
    return pairs.filter(pl.col("left") != pl.col("right")).sort("left", "right")


def _labels(judged: pl.DataFrame, numbers: pl.DataFrame) -> Labels:
    return Labels(*(column.to_numpy() for column in judged_pairs(judged, numbers)))


def _inherited(frames: Frames, numbers: pl.DataFrame) -> Ints:
    links = frames.inherited().join(numbers, on="record_id").join(numbers, left_on="partner_id", right_on="record_id")
    return components(numbers.height, links["number"].to_numpy(), links["number_right"].to_numpy())[0]


def _changed(clusters: pl.DataFrame) -> pl.DataFrame:
    """An EUID stays with most of its records, and of several the oldest survives."""
    parts = clusters.group_by("entity_id", "cluster").agg(pl.len(), pl.min("record_id"))
    parts = parts.filter(pl.col("entity_id").is_duplicated() | pl.col("cluster").is_duplicated())
    claims = parts.sort("len", "record_id", descending=[True, False]).unique("entity_id", keep="first")
    homes = claims.group_by("cluster").agg(home=pl.min("entity_id"))
    places = clusters.join(parts, on="entity_id", how="semi").join(homes, on="cluster", how="left")
    return with_groups(places, "entity_id")


def _reviews(
    frames: Frames, results: MatchResults, places: pl.DataFrame, numbers: pl.DataFrame, pool: Executor
) -> tuple[pl.DataFrame, int]:
    """An open review that no key leads to any more stays, so long as its score is high enough."""
    ids, match, found = places["record_id"], results.match, results.duplicates()
    found = found.select(
        "weight", "probability", "reason",
        record_a=ids.gather(found["record_a"]), record_b=ids.gather(found["record_b"]),
    )  # fmt: skip
    stored = frames.reviews()
    before = followed(stored, paired(found, places), places)
    rest = before.join(paired(found, places), on=["a", "b"], how="anti")
    ends = (rest.join(numbers, left_on=side, right_on="record_id", maintain_order="left")["number"].to_numpy()
            for side in ("record_a", "record_b"))  # fmt: skip
    entities = Clusters(match.matcher.scorer, results.resolution.label, match.labels, pool)
    links = rescored(entities, next(ends), next(ends), np.ones(len(ids), bool), results.resolution.duplicates)
    kept = {
        "weight": links.weight.astype(np.float64).round(2),
        "probability": probability(links.weight).round(6),
        "reason": pl.Series(list(REASONS.values())).gather(links.bar),
        "record_a": ids.gather(match.order.take(links.left)),
        "record_b": ids.gather(match.order.take(links.right)),
    }
    after = paired(pl.concat([found, pl.DataFrame(kept).cast(found.schema)]), places)
    after = after.join(before.select("a", "b", is_new=False), on=["a", "b"], how="left", maintain_order="left")
    dismissed = paired(frames.reviews("dismiss"), places).join(before, on=["a", "b"], how="anti")
    after = after.join(dismissed, on=["a", "b"], how="anti", maintain_order="left")
    after = after.with_columns(pl.col("is_new").fill_null(True), model_id=_NEW_MODEL).drop("a", "b")
    return after, stored.height - int((~after["is_new"]).sum())
