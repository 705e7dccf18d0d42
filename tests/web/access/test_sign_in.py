import base64
import json
import re
from datetime import UTC, datetime, timedelta

import httpx
import pytest
from joserfc import jwt
from joserfc.jwk import RSAKey
from joserfc.jws import JWSRegistry

from mdm.model.errors import ConfigError
from mdm.services.access import openid, throttle
from mdm.services.access.accounts import AccountError
from mdm.services.access.signing_in import welcome
from mdm.services.access.tokens import create_token
from mdm.store.accounts import password_links, sessions, sign_in_attempts
from mdm.store.tokens import tokens

pytestmark = pytest.mark.slow

PASSWORD = "seven lamps burn low"


def age(door, table, column, **by):
    with door.world.master.access.database.writing() as connection:
        connection.execute(table.update().values({column: datetime.now(UTC) - timedelta(**by)}))


def test_the_first_link_makes_one_administrator(door_on_both):
    door, hub = door_on_both, door_on_both.world.master.hub
    replaced, link = (welcome(hub, "http://testserver")[1].strip() for _ in range(2))
    browser, fields = door.stranger(), {"code": link.rpartition("=")[2], "name": "Root"}
    assert browser.get(replaced).status_code == 410
    for password, again, problem in (
        ("short", "short", "12 to"),
        (PASSWORD, "x", "differ"),
        ("a" * 20, "a" * 20, "easy"),
    ):
        assert problem in door.send(browser, "/welcome", link, **fields, password=password, again=again).text
    assert door.send(browser, "/welcome", link, **fields, password=PASSWORD, again=PASSWORD).status_code == 303
    assert browser.get("/admin").status_code == 200
    assert door.stranger().get(link).status_code == 410
    assert welcome(hub, "http://testserver") == []
    with pytest.raises(AccountError, match="only administrator"):
        door.world.master.access.accounts.change("root", disabled=True)


def test_a_link_runs_out(door):
    code = door.world.master.access.accounts.link("ann")
    assert door.stranger().get(f"/welcome?code={code}").status_code == 200
    age(door, password_links, "expires_at", seconds=1)
    assert door.stranger().get(f"/welcome?code={code}").status_code == 410


def test_signing_in_and_out(door):
    door.world.master.access.accounts.set_password("ann", PASSWORD)
    browser = door.stranger(base_url="https://testserver")
    assert browser.get("/review?kind=held").headers["location"] == "/sign-in?next=%2Freview%3Fkind%3Dheld"
    for name in ("ann", "bob", "my secret words"):  # A wrong password, none, and no such user look alike.
        answer = door.send(browser, "/sign-in", name=name, password="not the password")
        assert (answer.status_code, "name or the password is wrong" in answer.text) == (401, True)
    answer = door.send(browser, "/sign-in", name=" Ann ", password=PASSWORD, next="/review?kind=held")
    assert answer.headers["location"] == "/review?kind=held"
    name, *flags = answer.headers["set-cookie"].split("; ")
    assert name.startswith("__Host-mdm_session=")
    assert set(flags) == {"HttpOnly", "Path=/", "SameSite=lax", "Secure"}
    home = browser.get("/")
    assert "default-src 'none'" in home.headers["content-security-policy"]
    assert "unsafe" not in home.headers["content-security-policy"]
    assert (home.headers["cache-control"], "strict-transport-security" in home.headers) == ("no-store", True)
    browser.post("/sign-out", data={"csrf": re.search(r'name="csrf" value="(\w+)"', home.text)[1]})
    assert browser.get("/", headers={"cookie": name}).status_code == 303
    assert [(entry.actor, entry.action) for entry in door.log() if entry.via == "pages"] == [
        ("ann", "sign_out"), ("ann", "sign_in"),
        ("unknown", "sign_in_failed"), ("bob", "sign_in_failed"), ("ann", "sign_in_failed"),
    ]  # fmt: skip
    stored = b"".join(file.read_bytes() for file in door.world.folder.rglob("*") if file.is_file())
    assert not [secret for secret in (PASSWORD, "my secret words", name.partition("=")[2]) if secret.encode() in stored]


@pytest.mark.parametrize("address", ["https://other.test/", "//other.test", "/\\other.test", "/\t/other.test", ""])
def test_a_form_leads_back_only_to_these_pages(door, address):
    assert door.user("reader").post("/reveal", data={"next": address}).headers["location"] == "/"


def test_guessing_is_throttled_without_locking_out_other_machines(door_on_both):
    door, browser = door_on_both, door_on_both.stranger()
    door.world.master.access.accounts.set_password("ann", PASSWORD)
    statuses = [
        door.send(browser, "/sign-in", name="ann", password=password).status_code for password in [*"12345", PASSWORD]
    ]
    assert statuses == [401] * 5 + [429]
    elsewhere = door.stranger(client=("192.0.2.7", 1))
    assert door.send(elsewhere, "/sign-in", name="ann", password=PASSWORD).status_code == 303
    age(door, sign_in_attempts, "at", minutes=16)
    assert door.send(browser, "/sign-in", name="ann", password=PASSWORD).status_code == 303


def test_an_administrator_sees_a_lock_out_and_a_new_password_ends_it(door):
    access, admin = door.world.master.access, door.user("admin")
    for name in ["ann", "bob"] * 5 + [str(number) for number in range(40)]:
        access.throttle.attempt(name, "192.0.2.7")
    assert set(re.findall(r"([\w.]+) is locked out until", admin.get("/admin").text)) == {"ann", "bob", "192.0.2.7"}
    admin.post("/admin/users/unlock", data={"name": "bob"})
    assert list(access.accounts.lock_outs()) == ["ann"]
    access.accounts.use_link(access.accounts.link("ann"), PASSWORD)
    browser = door.stranger(client=("192.0.2.7", 1))
    assert door.send(browser, "/sign-in", name="ann", password=PASSWORD).status_code == 303


def test_an_operator_sees_a_lock_out_and_ends_it(door, mdm):
    access, folder = door.world.master.access, door.world.folder
    for _ in range(5):
        access.throttle.attempt("ann", "192.0.2.7")
    assert "`mdm user unlock ann`" in mdm("user", "list", hub=folder).stdout
    mdm("user", "unlock", "Ann", hub=folder)
    assert not access.accounts.lock_outs()


def test_reloading_the_users_page_leaves_the_link_that_it_showed(door):
    admin = door.user("admin")
    shown = admin.post("/admin/users/link", data={"name": "ann"}, follow_redirects=True)
    code = re.search(r"welcome\?code=([\w-]+)", shown.text)[1]
    assert (shown.request.method, code in admin.get(shown.url).text) == ("GET", False)
    assert door.world.master.access.accounts.link_holder(code) == "ann"


def test_a_token_and_a_user_never_share_a_name_in_the_history(door):
    master = door.world.master
    for name in ("Ann", "sync:a"):
        with pytest.raises(ConfigError, match="history"):
            create_token(master.hub, name, "steward")
    program = door.program("steward", "Desk")
    with pytest.raises(AccountError, match="A token has been named"):
        master.access.accounts.create("desk", ["steward"])
    assert master.access.accounts.admit("issuer 7", "desk", "", ["reader"]).name == "desk-2"
    with master.access.database.writing() as connection:  # As the first release allowed.
        connection.execute(tokens.update().values(name="ann"))
    assert program.delete("/records/a/0x").status_code == 200
    assert door.log(action="delete")[0].actor == "ann (token)"


@pytest.mark.parametrize(("limit", "attempt"), [(20, lambda n: ("ann", str(n))), (50, lambda n: (str(n), "here"))])
def test_guesses_spread_over_machines_or_names_are_throttled_too(people, limit, attempt):
    for number in range(limit):
        people.master.access.throttle.attempt(*attempt(number))
    with pytest.raises(throttle.ThrottledError, match="15 min"):
        people.master.access.throttle.attempt(*attempt(limit))


@pytest.mark.parametrize(
    "end",
    [
        lambda door: age(door, sessions, "seen_at", minutes=31),
        lambda door: age(door, sessions, "started_at", hours=13),
        lambda door: door.world.master.access.accounts.change("sam", disabled=True),
        lambda door: door.world.master.access.accounts.set_password("sam", PASSWORD),
    ],
)
def test_a_session_ends(door, end):
    user = door.user("reader", name="sam")
    assert user.get("/account").status_code == 200
    end(door)
    assert user.get("/account").status_code == 303


def test_an_oversized_form_is_refused_unread(door):
    assert door.stranger().post("/sign-in", files={"name": b"x" * (3 << 20)}).status_code == 413


def return_from_provider(browser, subject):
    start = browser.get("/sign-in/oidc?next=/reports/activity").headers["location"]
    assert "code_challenge_method=S256" in start
    return httpx.post(start, data={"sub": subject}, trust_env=False).headers["location"]


def test_groups_give_roles_at_each_sign_in(door, single_sign_on, provider):
    browser, accounts = door.stranger(), door.world.master.access.accounts
    assert browser.get(return_from_provider(browser, "1")).headers["location"] == "/reports/activity"
    assert (accounts.user("noor").roles, accounts.user("noor").label) == (["steward", "auditor"], "Noor A")
    assert [browser.get(path).status_code for path in ("/review", "/audit", "/admin")] == [200, 200, 403]
    httpx.put(f"{provider}/users/1", json={"groups": ["other"]}, trust_env=False).raise_for_status()
    again = door.stranger()
    assert "None of your groups" in again.get(return_from_provider(again, "1")).text
    assert browser.get("/review").status_code == 403
    assert "hush-hush" not in door.world.master.hub.config.model_dump_json()


@pytest.mark.parametrize("overage", [{"_claim_names": {"groups": "src1"}}, {"hasgroups": True}])
def test_too_many_groups_to_list_are_not_taken_for_none(door, single_sign_on, provider, overage):
    httpx.put(f"{provider}/users/busy", json=overage, trust_env=False).raise_for_status()
    browser = door.stranger()
    answer = browser.get(return_from_provider(browser, "busy"))
    assert (answer.status_code, "too many groups" in answer.text) == (401, True)


def test_single_sign_on_neither_takes_over_an_account_nor_admits_outsiders(door, single_sign_on):
    browser, accounts = door.stranger(), door.world.master.access.accounts
    assert browser.get(return_from_provider(browser, "3")).status_code == 401
    browser.get(return_from_provider(browser, "2"))
    roles = {user.name: user.roles for user in accounts.users()}
    assert roles == {"ann": ["steward"], "ann-2": ["reader"], "bob": ["steward"], "rex": ["reader"]}
    accounts.change("ann-2", disabled=True)
    assert "is disabled" in browser.get(return_from_provider(browser, "2")).text


def test_a_sign_on_counts_only_in_the_browser_that_began_it(door, single_sign_on):
    browser, other = door.stranger(), door.stranger()
    callback = return_from_provider(browser, "1")
    other.get("/sign-in/oidc")
    assert [client.get(callback).status_code for client in (other, door.stranger(), browser, browser)] == [
        401,
        401,
        303,
        401,
    ]


@pytest.mark.parametrize(
    "change",
    [{}, {"aud": "another"}, {"iss": "https://other.test"}, {"nonce": "old"}, {"exp": 1}, {"azp": "x"}, {"key": "own"}],
)
def test_an_id_token_is_checked(door, single_sign_on, monkeypatch, change):
    """The provider's token is signed again with a key that it seems to publish, and one thing changed."""
    key, ask = RSAKey.generate_key(2048, auto_kid=True), openid._ask
    signer = RSAKey.generate_key(2048, {"kid": key.kid}) if "key" in change else key

    def altered(method, address, **options):
        answer = ask(method, address, **options)
        if "id_token" in answer:
            claims = json.loads(base64.urlsafe_b64decode(answer["id_token"].split(".")[1] + "=="))
            answer["id_token"] = jwt.encode({"alg": "RS256", "kid": key.kid}, claims | change, signer)
        return {"keys": [key.as_dict()]} if "keys" in answer else answer

    monkeypatch.setattr(openid, "_ask", altered)
    browser = door.stranger()
    answer = browser.get(return_from_provider(browser, "1"))
    assert (answer.status_code, "not valid" in answer.text) == ((401, True) if change else (303, False))


def test_an_id_token_may_have_a_header_of_the_providers_own_and_no_name(door, single_sign_on, monkeypatch):
    key, ask = RSAKey.generate_key(2048, auto_kid=True), openid._ask
    header = {"alg": "RS256", "kid": key.kid, "tenant": "staff", "x5c": ["A" * 2000]}

    def altered(method, address, **options):
        answer = ask(method, address, **options)
        if "id_token" in answer:
            claims = json.loads(base64.urlsafe_b64decode(answer["id_token"].split(".")[1] + "=="))
            claims = {
                name: claim for name, claim in claims.items() if name not in ("preferred_username", "email", "name")
            }
            answer["id_token"] = jwt.encode(header, claims, key, registry=JWSRegistry(strict_check_header=False))
        return {"keys": [key.as_dict()]} if "keys" in answer else answer

    monkeypatch.setattr(openid, "_ask", altered)
    browser = door.stranger()
    assert browser.get(return_from_provider(browser, "2")).status_code == 303
    assert door.world.master.access.accounts.user("ann-2").roles == ["reader"]


def test_a_provider_that_is_down_leaves_the_passwords(door, single_sign_on, configure, free_port):
    configure(door.world, access={"oidc": single_sign_on | {"issuer": f"http://127.0.0.1:{free_port}"}})
    answer = door.stranger().get("/sign-in/oidc")
    assert (answer.status_code, 'name="password"' in answer.text) == (502, True)


def test_the_commands_add_a_user_and_verify_the_log(door, mdm):
    folder = door.world.folder
    link = mdm("user", "add", "Dee", "--role", "auditor", hub=folder).stdout.strip()
    assert 'value="dee"' in door.stranger().get(link.replace("127.0.0.1:8000", "testserver")).text
    assert mdm("audit", "verify", hub=folder).stdout.startswith("Intact")
    (folder / "access" / "key").write_text("another")
    assert "does not match its seal" in mdm("audit", "verify", hub=folder, ok=False).stdout
