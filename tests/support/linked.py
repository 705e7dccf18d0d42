"""A small hub of companies, their contacts and a file of shareholdings. Records are named `SYSTEM/ID`."""

import yaml
from loading import load

from mdm.admin.check.faults import check_index
from mdm.api import MasterIndex
from mdm.interfaces.export.relationships import relationship_table
from mdm.services.hub import Hub

FILES = {
    "erp": """id,name,street,zip,vat,parent,since
1,Norvo Holdings Ltd,1 Quay Street,02139,V-100,,
2,Trelling Tools Ltd,8 Foundry Way,44121,V-200,1,03/15/2019
3,Pacewell Fitness Inc,77 Kiln Road,48910,V-300,2.0,
4,Glimmer Lamps LLC,5 Orchard Close,45402,V-400,99,
5,Hearthly Cookware Co,2301 Lock Street,16502,V-500,NULL,
""",
    "crm": """id,name,street,zip,vat,parent_vat
a,Norvo Holdings Ltd,1 Quay Street,02139,V-100,
b,Trelling Tools Ltd,8 Foundry Way,44121,V-200,v 100
c,Fellgear Outdoors Inc,407 Ferry Lane,46802,V-600,V-200
""",
    "people": """id,given,family,born,company,role
p1,Marguerite,Oakhollow,1961-03-14,b,Buyer
p2,Desmond,Quillfeather,1978-11-02,c,Owner
""",
    "shares": """id,company,owner,share,until
s1,V-500,V-100,60,
s2,V-500,V-200,40,2020
s3,V-777,V-100,5,
""",
}
_BY_VAT = {"type": "reference", "to": "organization", "by": "vat"}
_CARRIED = {"type": "string", "match": False}
CONFIG = {
    "locale": "us",
    "entity_types": {
        "organization": {
            "fields": {
                "name": "business_name", "street": "address", "zip": "postcode",
                "vat": {"type": "identifier", "issuer": "register", "sensitive": False},
                "parent": {"type": "reference", "start": "since"},
                "parent_vat": _BY_VAT | {"relation": "parent", "sensitive": False},
                "since": {"type": "date", "match": False},
            },
            "matching": {"rules": [{"name": "same number", "when": {"register": "exact"}, "then": "merge"}]},
        },
        "person": {
            "fields": {
                "given": "given_name", "family": "family_name", "born": "birth_date",
                "company": {
                    "type": "reference", "relation": "employer", "to": "organization", "system": "crm",
                    "attributes": "role",
                },
                "role": _CARRIED | {"sensitive": True},
            },
        },
        "holding": {
            "fields": {
                "company": _BY_VAT | {"sensitive": False},
                "owner": _BY_VAT | {"of": "company", "end": "until", "attributes": "share", "sensitive": False},
                "share": _CARRIED, "until": {"type": "date", "match": False},
            },
        },
    },
    "relations": {"parent": {"hierarchy": True}, "sales": {"hierarchy": True, "entity_type": "organization"}},
    "systems": dict.fromkeys(FILES),
    "sources": {
        name: {"system": name, "entity_type": kind, "path": f"{name}.csv", "id": "id"}
        for name, kind in zip(FILES, ("organization", "organization", "person", "holding"), strict=True)
    },
}  # fmt: skip


def make_hub(folder, database="sqlite:///index.db"):
    folder.mkdir()
    for name, text in FILES.items():
        (folder / f"{name}.csv").write_text(text)
    (folder / "mdm.yaml").write_text(yaml.safe_dump(CONFIG | {"database": database}, sort_keys=False))
    return load(Hub.open(folder))


class Linked:
    def __init__(self, folder):
        self.folder, self.master = folder, MasterIndex(folder)
        self.companies, self.people = self.master["organization"], self.master["person"]

    @property
    def hub(self):
        return Hub.open(self.folder)

    def index_of(self, name):
        return self.people if name.startswith("people/") else self.companies

    def euid(self, name):
        return self.index_of(name).record(*name.split("/")).euid

    def put(self, name, /, **changes):
        """Changes some of a record's values, or adds one."""
        index, (system, local_id) = self.index_of(name), name.split("/")
        rows = [line.split(",") for line in FILES[system].splitlines()]
        known = next((dict(zip(rows[0], row, strict=True)) for row in rows if row[0] == local_id), {})
        return index.put(system, local_id, known | changes)

    def add_company(self, local_id, parent=None, name=None):
        return self.put(f"erp/{local_id}", name=name or f"Firm {local_id}", vat=f"N-{local_id}", parent=parent)

    def short(self, euid):
        """The first word of a company's name, or a person's given name."""
        found = self.master.live.entities("organization", [euid]) or self.master.live.entities("person", [euid])
        name = found[euid].golden.get("name") or found[euid].golden["given"]
        return name.removeprefix("Firm ").split()[0]

    def table(self, what="relationships", **options):
        return relationship_table(self.hub, what, **options)

    def links(self, relation="parent", **options):
        rows = self.table(**options).filter(relation=relation)["from_euid", "to_euid"].rows()
        return sorted(f"{self.short(start)}>{self.short(target)}" for start, target in rows)

    def ancestors(self, name, **options):
        return [self.short(each.euid) for each in self.companies.hierarchy(self.euid(name), **options).ancestors]

    def faults(self):
        return {name: faults for name, faults in check_index(self.hub) if faults}
