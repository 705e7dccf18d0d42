"""Callers of every kind, over the hubs of the pages' tests."""

import re

import pytest
from starlette.testclient import TestClient

from mdm.api.app import create_app
from mdm.services.access.audit_search import search_log
from mdm.services.access.audit_writes import copy_writes
from mdm.services.access.tokens import create_token
from mdm.store.audit_queries import Mention, Person, Question
from mdm.web.guard import csrf_token


class Door:
    """One hub's API and pages."""

    def __init__(self, world):
        self.world, self.app, self._made = world, create_app(world.master), 0

    def stranger(self, **options):
        return TestClient(self.app, follow_redirects=False, **options)

    def user(self, *roles, name=None):
        accounts = self.world.master.access.accounts
        session = accounts.start_session(accounts.create(name or self._name(roles[0]), roles).name)
        return self.stranger(cookies={"mdm_session": session}, headers={"x-csrf-token": csrf_token(session)})

    def program(self, role, name=None):
        token = create_token(self.world.master.hub, name or self._name(role), role)
        base = f"http://testserver/api/v1/{self.world.type}"
        return self.stranger(base_url=base, headers={"authorization": f"Bearer {token}"})

    def send(self, client, address, form="/sign-in", **fields):
        """Opens a form that needs no session, and sends it."""
        csrf = re.search(r'name="csrf" value="(\w+)"', client.get(form).text)[1]
        return client.post(address, data={"csrf": csrf, **fields})

    def log(self, euids=(), **question):
        master = self.world.master
        copy_writes(master.live.database, master.access.log)
        people = [Person([Mention(euid)]) for euid in euids]
        return search_log(master.access.log, Question(people, **question), 0, 1000)

    def _name(self, role):
        self._made += 1
        return f"{role}{self._made}"


@pytest.fixture
def door(people):
    return Door(people)


@pytest.fixture
def door_on_both(people_on_both):
    return Door(people_on_both)


@pytest.fixture
def any_door(world):
    return Door(world)


@pytest.fixture
def configure(editing):
    def change(world, **sections):
        with editing(world.folder) as config:
            config.update(sections)

    return change


@pytest.fixture
def provider():
    """An OpenID Connect provider on loopback: its address."""
    from oidc_provider_mock import User, run_server_in_thread

    users = [
        User(sub="1", claims={"preferred_username": "Noor", "name": "Noor A", "groups": ["data", "risk", "other"]}),
        User(sub="2", claims={"preferred_username": "ann", "groups": ["clerks"]}),
        User(sub="3", claims={"preferred_username": "guest", "groups": ["other"]}),
    ]
    with run_server_in_thread(require_nonce=True, user_claims=users) as server:
        yield f"http://127.0.0.1:{server.server_port}"


@pytest.fixture
def single_sign_on(people, provider, configure):
    groups = {"data": "steward", "risk": ["auditor"], "clerks": "reader"}
    oidc = {"issuer": provider, "client_id": "mdm", "client_secret": "hush-hush", "groups": groups, "label": "Acme"}
    configure(people, access={"oidc": oidc})
    return oidc
