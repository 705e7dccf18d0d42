"""An administrator's, an auditor's and a manager's jobs, in Chromium."""

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from mdm.api.app import create_app
from mdm.services.access.signing_in import welcome
from mdm.web.pages.reports import REPORTS

PASSWORD = "seven lamps burn low"


def must_be_usable(tab):
    """In a narrow window too."""
    found = Axe().run(tab, options={"resultTypes": ["violations"]}).response["violations"]
    serious = [
        (violation["id"], violation["nodes"][0]["html"])
        for violation in found
        if violation["impact"] in ("serious", "critical")
    ]
    assert not serious, tab.url
    size = tab.viewport_size
    tab.set_viewport_size({"width": 360, "height": 700})
    assert tab.evaluate("document.documentElement.scrollWidth") <= 360, tab.url
    tab.set_viewport_size(size)


def type_in(tab, *texts):
    """From the field that has the focus, by keyboard alone."""
    expect(tab.locator("input:focus")).to_be_visible()
    for number, text in enumerate(texts, 1):
        tab.keyboard.type(text)
        tab.keyboard.press("Tab" if number < len(texts) else "Enter")


def test_from_the_first_link_to_a_second_user(people, page, serving):
    with serving(create_app(people.master)) as address:
        page.goto(welcome(people.master.hub, address)[1].strip())
        must_be_usable(page)
        type_in(page, "root", "", PASSWORD, PASSWORD)
        page.get_by_role("link", name="Administration").click()
        page.get_by_label("User name").fill("dee")
        page.keyboard.press("Enter")
        link = page.locator(".secret").inner_text()
        page.get_by_role("button", name="Change roles of dee").click()
        page.get_by_role("dialog").get_by_label("auditor").check()
        page.get_by_role("button", name="Save the roles").click()
        page.get_by_role("button", name="Disable root").click()
        expect(page.get_by_role("alert")).to_contain_text("only administrator")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_role("status")).to_contain_text("signed out")

        page.goto(link)
        type_in(page, PASSWORD, PASSWORD)
        page.get_by_role("link", name="dee").click()
        page.get_by_label("Present password").focus()
        type_in(page, PASSWORD, f"{PASSWORD}er", f"{PASSWORD}er")
        expect(page.get_by_role("status")).to_contain_text("Changed")
        page.context.clear_cookies()
        page.goto(f"{address}/audit")
        type_in(page, "dee", PASSWORD)
        expect(page.get_by_role("alert")).to_contain_text("wrong")
        must_be_usable(page)
        type_in(page, f"{PASSWORD}er")
        expect(page.get_by_role("heading", level=1)).to_have_text("Audit log")
        expect(page.get_by_role("link", name="Administration")).to_have_count(0)


def test_single_sign_on(people, single_sign_on, page, serving):
    # The provider's own page asks another host for its style sheet.
    page.route(lambda url: not url.startswith("http://127.0.0.1:"), lambda route: route.abort())
    with serving(create_app(people.master)) as address:
        page.goto(f"{address}/account")
        page.get_by_role("link", name="Sign in with Acme").click()
        page.locator("button[name=sub][value='1']").click()
        expect(page.locator("main")).to_contain_text("steward, auditor")


def test_a_reveal_is_found_in_the_audit_log(world, visit):
    world.master.access.accounts.create("dee", ["auditor"])
    steward = visit(world.master, "ann")
    steward.goto(world.page("a/0"))
    expect(steward.locator("main")).not_to_contain_text("7301-5528")
    steward.keyboard.press("v")
    expect(steward.locator("main")).to_contain_text("7301-5528")
    auditor = visit(world.master, "dee")
    auditor.goto("/audit")
    auditor.get_by_label("About").fill("Marguerite")
    auditor.keyboard.press("Enter")
    expect(auditor.get_by_role("heading", name="The entries below are about")).to_be_visible()
    expect(auditor.get_by_role("row").filter(has_text="Reveal")).to_contain_text("ann")
    auditor.get_by_role("button", name="Verify the whole log").click()
    expect(auditor.get_by_role("status")).to_contain_text("Intact")
    must_be_usable(auditor)


def test_the_dashboard_reports_and_administration(world, visit, configure):
    world.master.access.accounts.create("root", ["admin"])
    configure(world, alerts=[{"measure": "review_backlog", "above": 2}])
    tab = visit(world.master, "root")
    tab.goto("/")
    expect(tab.get_by_role("link", name="To review")).to_contain_text("3 pairs")
    must_be_usable(tab)
    tab.get_by_role("link", name="All alerts").click()
    expect(tab.get_by_role("row", name="Review backlog")).to_contain_text("raised")
    tab.get_by_role("link", name="Precision").click()
    tab.get_by_role("button", name="Review a random sample").click()
    tab.wait_for_url("**/review/cases/**")
    with tab.expect_navigation():
        tab.keyboard.press("s")
    tab.goto("/reports/precision")
    expect(tab.locator("main")).to_contain_text("Of 1 drawn at random, stewards found 0 wrong")
    tab.get_by_role("link", name="Activity").click()
    tab.get_by_label("By").select_option("month")
    tab.get_by_role("button", name="Show").click()
    expect(tab.get_by_role("columnheader", name="Month")).to_be_visible()
    with tab.expect_download() as saved:
        tab.get_by_role("link", name="Download CSV").click()
    assert saved.value.path().read_text("utf-8-sig").startswith("Month,Added,")

    tab.goto("/admin/tokens")
    tab.get_by_label("Name").fill("portal")
    tab.keyboard.press("Enter")
    token = tab.locator(".secret").inner_text()
    assert world.master.authenticate(token).role == "reader"
    tab.get_by_role("button", name="Revoke portal").click()
    tab.get_by_role("button", name="Revoke for good").click()
    expect(tab.get_by_role("status")).to_contain_text("Revoked")
    assert world.master.authenticate(token) is None

    # The pages differ little between hubs, so each hub checks every other one.
    pages = [f"/reports/{name}" for name in REPORTS] + ["/account", "/admin"]
    pages += [f"/admin/{name}" for name in ("roles", "tokens", "systems", "rules")]
    for address in pages[world.type == "product" :: 2]:
        assert tab.goto(address).ok
        must_be_usable(tab)
