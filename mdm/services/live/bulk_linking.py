"""Puts a mass of new records into entities as columns, with the result of taking them one by one.

It is `candidates` and `linking` for the case in which nothing is updated and no entities merge. A record is known here
by its row: those of the index come first, oldest first, and then the new ones in their order.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass

import numpy as np
import polars as pl

from mdm.match.arrays import (
    Bools,
    Ints,
    cross,
    distinct,
    find,
    inverse,
    is_first,
    items_of,
    offsets_of,
    order_by,
    pack,
    runs,
    spans,
    unpack,
    where_true,
)  # fmt: skip
from mdm.match.bars import Bar
from mdm.match.links import Links, find_links
from mdm.match.scoring import Scores
from mdm.match.tallies import only_counting
from mdm.services.live.candidates import NEIGHBOURS
from mdm.services.live.linking import look_ahead
from mdm.services.live.reviews import Doubt, Membership, OpenReviews, Pair, scores_of
from mdm.services.live.rules import Rules
from mdm.services.live.sampling import ENDS
from mdm.services.matching.bulk import systems_of, thread_pool
from mdm.services.matching.keys import NO_KEYS, keys_by_name
from mdm.services.matching.live import Pool
from mdm.store.counters import Counters
from mdm.store.live_rows import DuplicateRow

_AT_ONCE = 100_000
"""New records that are compared, or resolved, in one go."""


@dataclass(frozen=True)
class Linked:
    records: pl.DataFrame
    """Those of the index and then the new ones, all with `_record_id` and `_entity_id`."""
    matches: Links
    """By row. The new record is on the right."""
    reviews: list[DuplicateRow]
    """Those that are new, scored again or closed. Their transactions are yet to be filled in."""
    keys: pl.DataFrame
    """`key` and `record_id` of the new records, in order of key."""


def link_in_bulk(
    rules: Rules, stored: pl.DataFrame, new: pl.DataFrame, reviews: Sequence[DuplicateRow], judged: pl.DataFrame,
    last: Counters,
) -> Linked:  # fmt: skip
    """`stored` are all the index's active records, `reviews` its open ones, and `judged` the judgements' records."""
    place = pl.int_range(1, pl.len() + 1, dtype=pl.Int64)
    # Each new record starts as an entity by itself.
    new = new.with_columns(_record_id=place + last.last_record, _entity_id=place + last.last_entity)
    records = pl.concat(
        [stored if stored["_record_id"].is_sorted() else stored.sort("_record_id"), new], how="diagonal"
    )
    with thread_pool() as threads:
        linker = _Linker(rules, records, stored.height, threads)
    linker.hold_apart(judged.filter(verdict="different"))
    linker.run(reviews)
    founded, numbers = distinct(linker.entity[linker.entity > last.last_entity]), np.arange(linker.entities)
    numbers[founded] = np.arange(len(founded)) + last.last_entity + 1
    touched = [row for row in linker.touched if row.duplicate_id or row.ended_by is None]
    for row in touched:
        row.entity_a, row.entity_b = int(numbers[row.entity_a]), int(numbers[row.entity_b])
    keys = linker.keys.select("key", record_id=records["_record_id"].cast(pl.Int32).gather(linker.keys["record"]))
    return Linked(
        records.with_columns(_entity_id=numbers.take(linker.entity)), Links.joined(linker.matches), touched, keys
    )


class _Linker:
    def __init__(self, rules: Rules, records: pl.DataFrame, stored: int, threads: Executor) -> None:
        self._rules, self._stored, self._ids = rules, stored, records["_record_id"].to_numpy()
        self.entity = records["_entity_id"].to_numpy().copy()
        self.entities = int(self.entity.max()) + 1
        self.matches: list[Links] = []
        self.touched: dict[DuplicateRow, None] = {}
        self._values, self._systems = rules.matcher.encode(records), systems_of(records["system"], rules.config)
        self._matters = self._systems.exclusive != 0
        """The records that are always in their entity's sample."""
        self._apart: Ints = np.zeros(0, np.int64)
        self._reviews, self._doubted = OpenReviews(), np.zeros((0, 2), np.int64)
        """The second has every pair of entities that has had a review."""

        matcher = rules.matcher
        read = {attribute.signature: self._values[attribute.name] for attribute in matcher.attributes}
        keys = keys_by_name(records, rules.config, rules.entity_type, matcher.model, matcher.stored_keys, read)
        self.keys = pl.concat([NO_KEYS, *keys.values()]).sort("key", maintain_order=True)
        del keys
        self._compare(threads)
        self.keys = self.keys.filter(pl.col("record") >= stored)

    def _compare(self, threads: Executor) -> None:
        """Finds each new record's neighbours, which held one of its keys when its turn came, and its links to them."""
        rules, count = self._rules, len(self.entity)
        key, holder = self.keys["key"].to_numpy(), self.keys["record"].to_numpy().view(np.int32)
        starts, sizes = runs(key)
        shared = (sizes > 1) & ~only_counting(key.take(starts))
        shared[shared] = ~np.isin(key.take(starts[shared]), list(rules.generic_keys))
        block, entry = spans(starts[shared] + 1, sizes[shared] - 1)
        earlier, is_new = entry - starts[shared].take(block), holder.take(entry) >= self._stored
        order = where_true(is_new).take(order_by(holder.take(entry[is_new])))
        entry, earlier = entry.take(order), earlier.take(order)
        earlier, owner = (
            np.where(earlier < rules.max_block, earlier, np.minimum(earlier, NEIGHBOURS)),
            holder.take(entry),
        )
        scorer = rules.matcher.pool_from(self._values, self._systems, np.arange(count), threads).scorer

        def compare(first: int) -> tuple[Ints, Ints, Links]:
            part = slice(*owner.searchsorted([first, first + _AT_ONCE // 4]))
            which, position = spans(entry[part] - earlier[part], earlier[part])
            record, neighbour = unpack(distinct(pack(owner[part].take(which), holder.take(position))))
            return record.astype(np.int32), neighbour.astype(np.int32), find_links(scorer, neighbour, record)

        records, neighbours, links = zip(*threads.map(compare, range(self._stored, count, _AT_ONCE // 4)), strict=True)
        self._neighbours, self._neighbour_offsets = (
            np.concatenate(neighbours),
            offsets_of(np.concatenate(records), count),
        )
        self._links = Links.joined(links)
        self._link_offsets = offsets_of(self._links.right, count)

    def hold_apart(self, different: pl.DataFrame) -> None:
        row, is_active = find(self._ids, different["record_id"].to_numpy())
        self._matters[row[is_active]] = True
        sides = different.with_columns(entity=self.entity.take(row)).filter(is_active).drop("record_id").unique()
        pairs = sides.join(sides, on="judgement_id").filter(pl.col("side") != pl.col("side_right"))
        self._apart = distinct(pack(pairs["entity"].to_numpy(), pairs["entity_right"].to_numpy()))

    def run(self, reviews: Sequence[DuplicateRow]) -> None:
        self._reviews.add(reviews)
        self._note_pairs(reviews)
        waiting, window = distinct(self._links.right), _AT_ONCE
        while len(waiting):
            steps = waiting[:window]
            is_ready = self._ready(steps)
            self._resolve(steps[is_ready])
            waiting = np.concatenate((steps[~is_ready], waiting[window:]))
            window = min(look_ahead(int(is_ready.sum())), _AT_ONCE)

    def _ready(self, steps: Ints) -> Bools:
        """Whether no earlier one of the steps reaches an entity or a review that each does."""
        step, link = items_of(self._link_offsets, steps)
        step = np.concatenate((step, np.arange(len(steps)))).astype(np.int32)
        entity = self.entity.take(np.concatenate((self._links.left.take(link), steps)))
        first = np.full(self.entities, len(steps), np.int32)
        np.minimum.at(first, entity, step)
        np.minimum.at(first, self._doubted, first.take(self._doubted[:, ::-1]))
        return ~np.bincount(step[first.take(entity) < step], minlength=len(steps)).astype(bool)

    def _resolve(self, steps: Ints) -> None:
        """Each step is a scope, with the entities that it links to, then its record, and then its witnesses."""
        step, link = items_of(self._link_offsets, steps)
        links = self._links.take(link)
        owner, reached = unpack(distinct(pack(step, self.entity.take(links.left))))
        group, members = self._members(reached, links.left)
        scope, rows = np.concatenate((owner.take(group), np.arange(len(steps)))), np.concatenate((members, steps))
        inside, (witness_scope, witnesses) = len(rows), self._witnesses(steps, scope, rows)
        scope, rows = np.concatenate((scope, witness_scope)), np.concatenate((rows, witnesses))
        order = order_by(scope)
        slot = inverse(order)
        slot_of = np.empty(len(self.entity), np.int32)
        slot_of[rows[:inside]] = slot[:inside]
        heads, labels, homes = (
            slot[: len(members)][is_first(group)],
            np.arange(len(rows)),
            np.zeros(len(rows), np.int64),
        )
        labels[slot[: len(members)]], homes[slot[: len(members)]] = heads.take(group), group + 1
        _, a, b = cross(offsets_of(owner, len(steps)), *[np.arange(len(steps) if len(self._apart) else 0)] * 2)
        apart = np.column_stack((heads.take(a), heads.take(b)))[self._are_apart(reached.take(a), reached.take(b))]
        rows, scope = rows.take(order), scope.take(order)
        pairs = np.column_stack((slot_of.take(links.left), slot_of.take(links.right)))
        found = self._pool(rows, scope).resolve(labels, pairs, apart, links[2:], homes)

        merges = found.merges._replace(left=rows.take(found.merges.left), right=rows.take(found.merges.right))
        self.entity[merges.right] = self.entity.take(merges.left)
        self.matches.append(merges)
        # A step's row stands in for its transaction.
        ends = (self._ids.take(rows.take(side)).tolist() for side in found.duplicates[:2])
        causes = steps.take(scope.take(found.duplicates.left)) + 1
        doubts = list(map(Doubt, *ends, causes.tolist(), scores_of(found.duplicates)))
        grown = merges.right[np.isin(self.entity.take(merges.right), self._doubted)]
        self._follow_reviews(dict(zip(self.entity.take(grown).tolist(), (grown + 1).tolist(), strict=True)), doubts)

    def _follow_reviews(self, changed: dict[int, int], doubts: Sequence[Doubt]) -> None:
        now = Membership(lambda number: int(self.entity[self._ids.searchsorted(number)]), lambda _: None, self._weigh)
        rows = self._reviews.follow(self._rules.scoring, now, changed, doubts)
        self._note_pairs([row for row in rows if row not in self.touched and not row.duplicate_id])
        self.touched |= dict.fromkeys(rows)

    def _note_pairs(self, rows: Sequence[DuplicateRow]) -> None:
        if rows:
            self._doubted = np.concatenate((self._doubted, [(row.entity_a, row.entity_b) for row in rows]))

    def _weigh(self, pairs: Sequence[Pair]) -> Scores:
        entities = np.array(pairs)
        group, rows = self._members(entities.ravel(), entities[:0, 0])
        scores = self._pool(rows, group // 2).weigh(np.bincount(group))
        scores.bar[self._are_apart(*entities.T)] = Bar.JUDGEMENT
        return scores

    def _are_apart(self, a: Ints, b: Ints) -> Bools:
        return find(self._apart, pack(a, b))[1]

    def _members(self, entities: Ints, wanted: Ints) -> tuple[Ints, Ints]:
        """The records that stand for the entities, as in `sampling`: each one's index into `entities`, and its row."""
        marked = np.zeros(self.entities, bool)
        marked[entities] = True
        rows = where_true(marked.take(self.entity))
        rows = rows.take(order_by(self.entity.take(rows)))
        starts, ends = (self.entity.take(rows).searchsorted(entities, side) for side in ("left", "right"))
        group, position = spans(starts, ends - starts)
        rows = rows.take(position)
        hidden = (position >= starts.take(group) + ENDS) & (position < ends.take(group) - ENDS)
        hidden[hidden] = ~(self._matters.take(rows[hidden]) | np.isin(rows[hidden], wanted))
        return group[~hidden], rows[~hidden]

    def _witnesses(self, steps: Ints, scope: Ints, rows: Ints) -> tuple[Ints, Ints]:
        """As `Rules.witnesses` chooses them: the scope and row of each."""
        found = [np.zeros(0, np.int64)]
        for values in (self._values[each.name] for each in self._rules.matcher.attributes if each.kind == "identifier"):
            codes, (record, value) = values.parts["value"].codes, values.rows_of(rows)
            held = distinct(pack(scope.take(record), codes.take(value)))
            mixed = where_true(np.bincount(held >> 32) > 1)
            which, position = items_of(self._neighbour_offsets, steps.take(mixed))
            near = self._neighbours.take(position)
            record, value = values.rows_of(near)
            record = record[find(held, pack(mixed.take(which.take(record)), codes.take(value)))[1]]
            found.append(pack(mixed.take(which.take(record)), near.take(record)))
        witnesses = distinct(np.concatenate(found))
        return unpack(witnesses[~find(np.sort(pack(scope, rows)), witnesses)[1]])

    def _pool(self, rows: Ints, scopes: Ints) -> Pool:
        values = {name: values.of_records(rows) for name, values in self._values.items()}
        return self._rules.matcher.pool_from(values, self._systems.take(rows), scopes)
