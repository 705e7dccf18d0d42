"""Data frames in, and the same kind out."""

import ast
import json
from datetime import date
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from families import families

from mdm.admin.check.faults import check_index
from mdm.api import MdmError, match, standardize
from mdm.pipelines.matching.file_records import read_files
from mdm.pipelines.matching.files import Destinations, match_files
from mdm.resolve.questions import Answered, Progress, Question, choose
from mdm.services.matching.labels import PAIR, SAME_ENTITY

pytestmark = pytest.mark.slow

PEOPLE = pl.DataFrame(
    [
        (11, "Rosalind", "Okonjo", date(1988, 4, 17), "18 Larch Way", 14884),
        (12, "Rosalnid", "Okonjo", date(1988, 4, 17), "18 Larch Way", None),
        (13, "Desmond", "<b>Quill</b>", date(1961, 2, 3), "7 Quarry Road", 46802),
        (14, "Mila", "Kostov", date(2019, 9, 23), "90 Ferry Lane", 48910),
        (15, "Mina", "Kostov", date(2019, 9, 23), "90 Ferry Lane", 48910),
    ],
    ["id", "first_name", "last_name", "dob", "address", "zip"],
    orient="row",
)


def groups(clusters):
    return {" ".join(ids) for ids in pl.DataFrame(clusters).group_by("euid").agg(pl.col("local_id").sort())["local_id"]}


def pair(a, b, decision):
    return pl.DataFrame([("records", a, "records", b, decision)], [*PAIR, "decision"], orient="row")


@pytest.fixture(scope="module")
def small():
    return match(PEOPLE)


@pytest.mark.parametrize(
    "frame", [PEOPLE, PEOPLE.to_arrow(), PEOPLE.to_pandas().set_index("id"), PEOPLE.cast(pl.String)]
)
def test_any_frame_gives_the_same_clusters_in_its_own_kind(frame):
    result = match(frame)
    assert groups(result.clusters) == {"11 12", "13", "14", "15"}
    tables = result.clusters, result.golden, result.reviews, result.suspects, result.links, result.rejects
    assert {type(table) for table in tables} == {type(frame)}
    assert [len(table) for table in tables[:3]] == [5, 4, 1]


def test_the_rows_keep_their_types_and_a_column_may_mix_them():
    frame = PEOPLE.to_pandas().astype({"zip": "Int64", "last_name": "category"})
    frame["euid"], frame["ward"] = "old", pd.Series([1, "b", None, 2.5, "e"], dtype=object)
    found = match(frame).clusters
    assert found[["id", "zip", "last_name"]].equals(frame[["id", "zip", "last_name"]])
    assert (set(found["euid_field"]), found["ward"][3]) == ({"old"}, "2.5")


def test_a_pandas_frame_keeps_its_index_and_its_long_numbers():
    frame = PEOPLE.to_pandas().iloc[::-1]
    frame["euid"] = match(frame).clusters["euid"]
    assert frame.groupby("euid")["id"].agg(set).iloc[0] == {11, 12}
    both = match({"a": frame.assign(ticket=2**60 + 1), "b": frame[:1]}, id="id")
    assert set(both.clusters["ticket"].dropna()) == {2**60 + 1}


def test_postcodes_that_lost_their_zeros_as_numbers_are_still_american():
    frame = PEOPLE.with_columns(zip=pl.Series([2134.0, 2134, 1060, 6511, 10027]), phone=2025550143 + pl.col("id"))
    assert not any("Locale au" in note for note in match(frame).notes)


def test_frames_and_files_give_the_same_euids(tmp_path):
    rows = families(400, seed=3, duplicates=0.4).drop("person")
    frames = {"north": rows.gather_every(2), "south": rows.gather_every(2, 1)}
    for name, frame in frames.items():
        frame.write_csv(tmp_path / f"{name}.csv")
    match_files(lambda: read_files([tmp_path / f"{name}.csv" for name in frames]), Destinations(tmp_path / "out.csv"))
    assert match(frames).clusters[:, :3].equals(pl.read_csv(tmp_path / "out.csv", infer_schema=False))


def test_it_explains_any_pair_and_entity_and_shows_users_text_as_text(small):
    twins, strangers = small.explain(14, ("records", "15")), small.explain(11, 13)
    assert (twins.same_entity, twins.explanation.bar) == (False, "possible twins")
    assert sum(step.weight for step in strangers.explanation.steps) == pytest.approx(strangers.explanation.weight, 1e-3)
    entity = small.entity(small.clusters["euid"][0])
    assert (entity.size, entity.golden["zip"], len(entity.links)) == (2, "14884", 1)
    pages = [shown._repr_html_() for shown in (small, strangers, entity)]
    assert all("<svg" in page and "http" not in page and "<script" not in page for page in pages)
    assert "&lt;b&gt;Quill" in pages[1]


def test_it_evaluates_itself_against_a_truth_or_labelled_pairs(small):
    by_truth = small.evaluate(pa.table({"local_id": [11, 12, 13, 14, 15], "entity": [1, 1, 2, 3, 3]}))
    assert (by_truth.precision, by_truth.recall) == (1, 0.5)
    assert by_truth.recall_interval[0] < 0.5 < by_truth.recall_interval[1]
    by_pairs = small.evaluate(small.reviews.with_columns(decision=pl.lit("same")))
    assert (by_pairs.recall, by_pairs.real) == (0, 1)
    assert by_pairs.recall_interval[1] > 0.5


def test_a_saved_model_gives_next_weeks_rows_the_old_euids(small, tmp_path):
    small.save(tmp_path / "model.json")
    new = PEOPLE[2:4].with_columns(id=pl.Series([1, 14]), address=pl.Series(["7 Quarry Rd", "2 New Street"]))
    new = pl.concat(
        [new, PEOPLE[:1].with_columns(id=pl.lit(2, pl.Int64), first_name=pl.lit("Hubert"), dob=None)],
        how="vertical_relaxed",
    )
    later = match(new, model=tmp_path / "model.json", previous=small.clusters)
    before, after = (dict(result.clusters["local_id", "euid"].iter_rows()) for result in (small, later))
    assert after == before | {"1": before["13"], "2": after["2"]}
    assert after["2"] > max(before.values())
    assert later.clusters.filter(id=14)["address"].to_list() == ["2 New Street"]
    twins = small.reviews.with_columns(decision=pl.lit("same"))
    assert later.teach(twins).retired.rows() == [(before["15"], before["14"])]
    parted = later.teach(pair(1, 13, "different"))
    parted.save(tmp_path / "model.json")
    last = match(new, model=tmp_path / "model.json", previous=parted.clusters)
    assert not any(result.explain(1, 13).same_entity for result in (parted, last))


def test_answers_are_kept_and_not_asked_for_again(small, monkeypatch, capsys):
    keys = iter(["?", "S", "u"])
    monkeypatch.setattr("builtins.input", lambda _: next(keys))
    taught = small.ask()
    assert groups(taught.clusters) == {"11 12", "13", "14 15"}
    assert "Mina" in capsys.readouterr().out
    assert taught.questions().is_empty()
    assert taught.progress.startswith("1 answer so far: 1 joined")
    assert "More would hardly help" in taught.progress


def test_an_answer_covers_two_whole_entities_until_one_is_judged_to_be_two():
    result = match(pl.concat([PEOPLE, PEOPLE[3:].with_columns(pl.col("id") + 2)]))
    taught = result.teach(result.questions(1).with_columns(decision=pl.lit("same")))
    assert "14 15 16 17" in groups(taught.clusters)
    assert taught.answers["reason"].sort().to_list() == [SAME_ENTITY, SAME_ENTITY, "possible twins"]
    parted = taught.teach(pair(14, 16, "different"))
    assert not parted.explain(14, 16).same_entity


def test_questions_follow_the_answers_and_include_likely_non_matches():
    def sort(level, weight, sizes=(1, 1)):
        return [Question((level, n), False, weight, "", sizes, (hash(level) + n,), weight, (level,)) for n in range(30)]

    def first(questions, answers, count):
        return [question.levels[0] for question in choose(questions, answers, count)]

    twins, thin, unlikely, large = sort("twins", 2.5), sort("thin", 0.5), sort("low", -4), sort("large", 0, (2, 9))
    assert first(twins + unlikely, [], 5) == ["twins"] * 4 + ["low"]
    assert first(twins + large, [], 1) == ["large"]
    answers = [Answered(question, False) for question in twins[:20]]
    assert first(twins[20:] + thin, answers, 1) == ["thin"]
    assert [Progress.of(some, True).is_settled for some in (answers[:19], answers)] == [False, True]


def test_one_call_makes_a_hub_that_takes_and_gives_frames(small, tmp_path, prefect_env, monkeypatch):
    for name, value in prefect_env.items():
        monkeypatch.setenv(name, value)
    taught = small.teach(small.reviews.with_columns(decision=pl.lit("same")))
    with taught.to_hub(tmp_path / "hub") as master:
        people = master["person"]
        assert set(people.table("xref")["local_id", "euid"].rows()) == set(taught.clusters["local_id", "euid"].rows())
        again = PEOPLE[2:4].with_columns(id=pl.Series([99, None])).to_pandas()
        added, nameless = people.batch(again, system="records")
        assert (added.euid, nameless.outcome) == (taught.clusters["euid"][2], "refused")
        assert len(people.table("golden", "pandas")) == 3
        assert not any(dict(check_index(master.hub)).values())


def test_a_column_is_standardized_row_for_row():
    column = pd.Series(["SMITH, Liz", None, "Unknown", "Dr. Al Roe"], index=[*"wxyz"])
    assert standardize("person_name", column)["family"].fillna("").to_dict() == {
        "w": "smith",
        "x": "",
        "y": "",
        "z": "roe",
    }
    assert standardize("phone", pa.array([2025550143])).num_rows == 1


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda _: match("people.csv"), "Read the file first"),
        (lambda _: match([PEOPLE]), "by their systems' names"),
        (lambda _: match({"a": [1]}), "must be a pandas or Polars DataFrame"),
        (lambda _: match({3: PEOPLE}), "cannot be a system's name"),
        (lambda _: match(PEOPLE, id="key"), "key"),
        (lambda _: match(PEOPLE, id=1), "id must be text"),
        (lambda _: match(PEOPLE[:0]), "nothing to match"),
        (lambda _: match(PEOPLE, model=__file__), "is not a model"),
        (lambda result: result.explain(11, 99), "no such record"),
        (lambda _: match(PEOPLE, unique="lab"), "True or False"),
        (lambda result: match(PEOPLE, previous=result.clusters.cast({"euid": pl.Int64})), "leading zeros"),
        (lambda result: result.save(None), "Give a path"),
        (lambda result: result.ask("3"), "whole number"),
        (lambda result: result.entity(1), "no entity"),
        (lambda result: result.evaluate(PEOPLE), "lacks the column entity"),
        (lambda result: result.teach(result.reviews.with_columns(decision=pl.lit("maybe"))), "'same' or 'different'"),
    ],
)
def test_a_wrong_argument_is_named(small, call, message):
    with pytest.raises(MdmError, match=message):
        call(small)


def test_the_example_notebook_runs(tmp_path, monkeypatch):
    monkeypatch.setattr("tempfile.mkdtemp", lambda: tmp_path)
    names = {}
    for cell in json.loads((Path(__file__).parents[2] / "examples/frames.ipynb").read_text())["cells"]:
        if cell["cell_type"] == "code":
            *statements, last = ast.parse("".join(cell["source"])).body
            exec(ast.unparse(statements), names)
            shown = eval(ast.unparse(last), names)
            assert getattr(shown, "_repr_html_", shown.__repr__)()
    assert shown.f1 > 0.97
