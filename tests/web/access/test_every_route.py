"""Walks every route of the API and the pages, with every role."""

import re
from typing import NamedTuple

import pytest
from fastapi.routing import iter_route_contexts
from starlette.routing import Mount

from mdm.api.guard import GuardedRoute
from mdm.model.access import Role
from mdm.web.guard import Rule

pytestmark = pytest.mark.slow

# Written out again, so that a slip in the product's table fails here.
MAY = {
    "admin": "monitor read write steward approve report audit operate erase administer",
    "steward": "monitor read write steward approve report",
    "writer": "monitor read write",
    "reader": "monitor read",
    "auditor": "monitor read report audit",
    "monitor": "monitor",
}
PUBLIC = {
    "GET /healthz", "GET /readyz", "GET /sign-in", "POST /sign-in", "GET /sign-in/oidc", "GET /sign-in/callback",
    "GET /welcome", "POST /welcome", "GET /fhir/metadata",
}  # fmt: skip
SECRETS = ("7301", "9911-2233", "99112233", "8844-6677", "88446677", "212-34-5671")


class Route(NamedTuple):
    method: str
    path: str
    in_api: bool
    needs: str
    """A permission, `public` or `session`."""

    def __str__(self):
        return f"{self.method} {self.path}"

    def address(self, values):
        return "http://testserver" + re.sub(r"{(\w+)(:\w+)?}", lambda name: values.get(name[1], "999"), self.path)


def rules_of(dependant):
    yield from [dependant.call] if isinstance(dependant.call, Rule) else []
    for dependency in dependant.dependencies:
        yield from rules_of(dependency)


def routes_of(app):
    for route in app.routes:
        assert isinstance(route, GuardedRoute), f"{route} has no rule"
        yield from (Route(method, route.path, True, route.rule.permission or "public") for method in route.methods)
    for route in iter_route_contexts(app.state.pages.routes):
        if isinstance(route.route, Mount) and route.path == "/static":
            continue
        rules = set(rules_of(route.dependant)) if hasattr(route, "dependant") else ()
        assert len(rules) == 1, f"{route.path} has no rule, or several"
        (rule,) = rules
        needs = "public" if rule.public else rule.permission or "session"
        yield from (Route(method, route.path, False, needs) for method in route.methods)


def test_a_route_with_no_rule_is_found(door):
    door.app.state.pages.get("/forgotten")(lambda: "all of the data")
    with pytest.raises(AssertionError, match="/forgotten has no rule"):
        list(routes_of(door.app))


def test_only_the_ways_in_are_public_and_a_reader_changes_nothing(door):
    routes = list(routes_of(door.app))
    assert {str(route) for route in routes if route.needs == "public"} == PUBLIC
    sent = {route.path for route in routes if route.method != "GET" and route.needs in ("read", "monitor", "session")}
    assert {path.rpartition("/")[2] for path in sent} == {
        "match", "keys", "search", "lookup", "reveal", "sign-out", "password", "_search", "$match", "$ihe-pix",
        "{query}", "standardize", "score", "$export", "$export-status",
    }  # fmt: skip


def test_each_role_gets_through_exactly_where_it_may(door):
    assert set(MAY) == set(Role)
    values = {"entity_type": "person", "report": "activity", "change": "deactivate", "system": "a"}
    routes = sorted(routes_of(door.app), key=lambda route: route.path == "/sign-out")
    for role, permissions in MAY.items():
        clients = {True: door.program(role), False: door.user(role)}
        for route in (route for route in routes if route.needs != "public"):
            # With no body and made-up ids, what gets through has nothing to change.
            status = clients[route.in_api].request(route.method, route.address(values)).status_code
            allowed = route.needs in ("session", *permissions.split())
            assert status < 500 and status != 401, (role, str(route), status)  # noqa: PT018
            assert (status != 403) == allowed, (role, str(route), status)
    assert len(door.log(actor="monitor11", action="denied")) == sum(
        route.in_api and route.needs not in ("public", "monitor") for route in routes
    )


def test_nothing_answers_a_stranger_or_the_other_kind_of_credential(door):
    stranger, program, user = door.stranger(), door.program("admin"), door.user("admin")
    for route in (route for route in routes_of(door.app) if route.needs != "public"):
        for client in (stranger, user if route.in_api else program):
            answer = client.request(route.method, route.address({"entity_type": "person"}))
            assert answer.status_code == (401 if route.in_api else 303), str(route)
            assert route.in_api or answer.headers["location"].startswith("/sign-in")


def test_no_form_is_taken_without_its_own_token(door):
    user, other = door.user("admin"), door.user("admin")
    token = user.headers.pop("x-csrf-token")
    wrong = (
        {},
        {"x-csrf-token": other.headers["x-csrf-token"]},
        {"x-csrf-token": token, "sec-fetch-site": "cross-site"},
    )
    for route in (route for route in routes_of(door.app) if not route.in_api and route.method != "GET"):
        for headers in wrong:
            answer = user.request(route.method, route.address({"entity_type": "person"}), headers=headers)
            assert (answer.status_code, "came from another site" in answer.text) == (400, True), str(route)


def test_no_route_shows_a_sensitive_value_unasked(any_door, configure):
    world, kind = any_door.world, any_door.world.type
    world.reject_a_row()
    world.kill_a_letter()
    world.hold_an_update()
    world.put("a/4", 5, code="7301-0001")
    world.put("b/1", 1, hint="hint1@mail.test", code="7301-0002")
    euid, other = world.euid("a/0"), world.euid("b/1")
    changed = world.put("b/0", 0, code="7301-5528", remark="moved").transaction_id
    noted = world.index.deactivate("a", "0x", reason="Her number is 212-34-5671").transaction_id
    roles = {"blind": {"permissions": MAY["admin"].split()}}
    configure(world, access={"roles": roles})
    values = {
        "entity_type": kind, "euid": euid, "other": other, "system": "a", "local_id": "0", "name": "code",
        "change": "deactivate", "report": "deactivations", "reject_id": "1", "ticket": "1",
        "transaction_id": str(changed), "case_id": str(world.cases()[0].case_id),
    }  # fmt: skip
    query = {"q": "Marguerite", "item": ["a/0"], "person": "Marguerite"}
    asked = [(route.in_api, route.address(values), query) for route in routes_of(any_door.app) if route.method == "GET"]
    asked += [
        (False, "/compare", {"item": [euid, other]}),
        (False, f"/review/cases/{world.cases(kind='held')[0].case_id}", {"kind": "held"}),
        (False, f"/review/cases/{world.cases(kind='assumed')[0].case_id}", {"kind": "assumed"}),
        (False, "/review", {"kind": "held"}),
        (False, f"/transactions/{kind}/{noted}", {}),
        (False, "/reports/deactivations", {"format": "csv"}),
        (False, "/audit", {"format": "csv"}),
        (True, f"/transactions/{noted}", {}),
    ]
    # Over the API a role that may see gets the values. On a page, not even that role does until it asks.
    clients, masked = {True: any_door.program("blind"), False: any_door.user("admin")}, set()
    answers = [clients[in_api].get(address, params=params) for in_api, address, params in asked]
    answers += [clients[True].post(path, json=body) for path, body in (
        ("/match", world.values(0)), ("/lookup", {"value": "7301-5528"}), (f"/entities/{euid}/merge", {"euid": other}),
    )]  # fmt: skip
    for answer in answers:
        assert answer.status_code < 500, answer.url
        text = re.sub(r"\d*\.\d+|[0-9a-f]{10,}", "", answer.text)  # Digests and weights hold any digits by chance.
        assert not [secret for secret in SECRETS if secret in text], answer.url
        masked |= {answer.url.path} if "••••••" in answer.text else set()
    assert len(masked) >= 20, masked
    assert not any_door.log(action="reveal")
