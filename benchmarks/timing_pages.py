"""The recipes of everything.py for the pages. A form's time includes the page that it leads to."""

import json
import re
from typing import Any
from urllib.parse import quote
from uuid import uuid4

import httpx
from pages import SAME_EACH_TIME, Steward
from timing_inventory import Routes
from timing_rig import Rig

from mdm.services.access.throttle import PER_NAME_AND_ADDRESS
from mdm.store import schema
from mdm.web.guard import SESSION, VISITOR, csrf_token


class Visitor(Steward):
    def __init__(self, rig: Rig, routes: Routes, address: str) -> None:
        self.rig, self.routes, self.address, self.name = rig, routes, address, uuid4().hex
        accounts = rig.master.access.accounts
        accounts.create(self.name, ["admin"])
        super().__init__(address, accounts.start_session(self.name))

    def ask(self, name: str, address: str, form: dict[str, Any] | None = None) -> httpx.Response:
        with self.rig.timing(*self.routes.of("GET" if form is None else "POST", address), name):
            return super().ask(name, address, form)

    def get(self, address: str) -> str:
        return self.ask("", address).text

    def post(self, address: str, **form: Any) -> str:
        return self.ask("", address, form).text

    def show_and_post(self, address: str, **form: Any) -> str:
        return self.post(address, seen=re.findall(r'name="seen" value="([^"]+)"', self.get(address)), **form)

    def carry(self, cookie: str) -> None:
        """Goes on with the cookie that the last page set, as a browser would."""
        value = next(
            stored_cookie.value
            for stored_cookie in self._client.cookies.jar
            if stored_cookie.name == cookie and stored_cookie.domain
        )
        self._client.cookies = {cookie: value}
        self._client.headers["x-csrf-token"] = csrf_token(value)

    def add(self, row: dict[str, str] | None = None) -> tuple[str, str]:
        """The new record, as the forms name it, and its EUID."""
        row = (row or self.rig.stranger()) | {"id": uuid4().hex}
        return f"lab/{row['id']}", self.rig.master["person"].put("lab", row["id"], row).euid


def reading(user: Visitor) -> None:
    rig, one = user.rig, user.rig.someone()
    types = {field.type: name for name, field in reversed(rig.master.hub.config.entity_types["person"].fields.items())}
    user.look_up(one, types, rig.someone().euid)
    for page in SAME_EACH_TIME:
        user.ask(page if "?" in page or page.startswith("/reports/") else "", page.format(system="lab"))
    entity = f"/entities/person/{one.euid}"
    for page in ("/reports", "/subscribers", "/erasures", f"{entity}/sent", f"{entity}/privacy"):
        user.get(page)
    user.get(re.search(r'"(/static/[^"]+)"', user.post("/reveal", next=entity))[1])
    for form in (f"{entity}/export", "/subscribers/paused/retry"):
        user.post(form)


def writing(user: Visitor) -> None:
    (first, euid), (second, other) = user.add(), user.add()
    entity = f"/entities/person/{euid}"
    user.post(f"{entity}/merge", other=other)
    user.show_and_post(f"/entities/person/{max(euid, other)}/unmerge")
    user.post("/records/person/merge", item=[first, second], keep=first)
    user.show_and_post(f"/records/person/unmerge?item={quote(second)}", item=second)
    user.post(f"{entity}/locks/person_name", choice=first)
    user.post(f"/transactions/person/{user.rig.newest(schema.transactions.c.transaction_id)}/undo")
    values = {
        f"f.{name}": value or "" for name, value in user.rig.master["person"].record(*first.split("/")).values.items()
    }
    user.post(f"/records/person/edit?item={quote(first)}", **values | {"f.phone": "937-555-0142"})
    user.post(f"{entity}/records/deactivate", item=first)
    user.post("/add", system="lab", local_id=uuid4().hex, **{"f.family_name": user.rig.stranger()["lname"]})
    user.add(row := user.rig.stranger())
    twin, euid = user.add(row)
    user.show_and_post(f"/entities/person/{euid}/split?item={quote(twin)}", item=twin)


def reviewing(user: Visitor) -> None:
    doubts, links = schema.potential_duplicates.c, schema.assumed_matches.c
    doubt = user.rig.newest(doubts.duplicate_id, doubts.status == "open")
    user.post(f"/review/cases/{doubt}/assign", assignee="")
    user.review("duplicate", f"/review/cases/{doubt}?kind=duplicate")
    user.get("/decisions")
    user.post("/review/next?kind=assumed&sort=sample")
    user.ask("teaching", "/review/next?sort=teaching", {})
    user.add(row := user.rig.stranger())
    user.add(row)
    user.post("/review/bulk?kind=assumed", cases=user.rig.newest(links.match_id), verdict="same")


def mending(user: Visitor) -> None:
    first, second = user.rig.dead_letters()
    user.show_and_post(f"/dead-letters/{first}")
    user.post(f"/dead-letters/{second}/discard")


def correcting(user: Visitor) -> None:
    rejects, cells = schema.rejects.c, {f"cell.{n}": value for n, value in enumerate(user.rig.stranger().values())}
    user.show_and_post(f"/rejects/{user.rig.newest(rejects.reject_id, rejects.source == 'lab')}", **cells)
    user.post(f"/rejects/{user.rig.newest(rejects.reject_id)}/discard")
    user.post(re.search(r"/corrections/\w+/withdraw", user.get("/corrections"))[0])
    user.rig.mdm("corrections", "withdraw", json.loads(user.rig.mdm("corrections", "list").splitlines()[0])["key"])


def administering(user: Visitor) -> None:
    name, password = uuid4().hex, uuid4().hex
    user.post("/admin/tokens", name=f"token-{name}", role="reader")
    user.post("/admin/tokens/revoke", name=f"token-{name}")
    user.post("/admin/users", name=name, roles="reader")
    user.post("/admin/users/roles", name=name, roles="admin")
    user.post("/admin/users/state", name=name, disabled=False)
    for _ in range(PER_NAME_AND_ADDRESS):
        user.rig.master.access.throttle.attempt(name, "")
    user.post("/admin/users/unlock", name=name)
    code = re.search(r"/welcome\?code=([\w-]+)", user.post("/admin/users/link", name=name))[1]
    new = Visitor(user.rig, user.routes, user.address)
    new.get(f"/welcome?code={code}")
    new.carry(VISITOR)
    new.post("/welcome", code=code, password=password, again=password)
    new.carry(SESSION)
    new.post("/account/password", present=password, password=password[::-1], again=password[::-1])
    new.carry(SESSION)
    new.post("/sign-out")
    new.carry(VISITOR)
    new.post("/sign-in", name=name, password=password[::-1])


def approving(user: Visitor) -> None:
    (_, euid), (_, other) = user.add(), user.add()
    with user.rig.edited(stewardship={"second_approver": True}):
        user.ask("a proposal, just after an edit of mdm.yaml", f"/entities/person/{euid}/merge", {"other": other})
        second = Visitor(user.rig, user.routes, user.address)
        proposal = re.search(r"/review/approvals/(\d+)", second.get("/review/approvals"))[1]
        second.get(f"/review/approvals/{proposal}")
        second.post("/review/approvals", verdict="approve", proposal=proposal)


def erasing(user: Visitor) -> None:
    euid = user.rig.someone().euid
    user.post(re.search(r"/legal-holds/[\w-]+/release", user.post(f"/entities/person/{euid}/legal-holds", note="1"))[0])
    user.post(f"/entities/person/{euid}/erase", confirm=euid)
    user.get(f"/erasures/{euid}")
    user.post(f"/erasures/{euid}/lift")


def verifying(user: Visitor) -> None:
    """Last, as it goes on in the background."""
    user.post("/audit/verify")


REPEATED = (reading, writing, reviewing, mending)
ONCE = (correcting, administering, approving, erasing, verifying)
