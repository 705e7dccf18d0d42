"""A bulk match. `mdm match`, `mdm analyze` and the load's match stage all run these steps."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from mdm.match.arrays import Digests, Ints, inverse
from mdm.match.bulk import BulkMatcher, Scored
from mdm.match.labels import NO_LABELS, Labels
from mdm.match.model import MatchModel
from mdm.match.records import Records, Selected
from mdm.match.shelf import Shelf
from mdm.match.systems import RecordSystems
from mdm.match.values import Values, encode_frame, encode_series, words_of
from mdm.model.attributes import Attribute
from mdm.model.config import HubConfig
from mdm.model.memory import Room, core_count, give_back
from mdm.resolve.partitions import resolve_all
from mdm.resolve.resolver import Resolution
from mdm.services.matching.labels import JudgedPairs, labels_digest
from mdm.services.matching.sliced import SlicedTable
from mdm.standardize import Standardizer, infer_conventions

NAME = ["system", "local_id"]
EncodedSlice = tuple[Mapping[str, Values], Digests]
"""Some rows' values, and the digests of their ids."""
_ANY_ROOM = Room()


def thread_pool(workers: int | None = None) -> ThreadPoolExecutor:
    """NumPy and Polars release the interpreter's lock, so threads share the records and still use every core."""
    return ThreadPoolExecutor(workers or core_count())


def exclusive_numbers(config: HubConfig) -> dict[str, int]:
    """The sets of which an entity holds at most one record: each duplicate-free system, and all reference data."""
    return {
        name: 1 if system.reference else number
        for number, (name, system) in enumerate(sorted(config.systems.items()), 2)
        if system.unique or system.reference
    }


def systems_of(systems: pl.Series, config: HubConfig) -> RecordSystems:
    names = systems.unique().sort().to_list()
    return RecordSystems(names, _system_codes(systems, names), exclusive_numbers(config))


def _system_codes(systems: pl.Series, names: list[str]) -> Ints:
    return systems.cast(pl.Enum(names)).to_physical().cast(pl.UInt16).to_numpy()


@dataclass(frozen=True)
class Encoded:
    """Records as the matcher holds them. Its record `n` is row `order[n]` of the `names`."""

    names: SlicedTable
    """Systems and local ids."""
    records: Records

    @classmethod
    def of(
        cls,
        names: SlicedTable,
        attributes: Sequence[Attribute],
        slices: Iterable[EncodedSlice],
        config: HubConfig,
        room: Room,
        pool: Executor,
    ) -> "Encoded":
        columns = names.select(["system"])
        known = sorted({name for rows in columns.regrouped(room.records) for name in rows["system"].unique()})
        code = np.concatenate([_system_codes(rows["system"], known) for rows in columns.regrouped(room.records)])
        systems = RecordSystems(known, code, exclusive_numbers(config))
        return cls(names, Records.of(attributes, slices, systems, room, pool))

    @property
    def ids(self) -> pl.DataFrame:
        return self.names.whole

    @property
    def order(self) -> Ints:
        return self.records.order

    @property
    def values(self) -> Mapping[str, Values]:
        return self.records.whole().values

    def part(self, chosen: Ints, config: HubConfig, entity_type: str, pool: Executor) -> "Encoded":
        """These records as if encoded by themselves: with no attribute that they all lack, unless settings name any."""
        records, settings = self.records, config.entity_types[entity_type].matching
        attributes, slices = records.attributes, np.array_split(chosen, -(-len(chosen) // records.room.records))
        if not (settings.attributes or settings.weights or settings.rules or settings.keys):
            is_chosen, filled = np.zeros(len(records), bool), set()
            is_chosen[chosen] = True
            for numbers, values, _ in records.slices():
                filled |= {name for name, held in values.items() if is_chosen.take(numbers.take(held.record)).any()}
            attributes = [attribute for attribute in attributes if attribute.name in filled] or attributes
        names = SlicedTable(self.names.schema, records.shelf())
        for numbers in slices:
            names.add(self.names.at(self.order.take(numbers)))

        def encoded(selected: Selected, ids: pl.DataFrame) -> EncodedSlice:
            values = selected(pool).values
            return {attribute.name: values[attribute.name] for attribute in attributes}, _name_digests(ids)

        return self.of(names, attributes, map(encoded, records.select(slices, pool), names), config, records.room, pool)

    def labels(self, judged: JudgedPairs, whole: bool) -> Labels:
        """Pairs of absent records are passed over, unless these are the `whole` of the data."""
        named, rows, start = pl.concat([judged.rows["local_id_a"], judged.rows["local_id_b"]]).implode(), [], 0
        for ids in self.names.regrouped(self.records.room.records):
            rows.append(ids["local_id"].is_in(named).arg_true().to_numpy() + start)
            start += len(ids)
        found = np.concatenate(rows)
        return judged.numbered(self.names.at(found), inverse(self.order).take(found), whole)


def _name_digests(ids: pl.DataFrame) -> Digests:
    codes, systems = encode_series(ids["system"])
    return words_of(ids["local_id"].str.tail(32)).digest + systems.digest.take(codes)


@dataclass(frozen=True)
class BulkMatch:
    names: SlicedTable
    matcher: BulkMatcher
    labels: Labels = NO_LABELS

    @property
    def ids(self) -> pl.DataFrame:
        return self.names.whole

    @property
    def records(self) -> Records:
        return self.matcher.corpus.records

    @property
    def order(self) -> Ints:
        return self.records.order

    @property
    def model(self) -> MatchModel:
        return self.matcher.corpus.model

    @cached_property
    def by_id(self) -> Ints:
        """The rows in order of system and local id."""
        return self.names.arg_sort(self.records.room)

    def resolve(self, scored: Scored, pool: Executor, entities: Ints | None = None) -> Resolution:
        if self.records.fit:
            pool.submit(lambda: self.by_id)  # Numbering wants it next, and the resolver starts on one core.
        resolution = resolve_all(self.matcher, scored, self.labels, entities, pool)
        if not self.records.fit:
            give_back()
        return resolution


def new_model(records: pl.DataFrame | Iterable[pl.DataFrame], config: HubConfig, entity_type: str) -> MatchModel:
    entity = config.entity_types[entity_type]
    return MatchModel(settings=entity.matching, conventions=infer_conventions(records, entity, config))


def encode_slice(
    rows: pl.DataFrame, attributes: Sequence[Attribute], standardizer: Standardizer, pool: Executor
) -> EncodedSlice:
    def encoded(attribute: Attribute) -> Values:
        return encode_frame(standardizer.attribute(rows, attribute), attribute, len(rows))

    coming, names = pool.map(encoded, attributes), pool.submit(_name_digests, rows)
    return dict(zip((attribute.name for attribute in attributes), coming, strict=True)), names.result()


def encode_records(
    records: pl.DataFrame | SlicedTable,
    config: HubConfig,
    entity_type: str,
    model: MatchModel,
    pool: Executor,
    room: Room = _ANY_ROOM,
) -> Encoded:
    table = SlicedTable.of(records) if isinstance(records, pl.DataFrame) else records
    attributes, standardizer = config.entity_types[entity_type].attributes, Standardizer(config, model.conventions)
    encode = partial(encode_slice, attributes=attributes, standardizer=standardizer, pool=pool)
    names = table.select(NAME)
    names.move_to(Shelf(table.shelf.on_disk, room.folder))  # So that the other columns' space is given back.
    return Encoded.of(names, attributes, map(encode, table.regrouped(room.records)), config, room, pool)


def train_matcher(
    encoded: Encoded,
    config: HubConfig,
    model: MatchModel,
    pool: Executor,
    whole: bool = True,
    answers: Labels = NO_LABELS,
) -> BulkMatch:
    """It learns from the `answers`, and from the file of labels that the model's settings name."""
    labels = answers
    if model.settings.labels:
        file = config.folder / model.settings.labels
        labels = encoded.labels(JudgedPairs.read(file), whole).overruled_by(answers)
        model.labels_digest = labels_digest(file)
    return BulkMatch(encoded.names, BulkMatcher.trained(encoded.records, model, labels.seen, pool), labels)


def frozen_matcher(encoded: Encoded, model: MatchModel, pool: Executor) -> BulkMatch:
    return BulkMatch(encoded.names, BulkMatcher.frozen(encoded.records, model, pool))
