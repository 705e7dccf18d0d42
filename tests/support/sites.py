"""The loaded sample hub, with handles on its files and its index."""

import csv
import os
import time
from collections import Counter

from exports import export_table

from mdm.admin.check.faults import check_index
from mdm.pipelines.sync.running import sync_source
from mdm.services.hub import Hub
from mdm.services.live.commands import Put


class Feed:
    """One of the sample's files, as rows to edit."""

    def __init__(self, path):
        self.path = path
        with path.open(newline="") as file:
            self.header, *self.rows = csv.reader(file)
        copies = Counter(tuple(row[1 : len(self.header)]) for row in self.rows)
        self.plain = [row for row in self.rows if copies[tuple(row[1:])] == 1 and len(row) == len(self.header)]
        """The rows that no bad or repeated row copies."""

    def set(self, row, **values):
        for column, value in values.items():
            row[self.header.index(column)] = value
        return row

    def add(self, local_id, like=None, **values):
        self.rows.append(self.set([local_id, *(like[1:] if like else [""] * (len(self.header) - 1))], **values))
        return self.rows[-1]

    def drop(self, rows):
        gone = {row[0] for row in rows}
        self.rows = [row for row in self.rows if row[0] not in gone]

    def save(self, path=None, rows=None, age=0):
        with (path := path or self.path).open("w", newline="") as file:
            csv.writer(file).writerows([self.header, *(self.rows if rows is None else rows)])
        os.utime(path, (time.time() - age,) * 2)


class Site:
    def __init__(self, hub, editing, index):
        self.folder, self._editing, self.index = hub.folder, editing, index
        self.lab, self.clinic = (Feed(hub.folder / hub.config.sources[name].path) for name in ("lab", "clinic"))

    @property
    def hub(self):
        return Hub.open(self.folder)

    def editing(self):
        return self._editing(self.folder)

    def configure(self, source="lab", **settings):
        with self.editing() as config:
            config["sources"][source] |= settings

    def sync(self, source="lab", expect=None, **options):
        run = sync_source(self.hub, source, **options)
        assert run.status in ([expect] if expect else ["applied", "unchanged"]), run.problem
        return run

    def changed(self, source="lab", **options):
        """The counts of a sync that are not zero."""
        names = {"added", "updated", "deleted", "outdated", "held", "rejected", "spared"}
        return self.sync(source, **options).counts.model_dump(include=names, exclude_defaults=True)

    def xref(self):
        return {local_id: euid for _, local_id, euid in export_table(self.hub, "xref").rows()}

    def values(self, local_id, system="lab"):
        return set(map(str, self.index.record("person", system, local_id).values.values()))

    def put(self, row, **values):
        values = dict(zip(self.lab.header, row, strict=True)) | values
        return self.index.write(Put(entity_type="person", actor="desk", system="lab", local_id=row[0], values=values))

    def check(self):
        assert {name: faults for name, faults in check_index(self.hub) if faults} == {}
