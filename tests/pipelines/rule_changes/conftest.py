"""The loaded sample hub, with short ways to change its rules."""

import pytest
from exports import export_table
from sites import Site

from mdm.pipelines.rule_changes.applying import apply_plan
from mdm.pipelines.rule_changes.planning import make_plan
from mdm.pipelines.rule_changes.rollback import roll_back
from mdm.services.live import commands
from mdm.services.live.index import LiveIndex


class Changing(Site):
    def edit(self, **sections):
        with self.editing() as config:
            person = config["entity_types"]["person"]
            for name, settings in sections.items():
                person[name] = (person.get(name) or {}) | settings

    def plan(self, **options):
        return make_plan(self.hub, **options).entity_types["person"]

    def apply(self, **options):
        return apply_plan(self.hub, **options).details.done

    def change(self, **sections):
        self.edit(**sections)
        return self.plan(), self.apply()

    def roll_back(self):
        return roll_back(self.hub).details.done

    def do(self, kind, **options):
        return self.index.write(getattr(commands, kind)(entity_type="person", actor="steward", **options))

    def state(self):
        """All that a rollback must give back."""
        reviews = export_table(self.hub, "duplicates")["euid_a", "euid_b", "weight", "reason"]
        golden = export_table(self.hub, "golden", origins=True).sort("euid")
        return {"xref": self.xref(), "golden": golden.rows(named=True), "reviews": sorted(reviews.rows())}

    def clusters(self):
        members = {}
        for local_id, euid in self.xref().items():
            members.setdefault(euid, set()).add(local_id)
        return members

    def events(self, after=0):
        return self.index.events("person", after, 10**6)


@pytest.fixture
def site(loaded_hub, editing, monkeypatch):
    monkeypatch.setattr("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0)
    with LiveIndex(loaded_hub) as index:
        yield Changing(loaded_hub, editing, index)


@pytest.fixture
def database_url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path / 'index.db'}"
    return request.getfixturevalue("postgres_url")
