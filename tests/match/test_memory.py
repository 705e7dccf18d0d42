"""The memory that a match is given, and its threads, change nothing in its results."""

import csv
import tempfile
from dataclasses import replace
from random import Random

import numpy as np
import polars as pl
import pytest

from mdm.match.arrays import DigestIndex
from mdm.match.bulk import BulkMatcher
from mdm.match.corpus import Corpus
from mdm.match.frequencies import Frequencies
from mdm.match.key_choice import choose_keys
from mdm.match.links import Links
from mdm.match.part_statistics import LARGE, PartStatistics, assumed_parts
from mdm.match.rules import NO_RULE
from mdm.match.tokens import split
from mdm.match.vectors import Vectors
from mdm.match.words import Words
from mdm.model.errors import MdmError
from mdm.model.memory import Budget, default_memory, size_in_bytes
from mdm.model.mistakes import Mistake
from mdm.pipelines.matching.file_records import read_files
from mdm.pipelines.matching.files import Destinations, match_files
from mdm.pipelines.matching.truth import Truth
from mdm.resolve.components import components, roots_of
from mdm.resolve.partitions import without_long_chains
from mdm.sample.sources import write_sample
from mdm.services.matching.bulk import encode_records, new_model, thread_pool
from mdm.services.matching.labels import PAIR
from mdm.services.matching.sliced import SlicedTable, working_per_row

WORDS = [
    "north",
    "oak",
    "river",
    "stone",
    "apex",
    "delta",
    "iron",
    "maple",
    "union",
    "harbor",
    "crown",
    "pine",
    "atlas",
    "vista",
    "metro",
    "summit",
]


def written(path, rows):
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return path


def people(folder, random):
    """With a default phone, a borrowed number, a test patient, a crowded home, and a file that shares nobody."""
    files = write_sample(folder, 300, seed=random.randrange(100)).files
    header = ["first_name", "last_name", "dob", "ssn", "phone", "address", "zip"]
    rows = [
        [f"{a}a", f"{b}son", f"19{random.randrange(10, 99)}-03-14", f"212-45-{1000 + number // 2}"]
        for number, (a, b) in enumerate(random.sample([(a, b) for a in WORDS for b in WORDS], 230))
    ]
    rows = [[*row, "518-227-7790", "1 Castle Rd", "12414"] for row in rows]
    rows += [
        ["Mickey", random.choice(["Mouse"] * 5 + ["Mous"]), "1928-11-18", "", "", "2 Main St", "32830"]
        for _ in range(30)
    ]
    rows += [["too", "short"], rows[0]]
    random.shuffle(rows)
    return [*files, written(folder / "ward.csv", [header, *rows])]


def slipped(text, random):
    at = random.randrange(len(text))
    return text if random.random() < 0.6 else text[:at] + text[at + 1 :]


def firms(folder, random):
    sites = [
        (" ".join(random.sample(WORDS, 2)), f"{n} {random.choice(WORDS)} St", f"{10000 + n % 9}") for n in range(150)
    ]
    rows = [
        [number, slipped(name, random) + random.choice(["", " Inc", " LLC"]), street, postcode]
        for number, (name, street, postcode) in enumerate(random.choices(sites, k=300))
    ]
    return [written(folder / "firms.csv", [["id", "company_name", "address", "zip"], *rows])]


def products(folder, random):
    items = [(f"{' '.join(random.sample(WORDS, 3))} X{n}", " ".join(random.choices(WORDS, k=32))) for n in range(70)]
    return [
        written(
            folder / f"{shop}.csv",
            [
                ["title", "description"],
                *([slipped(text, random) for text in item] for item in random.sample(items, 50)),
            ],
        )
        for shop in ("a", "b")
    ]


@pytest.mark.parametrize("make", [people, firms, products])
def test_results_are_the_same_in_any_memory(make, tmp_path, monkeypatch):
    random = Random(make.__name__)
    files, trained, matchers = make(tmp_path, random), BulkMatcher.trained, []
    monkeypatch.setattr(BulkMatcher, "trained", lambda *given: matchers.append(trained(*given)) or matchers[-1])

    def run(memory, workers, labels):
        to = Destinations(*(tmp_path / f"{name}.out.csv" for name in ("clusters", "review", "links", "suspects")))
        options = {"memory": memory, "workers": workers, "unique": make is products, "keep_columns": True}
        matchers.clear()
        summary = match_files(lambda: read_files(files, **options), to, labels)
        assert matchers[0].corpus.records.fit == (memory is None)
        models = [matcher.corpus.model.model_dump() for matcher in matchers]
        return models, summary, [path.read_text() for path in vars(to).values()]

    ids = read_files(files).records["system", "local_id"].rows()
    judged = [[*random.choice(ids), *random.choice(ids), decision] for decision in ("same", "different", "different")]
    labels = written(tmp_path / "labels.csv", [[*PAIR, "decision"], *judged])
    whole = run(None, 2, labels)
    # First the records fit and their pairs do not; then neither does.
    for name, value in {"_USUAL_PAIRS": 0, "_LEAST_RECORDS": whole[1].records // random.randrange(2, 4)}.items():
        monkeypatch.setattr(f"mdm.model.memory.{name}", value)
        for ours, expected in zip(run(1_000_000, 1, labels), whole, strict=True):
            assert ours == expected


def test_rejects_and_truth_are_the_same_in_any_memory(tmp_path, monkeypatch):
    rows = [["" if n % 20 == 7 else n, "Ada", f"Byron{n // 2}", f"a{n // 2}@example.org"] for n in range(60)]
    file = written(tmp_path / "people.csv", [["id", "first_name", "last_name", "email"], *rows])
    truth = Truth.read(written(tmp_path / "truth.csv", [["ID", "entity"], [2, "a"], [0, "a"], [1, ""], [99, "a"]]))
    monkeypatch.setattr("mdm.model.memory._LEAST_RECORDS", 10)
    whole, sliced = (read_files([file], id_column="id", memory=memory) for memory in (None, 1_000_000))
    assert sliced.rejected.shelf.on_disk
    assert sliced.rejects.equals(whole.rejects)
    for files in (whole, sliced):
        assert any("rejected 3 rows (lines 9, 29, 49)" in note for note in files.notes)
        assert (truth.entities_of(files.table) >= 0).nonzero()[0].tolist() == [0, 2]
    with pytest.raises(MdmError, match="several systems have a record"):
        truth.entities_of(whole.records[[0, 0]])
    with pytest.raises(MdmError, match="repeats an id on line 4"):
        Truth.read(written(tmp_path / "twice.csv", [["id", "entity"], [1, "a"], [2, "a"], [1, "b"], [2, "b"]]))


def test_a_full_disk_is_named(tmp_path, monkeypatch):
    def full(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("mdm.model.memory._LEAST_RECORDS", 10)
    monkeypatch.setattr("mdm.match.shelf.os.pwrite", full)
    with pytest.raises(MdmError, match=f"{tempfile.gettempdir()}: No space left on device. Set TMPDIR"):
        read_files(firms(tmp_path, Random(1)), memory=1_000_000)


@pytest.mark.parametrize(
    ("membership", "limits"),
    [
        ("0::/pod/app", {"pod/app/memory.max": "max", "pod/memory.max": "400000000"}),
        ("0::/", {"memory.max": "400000000"}),
        ("5:cpu:/docker/1\n4:memory:/docker/1", {"memory/memory.limit_in_bytes": "400000000"}),
    ],
)
def test_the_default_heeds_a_containers_limit(membership, limits, tmp_path):
    for name, text in {"membership": membership, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert default_memory(tmp_path, tmp_path / "membership") == 300_000_000


def test_a_size_needs_its_unit():
    assert [size_in_bytes(size) for size in ("1GB", "1.5 gb", "800m", "1GiB")] == [10**9, 15 * 10**8, 8 * 10**8, 2**30]
    for size in ("512", "much", "-1GB", ""):
        with pytest.raises(Mistake, match="such as 800MB"):
            size_in_bytes(size)


def test_too_little_memory_is_said():
    assert not Budget.of(10**9).shortfall(5_000_000)
    assert "50,000,000 records need about" in Budget.of(10**9).shortfall(50_000_000)[0]


def test_the_size_of_records_is_judged_by_late_ones_too():
    rows = pl.DataFrame({"description": [None] * 30_000 + ["long " * 100] * 30_000})
    assert working_per_row(rows.lazy(), len(rows)) == pytest.approx(SlicedTable.of(rows).working / len(rows), rel=0.1)


def test_texts_are_allowed_room_for_their_terms(tmp_path, monkeypatch):
    monkeypatch.setattr("mdm.model.memory._LEAST_RECORDS", 10)
    files = read_files(products(tmp_path, Random(1)), workers=1)
    taken = files.budget.memory - files.budget.spare(len(files.table))
    tight = replace(files, budget=Budget(taken + 2 * files.table.working, 1))
    assert tight.room.records < len(files.table) < files.room.records


def test_a_large_population_gets_more_keys_and_narrower_ones(tmp_path):
    files = read_files(write_sample(tmp_path, 300).files)
    with thread_pool() as pool:
        model = new_model(files.records, files.config, files.entity_type)
        records = encode_records(files.records, files.config, files.entity_type, model, pool).records
        excerpt = Corpus(records, model).whole()

    def keys(count):
        parts = assumed_parts(excerpt.evidence.comparators, 0.9, large=count >= LARGE)
        return choose_keys(excerpt.evidence, count, PartStatistics(parts, 0), model.settings)

    usual, large = keys(1_000_000), keys(30_000_000)
    assert len(large) > len(usual)
    assert [any(":last4" in key.name for key in each) for each in (usual, large)] == [False, True]
    assert ["person_name.rare" in [key.name for key in each] for each in (usual, large)] == [False, True]


def test_only_a_name_with_no_likely_namesake_is_rare(tmp_path):
    names = [("Odile", "Quarrington"), ("Quarrington", "Odile"), ("Odile", "Smith"), *[("John", "Smith")] * 97]
    rows = [[number, *name, f"p{number}@example.org"] for number, name in enumerate(names)]
    files = read_files([written(tmp_path / "people.csv", [["id", "first_name", "last_name", "email"], *rows])])
    with thread_pool() as pool:
        model = new_model(files.records, files.config, files.entity_type)
        records = encode_records(files.records, files.config, files.entity_type, model, pool).records
    record, digest = Corpus(records, model).whole().keys.part("person_name.rare")
    assert sorted(records.order[record]) == [0, 1]
    assert digest[0] == digest[1]


def test_components_are_the_same_from_any_batches():
    rng = np.random.default_rng(0)
    for edges in (0, 40, 200):
        a, b = rng.integers(300, size=(2, edges))
        batches = zip(np.array_split(a, 7), np.array_split(b, 7), strict=True)
        assert (roots_of(300, batches) == components(300, a, b)[0]).all()


def test_texts_are_cut_up_alike_in_any_batches(monkeypatch):
    words = Words.of(["", *(" ".join(WORDS[:count]) for count in range(1, 9)), "-", "oak"])

    def cut_up():
        vectors = Vectors(words, range(3, 5), Frequencies({}, "text"), "short")
        cosines = vectors.cosine(np.arange(10), np.arange(1, 11))
        return [column.tolist() for column in (*split(words), cosines)]

    whole = cut_up()
    monkeypatch.setattr("mdm.match.tokens._BYTES_AT_ONCE", 1)
    assert cut_up() == whole
    assert np.bincount(whole[0]).tolist() == [*range(9), 0, 1]


def test_an_index_finds_digests_where_a_search_does():
    rng = np.random.default_rng(0)
    for count in (0, 1, 5000):
        known = np.unique(rng.integers(2**64, size=count, dtype=np.uint64))
        wanted = np.concatenate((known, rng.integers(2**64, size=5000, dtype=np.uint64)))
        assert DigestIndex(known).places(wanted).tolist() == [*range(count), *[-1] * 5000]


def test_a_long_chain_loses_only_its_faintest_links(monkeypatch):
    monkeypatch.setattr("mdm.resolve.partitions._LONGEST_CHAIN", 3)
    left, weight = np.array([0, 1, 2, 3, 4, 7], np.int32), np.array([9, -5, 9, -1, -3, -5], np.float32)
    links = Links(left, left + 1, weight, np.zeros(6, np.uint8), np.full(6, NO_RULE, np.int16))
    (kept,) = without_long_chains([lambda: links], 9, 0)
    assert kept().left.tolist() == [0, 2, 3, 7]
