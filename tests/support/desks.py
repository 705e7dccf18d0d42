"""A small hub that was never loaded, and short ways to say things to it."""

from collections import defaultdict

import yaml

from mdm.admin.check.faults import check_index
from mdm.services.hub import Hub
from mdm.services.live import commands
from mdm.services.live.index import LiveIndex
from mdm.store import schema
from mdm.store.rows import read_rows

_HOME = {"street": "12 Larch Road", "zip": "02139", "phone": "617-253-4481"}
_CARD = {"born": "1961-03-27", "ssn": "536-22-8174", "email": "aquillfeather@example.org"}
_NAME = {"given": "Annika", "family": "Quillfeather"}
PEOPLE = {
    "ann": _NAME | _HOME | _CARD,
    "ann_home": _NAME | _HOME,
    "ann_card": _CARD,
    "twin": _NAME | _HOME | {"given": "Beatrix", "born": _CARD["born"]},
    "bob": {
        "given": "Robert", "family": "Okonkwo", "born": "1988-11-02", "ssn": "419-70-3356",
        "street": "900 Harbor Avenue", "zip": "98126", "phone": "206-684-7712",
    },
    "cy": {"given": "Cyrus", "family": "Vandermolen", "born": "1975-06-14", "ssn": "287-45-9021", "zip": "60614"},
}  # fmt: skip
"""`ann_home` and `ann_card` share too little to be linked, and `ann` fits both."""
FIELDS = {
    "given": "given_name", "family": "family_name", "born": "birth_date", "street": "address", "zip": "postcode",
    "ssn": {"type": "identifier", "issuer": "ssn"}, "phone": "phone", "email": "email",
    "note": {"type": "string", "match": False},
}  # fmt: skip


class Desk:
    """Records are named `SYSTEM/ID`."""

    def __init__(self, folder, url, **settings):
        person = {"fields": FIELDS, "children": {"pets": {"fields": {"pet": {"type": "string", "match": False}}}}}
        source = {"system": "a", "entity_type": "person", "path": "a.csv", "id": "id", "updated_at": "changed"}
        config = {
            "database": url,
            "locale": "us",
            "entity_types": {"person": person | settings},
            "systems": {"a": {}, "b": {}, "u": {"unique": True}},
            "sources": {"a": source},
        }
        folder.mkdir(exist_ok=True)
        (folder / "mdm.yaml").write_text(yaml.safe_dump(config))
        self.hub = Hub.open(folder)
        self.index = LiveIndex(self.hub)

    @staticmethod
    def command(kind, name=None, **options):
        named = dict(zip(("system", "local_id"), name.split("/"), strict=True)) if name else {}
        return getattr(commands, kind)(**{"entity_type": "person", "actor": "tester", **named, **options})

    def do(self, kind, name=None, **options):
        return self.index.write(self.command(kind, name, **options))

    def put(self, name, values, **changes):
        return self.do("Put", name, values=values | changes)

    def split(self, *names, **options):
        records = [dict(zip(("system", "local_id"), name.split("/"), strict=True)) for name in names]
        return self.do("Split", euid=self.euid(names[0]), records=records, **options)

    def merge(self, a, b, **options):
        return self.do("Merge", euid=self.euid(a), other=self.euid(b), **options)

    def record(self, name):
        return self.index.record("person", *name.split("/"))

    def euid(self, name):
        return self.record(name).euid

    def entity(self, name):
        return self.index.entity("person", self.euid(name))

    def xref(self):
        """From the event feed alone."""
        found, cursor = {}, 0
        while (page := self.index.events("person", cursor, 200))[0]:
            events, cursor = page
            for event in events:
                if event.kind == "linked":
                    found[f"{event.system}/{event.local_id}"] = event.euid
                elif event.kind == "unlinked":
                    del found[f"{event.system}/{event.local_id}"]
        return found

    def clusters(self):
        members = defaultdict(list)
        for name, euid in sorted(self.xref().items()):
            members[euid].append(name)
        return sorted(" ".join(names) for names in members.values())

    def reviews(self):
        return self.index.potential_duplicates("person")

    def faults(self):
        return {name: faults for name, faults in check_index(self.hub) if faults}

    def state(self):
        """All that an undo must give back. The numbers of rows and transactions are left out."""
        xref = self.xref()
        entities = self.index.entities("person", set(xref.values()))
        with self.index.database.reading() as connection:
            matches = read_rows(connection, schema.assumed_matches, "record_id", "partner_id", ended_by=None)
        return {
            "xref": xref,
            "records": {
                (r.system, r.local_id): (r.euid, r.status, r.values) for e in entities.values() for r in e.records
            },
            "golden": {euid: (entity.golden, entity.origins) for euid, entity in entities.items()},
            "matches": {frozenset(match.values()) for match in matches},
            "judgements": {
                (judgement.same, frozenset(map(str, judgement.sides)))
                for euid in entities
                for judgement in self.index.judgements("person", euid)
            },
            "reviews": {(review.euid_a, review.euid_b) for review in self.reviews()},
            "held": [(held.hold_id, held.values) for held in self.index.held_updates("person")],
        }
