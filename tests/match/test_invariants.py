from dataclasses import replace
from itertools import combinations

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rapidfuzz.distance import OSA

from mdm.match import memo
from mdm.match.blocks import Blocks, make_blocks, with_records
from mdm.match.evidence import gather_evidence
from mdm.match.explanation import explain
from mdm.match.groups import Members
from mdm.match.keys import KeyMaker
from mdm.match.model import MatchModel
from mdm.match.scoring import Scorer
from mdm.match.shelf import Shelf
from mdm.match.systems import RecordSystems
from mdm.match.tallies import stored_entries, stored_keys
from mdm.match.values import encode_standard, words_of
from mdm.match.words import FAR, Words
from mdm.pipelines.matching.file_records import read_files
from mdm.sample.sources import write_sample
from mdm.services.matching.bulk import encode_records, new_model, thread_pool, train_matcher
from mdm.services.matching.keys import record_keys
from mdm.services.matching.live import LiveMatcher
from mdm.services.matching.sliced import SlicedTable
from mdm.standardize import Standardizer


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    files = read_files(write_sample(tmp_path_factory.mktemp("people"), 2000, seed=5).files)
    with thread_pool() as pool:
        model = new_model(files.records, files.config, files.entity_type)
        encoded = encode_records(files.records, files.config, files.entity_type, model, pool)
        match = train_matcher(encoded, files.config, model, pool)
    return (
        replace(files, table=SlicedTable.of(files.records[match.order])),
        match,
        match.matcher.blocks.pairs(0, len(match.order)),
    )


def test_digests_never_change():
    """Stored keys are made of them."""
    assert Words.of(["smith", "a much longer value"]).digest.tolist() == [11128918040478293112, 1369218048937946937]


@given(st.lists(st.text("ab 1", max_size=30), min_size=1, max_size=5))
def test_a_digest_does_not_depend_on_its_company(texts):
    assert words_of(pl.Series(texts)).digest.tolist() == [Words.of([text]).digest[0] for text in texts]


@given(st.text("abcd01", min_size=1, max_size=12), st.data())
def test_the_quick_filter_loses_no_typing_error(word, data):
    at = data.draw(st.integers(0, len(word)))
    other = word[:at] + data.draw(st.text("abz0", max_size=2)) + word[at + data.draw(st.integers(0, 2)) :]
    distance = OSA.distance(word, other)
    for limit in (1, 2):
        assert Words.of([word, other]).edits(np.zeros(50, int), np.ones(50, int), limit)[0] == (
            distance if distance <= limit else FAR
        )


@given(st.lists(st.text("abcdé! ", min_size=1, max_size=9), min_size=7, max_size=7), st.floats(0.5, 1))
def test_the_quick_filter_loses_no_similar_word(texts, least):
    words, (a, b) = Words.of([*texts, *(texts[0] + text[:2] for text in texts)]), np.indices((14, 14)).reshape(2, -1)
    assert (words.are_similar(a, b, least) == (words.similarity(a, b) >= least)).all()


@given(st.lists(st.lists(st.integers(1, 6), min_size=12, max_size=12), max_size=3), st.integers(0, 12))
def test_partitions_hold_every_pair_that_shares_a_key_once(keys, cut):
    entries = [with_records(np.array(key, np.uint64) << np.uint64(40), np.arange(12), 12) for key in keys]
    blocks = Blocks([Shelf().put(make_blocks(entry, 12, 99)[0]) for entry in entries], [], 12, Shelf())
    pairs = [pair for span in ((0, cut), (cut, 12)) for pair in zip(*blocks.pairs(*span), strict=True)]
    assert pairs == [(a, b) for a, b in combinations(range(12), 2) if any(key[a] == key[b] for key in keys)]


def test_a_score_is_the_same_either_way_round(trained):
    _, match, (left, right) = trained
    forth, back = match.matcher.scorer.score_records(left, right), match.matcher.scorer.score_records(right, left)
    assert np.isfinite(forth.weight).all()
    np.testing.assert_allclose(forth.weight, back.weight, atol=1e-3)
    assert (forth.bar == back.bar).all()


def test_few_pairs_of_groups_compare_as_many_do(trained):
    _, match, (left, right) = trained
    label, scorer = np.arange(len(match.order)), match.matcher.scorer
    label[right[::2]] = left[::2]
    groups, a, b = Members(label, label).paired(label[left], label[right])
    assert len(a) > 1000
    many, few = scorer.compare_groups(groups, a, b), scorer.compare_groups(groups, a[:900], b[:900])
    assert (many.level[:, :900] == few.level).all()
    np.testing.assert_allclose(many.ratio[:, :900], few.ratio, rtol=1e-5)


def test_remembered_names_compare_as_they_do_afresh(trained, monkeypatch):
    """Also where pairs share a slot, and where the memo fills up."""
    monkeypatch.setattr(memo, "_ENTRIES", 1500)
    monkeypatch.setattr(memo, "_SLOT_BITS", 9)
    _, match, (left, right) = trained
    names = match.matcher.scorer.evidence.comparator("person_name")
    a, b = names.values.first_row[left], names.values.first_row[right]
    a, b = a[(a | b) >= 0], b[(a | b) >= 0]
    remembering, asked = memo.Memo(np.unique(names.names, axis=1, return_inverse=True)[1], outcomes=3), []

    def compare(x, y):
        asked.append(len(x))
        return names.compare(x, y)[:3]

    for x, y in ((a[:200], b[:200]), (b[:400], a[:400]), (a, b), (a[:900], b[:900])):
        for found, afresh in zip(remembering.outcomes(x, y, compare), names.compare(x, y), strict=False):
            assert (found.level == afresh.level).all()
            np.testing.assert_allclose(found.chance, afresh.chance, rtol=1e-6)
    assert asked[1] < 300


def test_an_explanation_adds_up_to_the_score(trained):
    _, match, (left, right) = trained
    left, right = left[::40], right[::40]
    members = Members(np.arange(len(match.order)), np.concatenate((left, right)))
    explanations = explain(match.matcher.scorer, *members.paired(left, right))
    weights = match.matcher.scorer.score_records(left, right).weight
    np.testing.assert_allclose(
        [sum(step.weight for step in explanation.steps) for explanation in explanations], weights, atol=0.02
    )


def test_a_stored_model_gives_a_few_records_the_scores_and_keys_of_the_bulk_run(trained):
    files, match, (left, right) = trained
    stored = match.model.model_dump_json()
    model = MatchModel.model_validate_json(stored)
    attributes = files.config.entity_types[files.entity_type].attributes
    standardizer = Standardizer(files.config, model.conventions)
    keys = record_keys(files.records, files.config, files.entity_type, stored)
    # Whether an identifier is somebody else's shows only among all who hold it.
    identifiers = [
        comparator
        for comparator in match.matcher.scorer.evidence.comparators
        if comparator.attribute.kind == "identifier"
    ]
    doubted = np.concatenate([identifier.values.record[identifier.doubtful] for identifier in identifiers])
    left, right = (side[~np.isin(left, doubted) & ~np.isin(right, doubted)] for side in (left, right))
    for a, b in list(zip(left.tolist(), right.tolist(), strict=True))[:: len(left) // 60]:
        rows = files.records[[a, b]].to_dicts()
        standard = [{each.name: standardizer.record(row, each) for each in attributes} for row in rows]
        values = encode_standard(standard, attributes)
        evidence = gather_evidence(attributes, values, RecordSystems.of([row["system"] for row in rows]), model)
        alone = Scorer(evidence, model).score_records(np.array([0]), np.array([1])).weight
        assert alone == pytest.approx(match.matcher.scorer.score_records(np.array([a]), np.array([b])).weight, abs=1e-3)
        entries = [stored_entries(KeyMaker(evidence), key) for key in stored_keys(model, attributes)]
        live = {key for entry in entries for key in entry.digest[entry.record == 0].view(np.int64).tolist()}
        assert live == set(keys.filter(record=a)["key"])
    assert model.model_dump_json() == stored


def test_a_large_pool_scores_as_a_small_one_does(trained):
    files, match, (left, right) = trained
    live, records = LiveMatcher(files.config, files.entity_type, match.model), files.records.to_dicts()
    by_columns = live.pool_of(files.records)
    by_rows = live.pool([live.standardize(record) for record in records], files.records["system"].to_list())
    weights = [pool.scorer.score_records(left, right).weight for pool in (by_columns, by_rows)]
    np.testing.assert_allclose(*weights, atol=1e-3)
