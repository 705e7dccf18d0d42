"""The pages and the terminal ask the same questions, and their answers are judgements."""

from typer.testing import CliRunner

from mdm.cli.main import app


def test_the_pages_go_from_question_to_question_and_say_what_has_changed(people_on_both, client):
    ann = client(people_on_both.master, "ann")
    assert "Teach the matcher" in ann.get("/review").text
    page = ann.post("/review/next?sort=teaching")
    assert "0 answers so far" in page.text
    for _ in range(3):
        page = ann.post(str(page.url), data={"verdict": "same"})
    assert all(people_on_both.together(f"a/{number}", f"b/{number}") for number in (1, 2, 3))
    assert "3 answers so far: 3 joined" in page.text
    assert "kind=assumed" in str(page.url)


def test_the_terminal_asks_too(people):
    done = CliRunner().invoke(app, ["--hub", str(people.folder), "teach"], input="x\ns\nd\nl\nq\n")
    assert "Quillfeather" in done.output
    assert "2 answers so far: 1 joined" in done.output
    assert sum(people.together(f"a/{number}", f"b/{number}") for number in (1, 2, 3)) == 1
    assert people.master["person"].table("labels")["decision"].sort().to_list() == ["different", "same"]
