"""The examples in a plan's report. Identifiers are masked, as in every report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeVar

import polars as pl

from mdm.match.explanation import Explanation
from mdm.model.entity_type import EntityType
from mdm.pipelines.rule_changes.derived import ValueChange
from mdm.pipelines.rule_changes.judged import Scale, Sides, Verdict
from mdm.pipelines.rule_changes.rematching import Rematch
from mdm.quality.masking import shown
from mdm.services.live.frames import Frames

T = TypeVar("T")

_PAIRS, _RECORDS, _ITEMS = 5, 3, 5


@dataclass(frozen=True)
class ExamplePair:
    sides: list[list[dict[str, str]]]
    hidden: int
    """Records that are not shown."""
    before: tuple[Verdict, Explanation]
    after: tuple[Verdict, Explanation]
    judged: str | None = None


@dataclass
class Examples:
    thresholds: tuple[float, float] = (0, 0)
    merges: list[ExamplePair] = field(default_factory=list)
    splits: list[ExamplePair] = field(default_factory=list)
    reviews: list[ExamplePair] = field(default_factory=list)
    judgements: list[ExamplePair] = field(default_factory=list)
    values: list[tuple[str, str, str, str, str]] = field(default_factory=list)
    """EUID, field, before, after and rule."""


@dataclass(frozen=True)
class Illustrator:
    frames: Frames
    old: Scale
    new: Scale

    def examples(
        self, found: Rematch | None, worse: Sequence[tuple[str, Sides]], values: Sequence[ValueChange]
    ) -> Examples:
        made = Examples((self.old.rules.settings.match_threshold.bits, self.new.rules.settings.match_threshold.bits))
        if found:
            made.merges, made.splits = self._pairs(_merges(found)), self._pairs(_splits(found))
            made.reviews = self._pairs(self._reviews(found))
        worse = _spread(worse)
        made.judgements = self._pairs([sides for _, sides in worse], [verdict for verdict, _ in worse])
        euids, before, after = self.frames.euids({value.entity_id for value in values}), *self._specs
        made.values = [
            (
                euids[value.entity_id],
                value.field,
                _text(before, value.field, value.before),
                _text(after, value.field, value.after),
                value.rule or "",
            )
            for value in sorted(values, key=lambda change: change.field)
        ]
        return made

    @property
    def _specs(self) -> tuple[EntityType, EntityType]:
        return self.old.rules.model.spec, self.new.rules.model.spec

    def _reviews(self, found: Rematch) -> list[Sides]:
        ends = _spread(found.reviews.filter("is_new").sort("weight", descending=True)["record_a", "record_b"].rows())
        places = dict(self.new.among([([a], [b]) for a, b in ends])["_record_id", "_entity_id"].iter_rows())
        members = self.new.records.ids.filter(pl.col("_entity_id").is_in(list(places.values())))
        return [(_ids(members, _entity_id=places[a]), _ids(members, _entity_id=places[b])) for a, b in ends]

    def _pairs(self, pairs: Sequence[Sides], judged: Sequence[str] = ()) -> list[ExamplePair]:
        if not pairs:
            return []
        places, spec = dict(self.old.among(pairs)["_record_id", "_entity_id"].iter_rows()), self._specs[1]
        euids = self.frames.euids(set(places.values()))
        rows = {
            row["_record_id"]: {"EUID now": euids[places[row["_record_id"]]], "system": row["system"]}
            | {name: _text(spec, name, row[name]) for name in (*spec.fields, *spec.children)}
            for row in self.new.among(pairs).iter_rows(named=True)
        }
        before, after = self.old.weigh(pairs), self.new.weigh(pairs)
        return [
            ExamplePair(
                [[rows[record] for record in side[:_RECORDS]] for side in pair],
                sum(len(side[_RECORDS:]) for side in pair),
                before[number],
                after[number],
                judged[number] if judged else None,
            )
            for number, pair in enumerate(pairs)
        ]


def _spread(items: Sequence[T]) -> Sequence[T]:
    """From the first to the last."""
    if len(items) <= _PAIRS:
        return items
    return [items[place * (len(items) - 1) // (_PAIRS - 1)] for place in range(_PAIRS)]


def _ids(records: pl.DataFrame, **where: int) -> list[int]:
    return records.filter(**where).to_series(0).to_list()


def _merges(found: Rematch) -> list[Sides]:
    places = found.places["record_id", "cluster", "entity_id"]
    links = found.links.join(places, on="record_id").join(places, left_on="partner_id", right_on="record_id")
    across = links.filter(pl.col("entity_id") != pl.col("entity_id_right")).sort("weight", "record_id")
    across = across.unique("cluster", keep="first", maintain_order=True)
    return [
        (_ids(places, cluster=cluster, entity_id=a), _ids(places, cluster=cluster, entity_id=b))
        for cluster, a, b in _spread(across["cluster", "entity_id", "entity_id_right"].rows())
    ]


def _splits(found: Rematch) -> list[Sides]:
    places = found.places["record_id", "cluster", "entity_id"]
    parts = places.group_by("entity_id").agg(a=pl.min("cluster"), b=pl.max("cluster"))
    return [
        (_ids(places, entity_id=entity, cluster=a), _ids(places, entity_id=entity, cluster=b))
        for entity, a, b in _spread(parts.filter(pl.col("a") != pl.col("b")).sort("entity_id").rows())
    ]


def _text(spec: EntityType, name: str, value: object) -> str:
    if isinstance(value, list):
        return "; ".join(_text(spec, name, item) for item in value[:_ITEMS])
    if isinstance(value, Mapping):
        return " ".join(_text(spec, f"{name}.{part}", member) for part, member in value.items() if member)
    return shown(str(value), spec.all_fields[name].masked) if value else ""
