import re
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text("utf-8"))


def anchors(page):
    return [
        re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
        for heading in re.findall(r"(?m)^#+ (.*)", prose(page))
    ]


def links(page):
    """Each file of the project that it links to, with any anchor."""
    targets = (link.partition("#") for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if "://" not in link)
    return [((page.parent / file).resolve() if file else page, anchor) for file, _, anchor in targets]


def test_the_references_are_what_the_code_gives(tmp_path):
    subprocess.run([sys.executable, "-m", "tools.reference", tmp_path], cwd=ROOT, check=True)
    made, committed = (
        {page.name: page.read_text("utf-8") for page in folder.iterdir()}
        for folder in (tmp_path, ROOT / "docs/reference")
    )
    stale = [name for name in made | committed if made.get(name) != committed.get(name)]
    assert not stale, "Run `make docs`."


def test_every_link_leads_to_one_place():
    known = {page: anchors(page) for page in PAGES}
    broken = [
        f"{page.relative_to(ROOT)}: {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and known[target].count(anchor) != 1)
    ]
    assert broken == []


def test_the_readme_lists_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


def test_every_command_and_option_that_a_page_names_exists():
    reference = (ROOT / "docs/reference/commands.md").read_text("utf-8")
    sections = dict(re.findall(r"(?ms)^## mdm (\S+)\n(.*?)(?=^## |\Z)", reference))
    unknown = [
        f"{page.name}: mdm {command} {word}"
        for page in PAGES
        for command, rest in re.findall(
            r"(?m)(?:^|[`(])mdm (?:--hub \S+ )?([a-z][a-z-]*)([^`#\n]*)", page.read_text("utf-8")
        )
        for word in ["", *re.findall(r"--[a-z-]+", rest)]
        if command not in sections or word not in sections[command]
    ]
    assert unknown == []
