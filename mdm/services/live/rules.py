"""An entity type's frozen model, made ready for a few records at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property, partial, reduce
from itertools import accumulate, pairwise, product
from typing import Any

import numpy as np
import polars as pl
from pydantic_core import from_json

from mdm.match.evidence import Evidence
from mdm.match.explanation import Explanation
from mdm.match.frequencies import digests_from_text
from mdm.match.tallies import Tally, only_counts
from mdm.match.values import USUAL_WIDTH, Values, encode_standard
from mdm.model.mistakes import choices
from mdm.model.relations import all_references
from mdm.quality.live import Verdict
from mdm.services.erasure_ledger.erased_names import is_marked, without_names
from mdm.services.hub import Hub
from mdm.services.live.block_list import Bar
from mdm.services.live.errors import NotFoundError
from mdm.services.live.layouts import Layouts
from mdm.services.live.reviews import ScoringModel
from mdm.services.live.standard_file import StandardFile
from mdm.services.live.state import Version
from mdm.services.matching.bulk import exclusive_numbers
from mdm.services.matching.edition import edition
from mdm.services.matching.encoded import Encoded, Place, values_at
from mdm.services.matching.frozen_model import FrozenModel, GenericValue
from mdm.services.matching.live import WORTH_A_FRAME, LiveMatcher, Pool, Standard, starter_model
from mdm.services.matching.references import ReferenceRows, has_references
from mdm.services.relationships.relations import Relations
from mdm.standardize import Standardizer
from mdm.standardize.rulebook import reading_of
from mdm.store.database import Connection
from mdm.store.live_queries import MODELS_AS_THEY_STAND
from mdm.store.live_rows import LockRow
from mdm.store.models import read_model
from mdm.store.prepared import run
from mdm.survive.fitness import STANDARD
from mdm.survive.single import GoldenRecord, Lock, golden_record, spelt

Sides = tuple[Sequence[Version], Sequence[Version]]

UNSTORED = 0
"""The id of a starter model until the first write stores it."""
_ASSUMED_REACH = 30.0
_ENCODED_AT_ONCE = 40_000
_WORTH_GATHERING = 30
"""Fewer records than this are standardized again sooner than they are taken out of their columns."""


class Rules:
    def __init__(self, hub: Hub, model: FrozenModel) -> None:
        self.model, self.entity_type, self._hub = model, model.entity_type, hub
        self._models = {model.model_id: self}
        # Sources, further systems and stewardship decide only what happens next, so they are today's.
        today = {
            "sources": hub.config.fitted_to({self.entity_type: model.spec}).sources,
            "systems": hub.config.systems | model.config.systems,
            "lookups": hub.config.lookups | model.config.lookups,
        }
        self.config = model.config.model_copy(update=today)
        self.stewardship = hub.config.entity_types.get(self.entity_type, model.spec).stewardship
        self.matcher = LiveMatcher(self.config, self.entity_type, model.match_model())
        self.settings = self.matcher.model.settings
        self.standardizer = Standardizer(self.config, self.matcher.model.conventions)
        self.layouts = Layouts(self.config, self.entity_type, self.standardizer)
        self.exclusive = exclusive_numbers(self.config)
        self.names = [*model.spec.fields, *model.spec.children]
        self.scoring = ScoringModel(self.entity_type, model.model_id, self.settings)
        self.rule_names = [*(rule.name for rule in self.settings.rules), None]
        """By number. The last stands for no rule."""
        self.tallies = [key for key in self.matcher.stored_keys if isinstance(key, Tally)]
        self.least_bearers: dict[int, float] = {}
        """By tally, the holders that a generic value needed when they were last counted."""
        self.reach = _ASSUMED_REACH
        """The records that each write of the last large run read. It grows with the index."""

    @property
    def most_writes(self) -> int:
        """That a run has room for."""
        return self._hub.config.operations.budget.writes_at_once(self.reach)

    def with_generic(self, values: Sequence[GenericValue]) -> "Rules":
        return Rules(self._hub, replace(self.model, later_generic=(*self.model.later_generic, *values)))

    @cached_property
    def generic_keys(self) -> set[int]:
        """The tally keys of the values that have become generic since the model was frozen."""
        found = self.matcher.model.later_generic
        keys = (tally.keys(digests_from_text(found.get(tally.attribute.name, ""))) for tally in self.tallies)
        return {key for some in keys for key in some.tolist()}

    def comparing(self, keys: Iterable[int]) -> list[int]:
        """Those of the keys whose holders are compared."""
        generic = self.generic_keys
        return [key for key in keys if not only_counts(key) and key not in generic]

    def of_model(self, connection: Connection, model_id: int) -> "Rules":
        """These rules, or those of a model that they took the place of."""
        if model_id not in self._models:
            row = read_model(connection, model_id)
            self._models[model_id] = Rules(self._hub, FrozenModel.from_row(row, self._hub.folder))
        return self._models[model_id]

    @cached_property
    def standard_file(self) -> StandardFile:
        systems = {name: (system.locale, system.date_order) for name, system in self.config.systems.items()}
        reading = f"{edition()} {self.model.edition} {self.matcher.model.conventions!r} {sorted(systems.items())}"
        return StandardFile(self._hub.work / "standard" / self.entity_type, self.matcher.attributes, reading)

    @cached_property
    def relations(self) -> Relations:
        return Relations(self._hub.config)

    @cached_property
    def references(self) -> ReferenceRows | None:
        config, entity_type = self.model.config, self.entity_type
        return ReferenceRows(config, entity_type, self.standardizer) if has_references(config, entity_type) else None

    def empty_erased_names(self, records: Iterable[dict[str, Any]]) -> None:
        """A source may go on naming a record that has been erased."""
        if self.references and (marks := self._bar.marks()):
            references, is_erased = list(all_references(self.entity_type, self.model.spec)), partial(is_marked, marks)
            for record in records:
                record |= without_names(record, record["system"], references, is_erased)

    @cached_property
    def _bar(self) -> Bar:
        return Bar(self._hub)

    @cached_property
    def max_block(self) -> int:
        return max((key.max_block for key in self.matcher.model.keys), default=self.settings.max_block)

    @cached_property
    def evidential(self) -> set[str]:
        """The fields and child lists that matching reads."""
        origins = [origin for attribute in self.matcher.attributes for origin in attribute.origins]
        namings = [naming for attribute in self.matcher.attributes for naming in attribute.namings]
        read = {name for origin in origins for name in ([origin.child] if origin.child else origin.fields.values())}
        read |= {origin.record_country for origin in origins if origin.record_country}
        return read | {naming.child or naming.field for naming in namings if not naming.names_holder}

    def read(self, values: Mapping[str, Any], system: str | None = None) -> Verdict:
        """A record in a system's own columns or, with no system, by the entity type's fields."""
        layout = "fields" if system is None else "source"
        return self.layouts.checks.judge(self.layouts.mapped(values, system, "?", layout))

    def values(self, row: Mapping[str, Any]) -> dict[str, Any]:
        return {name: row.get(name) for name in self.names}

    def standard(self, version: Version) -> Standard:
        if version.standard is None:
            version.standard = {
                attribute.name: self.standardizer.record(version.row, attribute)
                for attribute in self.matcher.attributes
            }
        return version.standard

    def recall(self, stored: Mapping[int, Version]) -> None:
        """Gets these, which are by record id, ready to be compared."""
        lacking = {number: version for number, version in stored.items() if not (version.standard or version.encoded)}
        if len(lacking) >= WORTH_A_FRAME:
            self._encode(list(lacking.values()))
        else:
            self.standard_file.fill(lacking)

    def values_of(self, versions: Sequence[Version]) -> dict[str, Values]:
        lacking = {version: None for version in versions if not (version.standard or version.encoded)}
        if len(lacking) >= WORTH_A_FRAME:
            self._encode(list(lacking))
        if sum(not version.standard and bool(version.encoded) for version in versions) < _WORTH_GATHERING:
            return encode_standard(list(map(self.standard, versions)), self.matcher.attributes)
        if rest := list({version: None for version in versions if not version.encoded}):
            _place(rest, encode_standard(list(map(self.standard, rest)), self.matcher.attributes))
        return values_at([version.encoded for version in versions if version.encoded])

    def pool(self, versions: Sequence[Version], scopes: Sequence[int] | None = None) -> Pool:
        """Without scopes, no record bears on the score of two others."""
        scope_numbers = np.arange(len(versions)) if scopes is None else np.array(scopes, np.intp)
        systems = self.matcher.systems([version.system for version in versions])
        return self.matcher.pool_from(self.values_of(versions), systems, scope_numbers)

    def pool_of_pairs(self, pairs: Sequence[Sides]) -> tuple[Pool, list[int]]:
        """No pair bears on another. Also gives the number of records of each side, in the pool's order."""
        versions = [version for pair in pairs for side in pair for version in side]
        scopes = [number for number, pair in enumerate(pairs) for side in pair for _ in side]
        return self.pool(versions, scopes), [len(side) for pair in pairs for side in pair]

    def explain(self, pairs: Sequence[Sides]) -> list[Explanation]:
        """The score of each two sets of records."""
        if not pairs:
            return []
        pool, sizes = self.pool_of_pairs(pairs)
        sides = [range(start, end) for start, end in pairwise(accumulate(sizes, initial=0))]
        return pool.explain(list(zip(sides[::2], sides[1::2], strict=True)))

    def share_a_seat(self, a: Iterable[Version], b: Iterable[Version]) -> bool:
        """Whether both hold a record of one duplicate-free system."""
        left, right = ({self.exclusive.get(version.system) for version in side} for side in (a, b))
        return bool((left & right) - {None})

    def find_keys(self, versions: Sequence[Version]) -> None:
        if wanted := [version for version in dict.fromkeys(versions) if version.keys is None]:
            found = self.matcher.keys_from(self.values_of(wanted), len(wanted))
            for version, keys in zip(wanted, found, strict=True):
                version.keys = keys

    def note_keys(self, versions: Sequence[Version], evidence: Evidence) -> None:
        if self.generic_keys:  # The evidence lacks those values, and the keys have them.
            return
        for version, keys in zip(versions, self.matcher.keys_in(evidence), strict=True):
            version.keys = keys

    def witnesses(self, inside: Sequence[Version], outside: Sequence[Version]) -> list[Version]:
        """Where the identifiers of some records differ, the others that hold one, and may show that it was borrowed."""
        found: dict[Version, None] = {}
        for attribute in self._identifying if outside else ():
            held = {value for version in inside for value in self._identifiers(version, attribute)}
            if len(held) > 1:
                found |= {item: None for item in outside if not held.isdisjoint(self._identifiers(item, attribute))}
        return list(found)

    @cached_property
    def _identifying(self) -> list[str]:
        return [attribute.name for attribute in self.matcher.attributes if attribute.kind == "identifier"]

    def _identifiers(self, version: Version, attribute: str) -> list[str]:
        if place := version.encoded:
            return place.among.texts(attribute)[place.record]
        return [value["value"][:USUAL_WIDTH] for value in self.standard(version)[attribute]]

    def golden(self, versions: Mapping[int, Version], locks: Sequence[LockRow] = ()) -> GoldenRecord:
        """`versions` are by record id. Of two locks on a group, the last holds."""
        rows = [version.row | {"_record_id": number} for number, version in versions.items()]
        for row, version in zip(rows, versions.values(), strict=True) if len(rows) > 1 else ():
            if (known := version.standard) and not any(map(row.get, self.model.spec.children)):
                row[STANDARD] = {group: known[attribute] for group, attribute in self._matched_groups}
        held = {lock.field_group: Lock(from_json(lock.data), lock.record_id) for lock in locks}
        return golden_record(rows, self.model.groups, self.standardizer, held)

    @cached_property
    def _matched_groups(self) -> list[tuple[str, str]]:
        """The groups that survivorship reads as the matcher reads an attribute of a record with no child rows."""
        return [
            (group.name, attribute.name)
            for group, attribute in product(self.model.groups, self.matcher.attributes)
            if group.attribute and not group.before_choice and reading_of(group.attribute) == reading_of(attribute)
            if group.attribute.origins == [origin for origin in attribute.origins if not origin.child]
        ]

    def spelt(self, row: Mapping[str, Any]) -> Mapping[str, Any]:
        """A record's values as a golden record would have them."""
        return reduce(lambda spelt_row, group: spelt(group, spelt_row, self.standardizer), self.model.groups, row)

    def _encode(self, versions: Sequence[Version]) -> None:
        for start in range(0, len(versions), _ENCODED_AT_ONCE):
            some = versions[start : start + _ENCODED_AT_ONCE]
            _place(some, self.matcher.encode(self._frame(some)))

    def _frame(self, versions: Sequence[Version]) -> pl.DataFrame:
        texts = pl.LazyFrame({"data": [version.data for version in versions]})
        # The streaming engine shares the rows between the cores.
        values = texts.select(pl.col("data").str.json_decode(self.model.record_type).struct.unnest()).collect(
            engine="streaming"
        )
        names = {name: [getattr(version, name) for version in versions] for name in ("system", "local_id")}
        return values.with_columns(pl.DataFrame(names))


def _place(versions: Sequence[Version], values: dict[str, Values]) -> None:
    among = Encoded(values)
    for record, version in enumerate(versions):
        version.encoded = Place(among, record)


class Rulebook:
    """Asks each time which model is active, so that a load or a reset by another process is noticed."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._known: dict[str, tuple[Sequence[Any] | None, Rules]] = {}

    def rules(self, connection: Connection, entity_type: str) -> Rules:
        active = {name: state for name, *state in run(connection, MODELS_AS_THEY_STAND)}
        mark, known = active.get(entity_type), self._known.get(entity_type)
        if known is None or known[0] != mark:
            known = self._known[entity_type] = mark, Rules(self._hub, self._model(connection, entity_type, mark))
        return known[1]

    def _model(self, connection: Connection, entity_type: str, mark: Sequence[Any] | None) -> FrozenModel:
        config = self._hub.config
        if mark:
            return FrozenModel.from_row(read_model(connection, mark[0]), self._hub.folder)
        if entity_type not in config.entity_types:
            raise NotFoundError(f"There is no such entity type. {choices(entity_type, list(config.entity_types))}")
        return FrozenModel(UNSTORED, entity_type, config, starter_model(config, entity_type).model_dump_json())
