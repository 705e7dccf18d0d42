"""A steward's jobs in Chromium, for people and for products."""

import re

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from mdm.admin.check.faults import check_index
from mdm.services.access.masks import MASK

FOCUSED = "(own => own.ariaLabel || own.labels?.[0]?.innerText || own.innerText)(document.activeElement)"


def press(tab, key):
    with tab.expect_navigation():
        tab.keyboard.press(key)


def follow(tab, name, role="button"):
    with tab.expect_navigation():
        tab.get_by_role("main").get_by_role(role, name=name).last.click()


def tab_to(tab, name):
    """Reaches a control as one does without a mouse."""
    for _ in range(120):
        tab.keyboard.press("Tab")
        if tab.evaluate(FOCUSED).startswith(name):
            return
    raise AssertionError(f"{name} cannot be reached by the keyboard")


def says(tab, text):
    expect(tab.locator(".notice").first).to_contain_text(text)


def test_the_queue_is_worked_by_keyboard_alone(world, visit):
    tab = visit(world.master, "ann")
    tab.goto("/compare")
    tab.keyboard.press("g")
    press(tab, "r")
    press(tab, "r")
    expect(tab.get_by_role("heading", level=1)).to_have_text(f"Are these the same {world.type}?")
    expect(tab.get_by_role("region", name="The score")).to_contain_text("Total weight")
    expect(tab.get_by_role("columnheader", name="Golden record")).to_be_visible()
    title = tab.locator(".side-title").first.inner_text()
    number = next(n for n in (1, 2, 3) if world.values(n)["name"] in title)
    pair = f"a/{number}", f"b/{number}"

    tab.keyboard.press("/")
    tab.keyboard.type("smith")  # Without a search box to take it, the first letter would merge the two.
    expect(tab.get_by_role("searchbox")).to_have_value("smith")
    tab.keyboard.press("Escape")
    tab.keyboard.press("n")
    tab.keyboard.type("asked the sales desk")  # Its letters are shortcuts, and must decide nothing here.
    tab.keyboard.press("Enter")
    tab.keyboard.press("Escape")
    assert len(world.cases()) == 3
    press(tab, "s")
    assert world.together(*pair)
    merge = world.index.history(world.euid(pair[0]))[0]
    assert (merge.actor, merge.reason) == ("ann", "asked the sales desk")

    press(tab, "u")
    assert not world.together(*pair)
    expect(tab.locator(".side-title").first).to_have_text(title)
    press(tab, "d")
    assert [judgement.same for judgement in world.index.judgements(world.euid(pair[0]))] == [False]
    press(tab, "l")
    press(tab, "x")
    expect(tab.get_by_role("link", name="1 case put off")).to_be_visible()

    tab.keyboard.press("?")
    expect(tab.get_by_role("dialog")).to_contain_text("Undo")
    tab.keyboard.press("Escape")
    tab.goto(world.page(pair[0]))
    expect(tab.get_by_role("region", name="Duplicates and merges")).to_contain_text("Known to be different")


def test_assumed_matches_and_held_updates_are_reviewed_alike(world, visit):
    world.hold_an_update()
    tab = visit(world.master, "ann")
    tab.goto(world.page("a/4"))
    follow(tab, "Review it", "link")
    expect(tab.locator("mark").first).to_be_visible()
    press(tab, "s")
    assert world.record("a/4").values["name"] == world.values(5)["name"]

    follow(tab, "Assumed matches", "link")
    follow(tab, "Check a random sample")
    press(tab, "s")
    says(tab, "confirmed")
    press(tab, "d")
    says(tab, "undone")
    assert len({world.euid(name) for name in ("a/0", "b/0", "a/0x")}) == 2


def test_cases_are_assigned_decided_in_bulk_and_approved(world, visit):
    world.require_approval()
    ann, bob = visit(world.master, "ann"), visit(world.master, "bob")
    ann.goto("/review")
    ann.get_by_role("checkbox", name="Case").first.check()
    follow(ann, "in bulk")
    ann.get_by_role("radio", name="Assign to").check()
    ann.get_by_label("Steward").select_option("bob")
    follow(ann, "Apply to 1 case")
    ann.get_by_label("Show").select_option("unassigned")
    follow(ann, "Filter")
    follow(ann, "in bulk")
    ann.get_by_role("radio", name="Same").check()
    follow(ann, "Apply to 2 cases")
    says(ann, "2 decisions wait for a second approver")
    assert not any(world.together(f"a/{n}", f"b/{n}") for n in (1, 2, 3))

    bob.goto("/review/approvals")
    bob.keyboard.press("j")
    press(bob, "Enter")
    press(bob, "y")
    press(bob, "x")
    assert sum(world.together(f"a/{n}", f"b/{n}") for n in (1, 2, 3)) == 1
    assert [(case.assignee, case.note) for case in world.cases() if case.note or case.assignee] in (
        order := [("bob", None), (None, "bob turned down ann's proposal.")],
        order[::-1],
    )


def test_entities_are_found_merged_unmerged_and_split_by_keyboard_alone(world, visit):
    tab, retired = visit(world.master, "ann"), world.euid("b/2")
    tab.goto("/review")
    tab.keyboard.press("/")
    tab.keyboard.type("Desmnod")
    press(tab, "Enter")
    expect(tab.get_by_role("heading", name="2 results")).to_be_visible()
    tab.keyboard.press("/")
    tab.keyboard.press("Control+a")
    tab.keyboard.type("Ingrid")
    press(tab, "Enter")
    for _ in range(2):
        tab_to(tab, "Compare 0")
        tab.keyboard.press("Space")
    press(tab, "c")
    press(tab, "m")
    assert world.together("a/2", "b/2")
    expect(tab.locator(".picture")).to_contain_text("steward")
    tab_to(tab, "Unmerge")
    press(tab, "Enter")
    tab_to(tab, "Unmerge")
    press(tab, "Enter")
    assert world.euid("b/2") == retired

    tab.goto(world.page("a/0"))
    expect(tab.locator(".picture .node")).to_have_count(3)
    tab_to(tab, "Tick b 0")
    tab.keyboard.press("Space")
    press(tab, "p")
    tab_to(tab, "Split")
    press(tab, "Enter")
    assert world.together("a/0", "a/0x")
    assert not world.together("a/0", "b/0")
    follow(tab, "Split", "link")
    tab.get_by_role("button", name="Take it back").click()
    follow(tab, "Take it back")
    assert world.together("a/0", "b/0")
    assert not any(faults for _, faults in check_index(world.master.hub))


def test_records_are_added_edited_locked_merged_and_switched_off(world, visit):
    tab = visit(world.master, "ann")
    tab.goto("/add")
    tab.get_by_label("Local id").fill("new/1")
    for name, value in (world.values(0) | {"code": "7301-5528"}).items():
        tab.locator(f"[name='f.{name}']").fill(value)
    tab.get_by_label("Tag").fill("<b>first</b>")
    follow(tab, "Check and add")
    says(tab, "may be in the index already")
    assert len(world.entity("a/0").records) == 3
    follow(tab, "Add it anyway")
    assert len(world.entity("a/0").records) == 4
    golden = tab.get_by_role("region", name="Golden record")
    expect(golden).to_contain_text("<b>first</b>")

    follow(tab, "Edit a/new/1", "link")
    expect(tab.get_by_label("Code")).to_have_value(MASK)
    tab.get_by_label("Remark").fill("edited")
    follow(tab, "Save")
    values = world.index.record("a", "new/1").values
    assert (values["remark"], values["code"], values["tags"]) == ("edited", "7301-5528", [{"tag": "<b>first</b>"}])

    follow(tab, "Lock remark", "link")
    tab.get_by_label("Remark", exact=True).fill("settled")
    follow(tab, "Save")
    expect(golden.get_by_role("row", name="Remark")).to_contain_text(re.compile(r"settled\s+Locked by a steward"))

    for name in ("a 0x", "a new/1"):
        tab.get_by_role("checkbox", name=name).check()
    follow(tab, "Compare the ticked")
    follow(tab, "keeping new/1")
    assert world.record("a/0x").merged_into == "new/1"
    follow(tab, "Unmerge the record", "link")
    follow(tab, "Unmerge")
    assert world.record("a/0x").status == "active"

    euid = world.euid("a/0")
    follow(tab, "Deactivate all", "link")
    follow(tab, "Deactivate")
    assert world.index.entity(euid).status == "inactive"
    follow(tab, "Reactivate b/0", "link")
    follow(tab, "Reactivate")
    assert [record.local_id for record in world.index.entity(euid).records if record.status == "active"] == ["0"]

    with tab.expect_navigation():
        tab.get_by_title("See the entity as it was then").last.click()
    expect(golden).to_contain_text("from a/0")
    expect(tab.get_by_role("link", name="Edit")).to_have_count(0)


def test_rejected_rows_and_dead_letters_are_corrected(world, visit):
    world.reject_a_row()
    world.kill_a_letter()
    tab = visit(world.master, "ann")
    for address, link, button in (("/rejects", "a, row 7", "Resubmit"), ("/dead-letters", "Ticket 1", "Resend")):
        tab.goto(address)
        follow(tab, link, "link")
        follow(tab, button)
        says(tab, "again: name is missing")
        tab.get_by_label("name", exact=True).fill(f"Mended {button}")
        follow(tab, button)
        tab.goto(address)
        expect(tab.get_by_role("heading", name=re.compile("^No "))).to_be_visible()
    mended = [(values["name"], values["code"]) for values in (world.record("a/9").values, world.record("a/8").values)]
    assert mended == [("Mended Resubmit", "9911-2233"), ("Mended Resend", "8844-6677")]


def test_every_page_fits_a_narrow_window_and_has_no_serious_axe_finding(world, visit, client):
    world.hold_an_update()
    world.reject_a_row()
    world.kill_a_letter()
    retired, case = world.euid("b/1"), world.cases(sort="newest")[0].case_id
    merge = world.index.merge(world.euid("a/1"), retired).transaction_id
    world.require_approval()
    entity, typed = world.page("a/0"), world.type
    client(world.master, "bob").post(f"{entity}/split", data={"item": "b/0"})
    # One hub is read wide and light, the other narrow and dark. Both are measured narrow.
    narrow = {"width": 320, "height": 640}
    looks = {"color_scheme": "dark", "viewport": narrow} if typed == "product" else {}
    tab, axe = visit(world.master, "ann", **looks), Axe()
    tab.goto("/review/approvals")
    addresses = [
        tab.locator("[data-row]").get_attribute("href"), "/review/approvals", "/review", "/review?system=none",
        "/review/bulk", f"/review/cases/{case}", "/review/cases/1?kind=held", "/search?q=Ingrid&mode=exact",
        entity, f"{entity}/split?item=b/0", f"{entity}/locks/remark", f"{entity}/records/deactivate",
        "/compare?item=a/0&item=a/0x&item=b/2", f"/transactions/{typed}/{merge}", "/add",
        f"/records/{typed}/edit?item=a/0", "/rejects", "/rejects/1", "/dead-letters", "/dead-letters/1",
        f"/entities/{typed}/none",
    ]  # fmt: skip
    faults, size = [], tab.viewport_size
    for address in addresses:
        assert tab.goto(address).status == (404 if address.endswith("/none") else 200), address
        found = axe.run(tab, options={"resultTypes": ["violations"]}).response["violations"]
        serious = (violation for violation in found if violation["impact"] in ("serious", "critical"))
        faults += [(address, violation["id"], violation["nodes"][0]["html"]) for violation in serious]
        tab.set_viewport_size(narrow)
        if tab.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append((address, "is wider than the window"))
        tab.set_viewport_size(size)
    assert not faults
    tab.set_viewport_size(narrow)
    tab.get_by_role("button", name="Menu").click()
    expect(tab.get_by_role("link", name="Dead letters")).to_be_visible()


def test_revealing_keeps_what_was_typed(people, visit):
    tab = visit(people.master, "ann")
    tab.goto("/records/person/edit?item=a/0")
    tab.get_by_label("Remark").fill("half typed")
    tab.get_by_role("button", name="Reveal masked values").click()
    expect(tab.get_by_label("Code", exact=True)).to_have_value("7301-5528")
    tab.get_by_role("link", name="Mask again").click()
    expect(tab.get_by_label("Code", exact=True)).not_to_have_value("7301-5528")
    follow(tab, "Save")
    assert people.record("a/0").values["remark"] == "half typed"
