"""The same records give the same entities and reviews, however they arrive."""

import random
import shutil
from collections import Counter

import pytest
from exports import export_table
from sites import Site

from mdm.model.stages import Stage
from mdm.pipelines.load.image_stages import load_image
from mdm.pipelines.load.plan import plan_load
from mdm.services.hub import Hub
from mdm.services.live.commands import Put, RecordId, Split
from mdm.services.live.index import LiveIndex
from mdm.services.queue.holding import hold
from mdm.services.queue.replaying import replay
from mdm.services.queue.storage import Queue

WHO = {"entity_type": "person", "actor": "desk"}


def arrivals(lab, seed):
    """Few people, each many times: with gaps that part them, and with values of each other's that raise doubts."""
    pick = random.Random(seed)
    known = [row[1:] for row in lab.plain if all(row[:8])]
    strangers = [[pick.choice(known)[column] for column in range(len(known[0]))] for _ in range(5)]
    people, rows = [*known[:4], *strangers], []
    for number in range(70):
        values = [value if pick.random() < 0.6 else "" for value in pick.choice(people)]
        values[:2] = [value or "Nobody" for value in values[:1]] + values[1:2]
        if pick.random() < 0.3:
            column = pick.randrange(1, len(values))
            values[column] = pick.choice(people)[column]
        rows.append([f"N{number}", *values])
    return rows


def puts(site, rows):
    return [
        Put(**WHO, system="lab", local_id=row[0], values=dict(zip(site.lab.header, row, strict=True))) for row in rows
    ]


def singly(site, rows):
    for put in puts(site, rows):
        site.index.apply([put])


def in_a_batch(site, rows):
    site.index.apply(puts(site, rows))


def by_replay(site, rows):
    hold(site.hub)
    with Queue.open(site.hub) as queue:
        queue.add_if_held([put.model_dump(mode="json") for put in puts(site, rows)], lambda: None)
    replay(site.hub)


def by_sync(site, rows, in_bulk=False):
    site.lab.save(rows=site.lab.rows + rows)
    steps = []
    site.sync(progress=steps.append)
    assert any(step.startswith("matching them") for step in steps) == in_bulk


def by_large_sync(site, rows):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mdm.services.live.bulk_adding.LEAST_RECORDS", 1)
        by_sync(site, rows, in_bulk=True)


def by_large_sync_in_little_memory(site, rows):
    with site.editing() as config:
        config["operations"] = {"memory": "100MB"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("mdm.services.live.bulk_adding.LEAST_RECORDS", 1)
        patch.setattr("mdm.model.memory._LEAST_RECORDS", 30)
        patch.setattr("mdm.pipelines.sync.workload.LOOKUPS", 25)
        by_sync(site, rows, in_bulk=False)


def outcome(site, way, seed):
    xref = site.xref()
    sizes = Counter(xref.values())
    first = next(row for row in site.lab.plain if all(row[:8]) and sizes[xref.get(row[0])] > 1)
    site.index.write(Split(**WHO, euid=xref[first[0]], records=[RecordId(system="lab", local_id=first[0])]))
    way(site, arrivals(site.lab, seed))
    reviews = export_table(site.hub, "duplicates")["euid_a", "euid_b", "weight", "reason"]
    return site.xref(), sorted(reviews.rows())


@pytest.fixture(scope="module")
def one_by_one(signed_off, editing, tmp_path_factory):
    """By seed, what single writes give on SQLite."""
    found = {}

    def of(seed):
        if seed not in found:
            hub = Hub.open(shutil.copytree(signed_off[0], tmp_path_factory.mktemp("singly") / "hub"))
            plan = plan_load(hub, Stage.LOAD)
            load_image(plan, plan.image, lambda _: None)
            with LiveIndex(hub) as index:
                found[seed] = outcome(Site(hub, editing, index), singly, seed)
        return found[seed]

    return of


@pytest.fixture(autouse=True)
def small_samples(monkeypatch):
    """So that these few records make entities large enough to be sampled."""
    monkeypatch.setattr("mdm.services.live.sampling.ENDS", 2)
    monkeypatch.setattr("mdm.services.live.sampling.LARGE_ENTITY", 4)
    monkeypatch.setattr("mdm.services.live.bulk_linking.ENDS", 2)


@pytest.mark.parametrize(
    ("way", "seed"),
    [
        (in_a_batch, 0),
        (by_replay, 1),
        (by_sync, 1),
        (by_large_sync, 0),
        (by_large_sync, 1),
        (by_large_sync_in_little_memory, 0),
    ],
)
def test_it_gives_what_single_writes_give_on_both_databases(site, one_by_one, way, seed):
    xref, reviews = outcome(site, way, seed)
    assert (xref, reviews) == one_by_one(seed)
    assert "alike since a later change" in {reason for *_, reason in reviews}
    site.check()
