"""What operators are told when a server refuses its settings, and alerts by e-mail."""

import os

import pytest
from mail_server import running_mailbox

from mdm.admin.reporting.keeper import Keeper
from mdm.api import MasterIndex
from mdm.services.refused_settings import refused_mistake

pytestmark = pytest.mark.slow

NOT_IN_FORCE = "The latest mdm.yaml is not in force"


@pytest.fixture
def mailbox(free_port):
    with running_mailbox(free_port) as mailbox:
        yield mailbox


def test_a_refused_edit_is_told_on_the_pages_by_status_and_by_notice(door, configure, mailbox, mdm):
    world, admin, reader = door.world, door.user("admin"), door.user("reader")
    operations = {"notify": {"email": mailbox.settings}}
    with MasterIndex(world.folder) as second_process:
        configure(world, access={"roles": {"reader": {"hides": ["birthdate"]}}}, operations=operations)
        for master in (world.master, second_process, world.master):
            Keeper(master).catch_up()
    pages = [user.get(address).text for user in (admin, reader) for address in ("/", world.page("a/0"))]
    assert [(NOT_IN_FORCE in page, "birthdate" in page) for page in pages] == [(True, True)] * 2 + [(True, False)] * 2
    assert NOT_IN_FORCE in mdm("status", hub=world.folder, ok=False).stderr

    configure(world, access={"roles": {"reader": {"hides": ["born"]}}})
    Keeper(world.master).catch_up()
    assert NOT_IN_FORCE not in admin.get("/").text
    refused, mended = mailbox.mails
    assert (refused["Subject"], mended["Subject"]) == ("mdm: settings refused in hub", "mdm: settings in force in hub")
    assert "birthdate" in refused.get_content()


def test_a_secret_that_only_the_server_lacks_is_told_until_it_is_set(people, configure, mdm):
    secret = "whsec_c2VjcmV0LW9mLXRoZS10ZXN0cy0wMTIzNDU2Nzg5"
    hook = {"url": "https://crm.example.org/hook", "secret": "${CRM_SECRET}"}
    configure(people, subscribers={"crm": {"webhook": hook, "paused": True}})
    assert "CRM_SECRET" in people.master.settings_mistake
    said = mdm("status", "--json", hub=people.folder, env=os.environ | {"CRM_SECRET": secret}).stderr
    assert (NOT_IN_FORCE in said, "CRM_SECRET" in said) == (True, True)
    (people.folder / ".env").write_text(f"CRM_SECRET={secret}\n")
    assert (people.master.settings_mistake, refused_mistake(people.folder)) == (None, None)


def test_an_erasure_clears_the_memory_of_a_server_whose_settings_are_refused(people, configure):
    index = people.master["person"]
    configure(people, access={"roles": {"reader": {"hides": ["birthdate"]}}})
    assert index.search("Marguerite").total == 1
    before = people.master.searcher
    index.erase(people.euid("a/0"))
    assert (people.master.searcher is before, index.search("Marguerite").total) == (False, 0)


def test_an_alert_goes_by_e_mail_when_raised_and_when_cleared(people, configure, mailbox):
    sections = {"operations": {"notify": {"email": mailbox.settings}}, "access": {"url": "https://mdm.example.org"}}
    configure(people, alerts=[{"measure": "review_backlog", "above": 2}], **sections)
    Keeper(people.master).catch_up()
    people.index.decide(people.cases()[0].case_id, "different")
    for _ in range(2):
        Keeper(people.master).catch_up()
    raised, cleared = mailbox.mails
    assert (raised["Subject"], cleared["Subject"]) == ("mdm: alert raised in hub", "mdm: alert cleared in hub")
    assert "is 3, above 2.\r\nhttps://mdm.example.org/reports/alerts" in raised.get_content()
