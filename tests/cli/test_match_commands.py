import re

import polars as pl
import pytest

from mdm.sample.sources import write_sample


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return write_sample(tmp_path_factory.mktemp("people"), 1200, seed=2)


def test_match_writes_a_row_per_record_and_its_review_file_comes_back_as_labels(mdm, sample, tmp_path):
    out, review, why = (tmp_path / f"{name}.csv" for name in ("out", "review", "why"))
    mdm("match", *sample.files, "--out", out, "--review", review, "--explain", why)
    clusters, cases = (pl.read_csv(path, infer_schema=False) for path in (out, review))
    assert clusters.columns == ["system", "local_id", "euid"]
    assert sorted(clusters["local_id"]) == sorted(sample.truth)
    assert len(pl.read_csv(why)) == len(clusters) - clusters["euid"].n_unique()
    assert cases["explanation"].str.contains("closest rival").all()

    cases.head(1).with_columns(decision=pl.lit("same")).write_csv(tmp_path / "labels.csv")
    mdm("match", *sample.files, "--out", out, "--labels", tmp_path / "labels.csv")
    judged = pl.read_csv(out, infer_schema=False).filter(pl.col("local_id").is_in(cases.select(r"^local_id_.$").row(0)))
    assert judged["euid"].n_unique() == 1


@pytest.mark.parametrize("rows", [["1,Ann,Lee"], ["1,,", "2,,"]])
def test_match_takes_next_to_nothing(mdm, tmp_path, rows):
    (tmp_path / "few.csv").write_text("\n".join(["id,first_name,last_name", *rows, ""]))
    mdm("match", tmp_path / "few.csv", "--out", tmp_path / "out.csv", "--review", tmp_path / "review.csv")
    assert pl.read_csv(tmp_path / "out.csv")["euid"].n_unique() == len(rows)


def test_match_does_not_overwrite_its_input(mdm, sample):
    assert "overwritten" in mdm("match", sample.files[0], "--out", sample.files[0], ok=False).stderr


def test_analyze_reports_accuracy_and_masks_identifiers(mdm, sample, tmp_path):
    hub, truth = tmp_path / "hub", tmp_path / "truth.csv"
    known = {**sample.truth, "of no source": next(iter(sample.truth.values()))}
    pl.DataFrame({"local_id": list(known), "entity": list(known.values())}).write_csv(truth)
    mdm("init", hub, *sample.files)
    result = mdm("analyze", "--truth", truth, hub=hub)
    printed = result.stdout
    assert f"name no record: 1 of {len(known):,}" in printed + result.stderr
    assert float(re.search(r"F1 ([\d.]+)", printed)[1]) > 0.97
    page = (hub / "reports" / "analyze.html").read_text()
    for part in (
        "Weights by field",
        "Example pairs",
        "match threshold",
        "Largest blocks",
        "Generic values",
        "Precision",
    ):
        assert part in page
    assert "•••-••-••••" in page
    assert not re.search(r"\b\d{3}-\d\d-\d{4}\b", page.replace("999-99-9999", "").replace("000-00-0000", ""))

    sampled = int(re.search(r"person: (\d+) records", mdm("analyze", "--sample", 300, hub=hub).stdout)[1])
    assert 300 <= sampled < 400


def test_match_measures_itself_and_keeps_the_rows_columns(mdm, sample, tmp_path):
    out, why, truth, suspects = (tmp_path / f"{name}.csv" for name in ("out", "why", "truth", "suspects"))
    pl.DataFrame({"ID": list(sample.truth), "Entity": list(sample.truth.values())}).write_csv(truth, separator=";")
    options = "--truth", truth, "--keep-columns", "--suspects", suspects, "--explain", why
    result = mdm("match", *sample.files, "--out", out, *options)
    assert float(re.fullmatch(r"precision [\d.]+, recall [\d.]+, F1 ([\d.]+)\n", result.stdout)[1]) > 0.97
    assert "Estimated false merges" in result.stderr
    assert pl.read_csv(why)["probability"].max() == 0.999999
    clusters = pl.read_csv(out, infer_schema=False)
    assert clusters.columns[:3] == ["system", "local_id", "euid"]
    assert set(pl.read_csv(suspects, infer_schema=False)["euid"]) <= set(clusters["euid"])


def test_kept_columns_are_those_of_the_row_that_became_the_record(mdm, tmp_path):
    (tmp_path / "a.csv").write_text("id,name,euid\n1,Ann Lee,old\n2,Bo Ray,x\n,Cy Poe,y\n1,Ann Lee,new\n")
    (tmp_path / "b.csv").write_text("id,name,note\n1,Di Fox,007\n")
    out, truth = tmp_path / "out.parquet", tmp_path / "truth.csv"
    match = "match", tmp_path / "a.csv", tmp_path / "b.csv", "--id", "id", "--out", out
    mdm(*match, "--keep-columns")
    assert sorted(pl.read_parquet(out).select("system", "local_id", "name", "euid_field", "note").rows()) == [
        ("a", "1", "Ann Lee", "new", None),
        ("a", "2", "Bo Ray", "x", None),
        ("b", "1", "Di Fox", None, "007"),
    ]
    truth.write_text("local_id,entity\n1,one\n")
    assert "Add a system column" in mdm(*match, "--truth", truth, ok=False).stderr
    truth.write_text("local_id,entity\n9,one\n")
    assert "none of its ids" in mdm(*match, "--truth", truth, ok=False).stderr
