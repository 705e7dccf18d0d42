import shutil
import subprocess

import pytest

from mdm.admin.reset import reset_index
from mdm.api import MasterIndex, RejectedError, preparing
from mdm.stewardship.search import segments

pytestmark = pytest.mark.slow


@pytest.fixture
def persons(index, people):
    index["person"].batch({"system": "clinic", "local_id": name, "values": person} for name, person in people.items())
    return index["person"]


def found(hits):
    return [record.local_id for hit in hits.hits for record in hit.records]


def test_one_box_finds_by_any_detail(persons):
    cases = {
        "ann": ["quigley", "QUIGLEY, Annabel", "quigely", "kigly", "quig", "anna*", "03/14/1961", "14 March 1961"],
        "bob": ["bill smith", "w smyth", "918 744 3051", "744-3051", "+1 (918) 744-3051 smith", "431871902", "1984"],
        "cho": ["chloe obrien", "o'brien salem", "900 harbor avenue", "cho", "clinic/cho", "obrien 1999-07-32"],
    }
    for expected, texts in cases.items():
        for text in texts:
            assert found(persons.search(text))[:1] == [expected], text
    assert found(persons.search(persons.record("clinic", "bob").euid)) == ["bob"]
    for text in ("zzyzx", "%", "' OR 1=1 --", "\0", "431*", "*"):
        assert "bob" not in found(persons.search(text)), text


def test_each_mode_forgives_more(persons):
    def modes(**fields):
        return [found(persons.search(fields=fields, mode=mode)) for mode in ("exact", "phonetic", "weighted")]

    assert modes(family="SMITH", born="11/02/1984", address="7 Smith St") == [["bob"]] * 3
    assert modes(family="Smi*", born="1984") == [["bob"]] * 3
    assert modes(family="Smyth") == [[], ["bob"], ["bob"]]
    assert modes(family="Smith", given="Bill") == [[], [], ["bob"]]
    assert modes(given="Smith") == [[], [], []]
    assert persons.search("12 larch court", mode="exact").hits[0].score == 1
    with pytest.raises(RejectedError, match="Did you mean 'family'"):
        persons.search(fields={"famly": "Smith"})


def test_an_identifier_is_found_however_it_is_spelt_and_only_whole(client, persons):
    for body in ({"value": "212 34 5671"}, {"value": 212345671, "identifier": "ssn"}):
        [hit] = client.post("/lookup", json=body).json()["hits"]
        assert hit["golden"]["family"] == "Quigley"
    for value in ("212-34-567", "212-34-5672", "999-99-9999", ""):
        assert client.post("/lookup", json={"value": value}).json()["total"] == 0
    assert client.post("/lookup", json={"value": "1", "identifier": "city"}).status_code == 422


def test_search_follows_every_change(hub, persons, people):
    assert found(persons.search("dayton")) == ["ann"]
    persons.put("clinic", "ann", people["ann"] | {"city": "Akron"})
    assert (found(persons.search("dayton")), found(persons.search("akron"))) == ([], ["ann"])
    retired = persons.record("clinic", "bob").euid
    persons.merge(persons.record("clinic", "ann").euid, retired)
    assert found(persons.search("quigley tulsa", mode="exact")) == found(persons.search(retired)) == ["ann", "bob"]
    persons.delete("clinic", "bob")
    persons.deactivate("clinic", "cho")
    assert persons.search("tulsa").total == persons.search("salem").total == 0
    reset_index(hub)
    assert persons.search("akron").total == 0
    persons.put("clinic", "bob", people["bob"])
    assert (found(persons.search("akron")), found(persons.search("tulsa"))) == ([], ["bob"])


def test_pages_and_saved_segments_agree_with_a_fresh_index(loaded_hub, monkeypatch):
    monkeypatch.setattr(segments, "LARGEST", 600)
    monkeypatch.setattr(segments, "SMALLEST_SAVED", 2)

    def everyone(persons, limit):
        euids, offset = [], 0
        while offset is not None:
            page = persons.search(fields={"sex": "f"}, mode="exact", offset=offset, limit=limit)
            euids, offset = euids + [hit.euid for hit in page.hits], page.next_offset
        assert len(set(euids)) == len(euids) == page.total > 100
        return euids

    with MasterIndex(loaded_hub.folder) as index:
        persons = index["person"]
        before = everyone(persons, 70)
        for euid in before[::40]:
            persons.batch({"kind": "delete", **dict(record)} for record in persons.search(euid).hits[0].records)
        followed = everyone(persons, 200)
    assert followed == [euid for euid in before if euid not in before[::40]]
    saved = loaded_hub.work / "search"
    for damage in (lambda: None, lambda: next(saved.glob("*/*.segment")).write_text("?"), lambda: shutil.rmtree(saved)):
        damage()
        with MasterIndex(loaded_hub.folder) as index:
            assert everyone(index["person"], 200) == followed


def test_processes_share_the_large_segments_that_one_of_them_builds(loaded_hub, monkeypatch):
    monkeypatch.setattr(segments, "SMALLEST_SAVED", 20)
    built, build = [], segments.InvertedIndex._build
    monkeypatch.setattr(segments.InvertedIndex, "_build", lambda *given: built.append(given[2].size) or build(*given))
    with MasterIndex(loaded_hub.folder) as first, MasterIndex(loaded_hub.folder) as second:
        hits = first["person"].search(fields={"sex": "f"}, mode="exact", limit=30)
        assert second["person"].search(fields={"sex": "f"}, mode="exact", limit=30) == hits
        first["person"].batch({"kind": "delete", **dict(record)} for hit in hits.hits for record in hit.records)
        totals = [index["person"].search(fields={"sex": "f"}, mode="exact").total for index in (second, first)]
    assert totals == [hits.total - 30] * 2
    assert len(built) == len(list(loaded_hub.work.glob("search/*/*.segment"))) == 2


def test_a_server_has_another_process_build_the_index_again_after_an_erasure(index, persons, monkeypatch):
    preparer = preparing.SearchPreparer(index)
    preparer.catch_up()
    persons.erase(persons.record("clinic", "ann").euid)
    started, popen = [], subprocess.Popen

    def saving_however_small(command, **options):
        code = f"import runpy, {segments.__name__} as segments; segments.SMALLEST_SAVED = 1; "
        code += f"runpy.run_module({command[-2]!r}, run_name='__main__')"
        started.append(command)
        return popen([command[0], "-c", code, command[-1]], **options)

    monkeypatch.setattr(preparing, "FEW_RECORDS", 0)
    monkeypatch.setattr(subprocess, "Popen", saving_however_small)
    monkeypatch.setattr(segments.InvertedIndex, "_build", None)
    preparer.catch_up()
    preparer.catch_up()
    assert len(started) == 1
    assert (found(persons.search("smith")), found(persons.search("quigley"))) == (["bob"], [])
