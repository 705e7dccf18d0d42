"""The recipe of everything.py for links between entities. It has a hub of its own, of companies and their contacts."""

from pages import serving
from relationships import write_files
from timing_inventory import Routes
from timing_pages import Visitor
from timing_rig import Rig
from timing_routes import Caller

from mdm.interfaces.export.relationships import relationship_table

_EXPORTS = ("relationships", "hierarchy", "unresolved", "conflicts", "related")
_REQUESTS = 3


class _Companies(Rig):
    def _make_hub(self, database: list[str]) -> None:
        self.mdm("init", self.hub, *write_files(self.folder, self.records)["linked"], *database, variant="companies")
        self.mdm("load", variant="companies")


def links(people: Rig) -> None:
    """All the companies lie below one."""
    rig = _Companies(people.folder / "companies", people.records)
    rig.seconds = people.seconds
    with rig.opened(people.server, people.kept):
        for what in _EXPORTS:
            rig.mdm("export", what, "--out", f"{what}.csv", variant=what)
        rig.mdm("export", "updates", "--system", "suppliers", "--out", "updates.csv", variant="updates, of companies")
        tree = relationship_table(rig.master.hub, "hierarchy")
        top, leaves = tree["ancestor_euid"].mode()[0], tree.sort("depth")["euid"].tail(2 * _REQUESTS).to_list()
        with serving(rig.hub) as address:
            call, user = Caller(rig, routes := Routes(rig.hub), address), Visitor(rig, routes, address)
            for _ in range(_REQUESTS):
                _read(call, user, top, "the top company")
                _read(call, user, leaves[-1], "a subsidiary")
                link = {"relation": "parent", "decision": "add"}
                call("POST", f"/api/v1/organization/entities/{leaves.pop()}/relationships", link | {"euid": top})
                user.post(f"/entities/organization/{leaves.pop()}/relationships", **link, other=top)
                user.get("/review/conflicts?type=organization")


def _read(call: Caller, user: Visitor, euid: str, variant: str) -> None:
    for what in ("relationships", "hierarchy"):
        call("GET", f"/api/v1/organization/entities/{euid}/{what}", variant=variant)
    for page in ("", "/relationships"):
        user.ask(variant, f"/entities/organization/{euid}{page}")
