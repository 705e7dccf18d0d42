import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mdm.connectors import json_document, records, xml_tree
from mdm.model.errors import InputError
from mdm.model.nesting import flatten

ROWS = [{"id": "007", "name": "Zoé"}, {"id": "8", "name": "Null"}]
ARRAY = json.dumps(ROWS, ensure_ascii=False)
LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
PEOPLE = "<p><id>007</id><name>Zoé</name></p><p><id>8</id><name>Null</name></p>"
FIELDS = "".join(f'<row><field name="id">{r["id"]}</field><field name="name">{r["name"]}</field></row>' for r in ROWS)

SAVED = {
    "array.json": ARRAY,
    "utf16.json": ARRAY.encode("utf-16"),
    "marked.json": ARRAY.encode("utf-8-sig"),
    "envelope.json": f'{{"meta": {{"links": [{{"a": 1}}], "n": 2}}, "result": {{"people": {ARRAY}}}}}',
    "lines.json": LINES,
    "joined.json": "".join(json.dumps(row, indent=1) for row in ROWS),
    "lines.jsonl": "\n" + LINES.replace("\n", "\r\n\r\n"),
    "commas.jsonl": LINES.replace("}", ",},"),
    "array.jsonl": json.dumps(ROWS, indent=1),
    "no-extension": ARRAY,
    "plain.xml": f"\n<?xml version='1.0'?><all>{PEOPLE}</all>",
    "latin.xml": f"<?xml version='1.0' encoding='ISO-8859-1'?><all>{PEOPLE}</all>".encode("latin-1"),
    "utf16.xml": f"<all>{PEOPLE}</all>".encode("utf-16"),
    "wrapped.xml": f"<e xmlns='urn:x'><head><by>me</by></head><body><!-- c --><all>{PEOPLE}</all></body></e>",
    "grouped.xml": "<all><site n='1'>" + PEOPLE.replace("</p><p>", "</p></site><site n='2'><p>") + "</site></all>",
    "attributes.xml": '<all><p id="007" name="Zoé"/><p id="8" name="Null"/></all>',
    "fields.xml": f"<dump><table>{FIELDS}</table></dump>",
    "entity.xml": f"<!DOCTYPE all [<!ENTITY z 'Zo'>]><all>{PEOPLE.replace('Zo', '&z;<![CDATA[]]>')}</all>",
}


@pytest.mark.parametrize("name", SAVED)
def test_each_way_of_saving_gives_the_same_rows(read_as, name):
    assert read_as(name, SAVED[name]).rows == ROWS


def test_json_numbers_keep_every_digit(read_as):
    text = '[{"a": 12345678901234567890123, "b": 1.10, "c": 60651.0, "d": 1.5e3, "e": true, "f": NaN, "^g$": " "}]'
    assert list(read_as("a.json", text).rows[0].values()) == [
        "12345678901234567890123",
        "1.10",
        "60651",
        "1500",
        "true",
        None,
        None,
    ]


def test_one_record_is_not_mistaken_for_its_list(read_as):
    record = {"id": "1", "first": "Ann", "last": "Lee", "phones": [{"n": "1"}, {"n": "2"}]}
    assert read_as("a.json", json.dumps(record)).rows == [flatten(record)]
    xml = "<all><p><id>1</id><first>Ann</first><last>Lee</last>"
    xml += "<phones><n>1</n></phones><phones><n>2</n></phones></p></all>"
    assert read_as("a.xml", xml).rows == [flatten(record)]


def test_a_bad_row_costs_that_row_alone(read_as):
    found = read_as("a.jsonl", b'{"id": 1}\n{"id": \n[1]\n{"id": "\\ud800"}\n{"id": 2} x\n{"id": 3}', encoding="utf-8")
    assert (found.rows, found.positions) == ([{"id": "1"}, {"id": "3"}], [1, 6])
    assert [position for position, _ in found.rejects] == [2, 3, 4, 5]


def test_what_programs_write_beyond_strict_json_is_read_and_a_bad_byte_costs_its_record(read_as):
    text = '[{"a": "NaN,]\t\\ud83d\\ude00é", "b": -Infinity}, {"a": "\\udc00"}, {"a": "?"}, 7, {"a": "x"},]'
    found = read_as("a.json", text.encode().replace(b"?", b"\xff"))
    assert found.rows == [{"a": "NaN,]\t😀é", "b": None}, {"a": "x", "b": None}]
    assert [position for position, _ in found.rejects] == [2, 3, 4]


def test_a_list_that_shows_itself_late_is_a_list_throughout(read_as, monkeypatch):
    monkeypatch.setattr(records, "_CHUNK", 2)
    one = '<p><id>1</id><home><city>Ely</city></home><tel use="h">11</tel></p>'
    found = read_as("a.xml", f"<all>{one * 3}<p><id>2</id><home/><tel>22</tel><tel>33</tel></p></all>")
    assert found.rows[0] == {"id": "1", "home.city": "Ely", "tel": '[{"use":"h","value":"11"}]'}
    assert found.rows[3]["tel"] == '[{"value":"22"},{"value":"33"}]'
    assert found.table.options == {"lists": "tel", "records": "p"}
    assert read_as("b.xml", f"<all>{one}</all>", **found.table.options).rows == found.rows[:1]
    assert read_as("b.xml", f"<all>{one}</all>").rows == [{"id": "1", "home.city": "Ely", "tel.use": "h", "tel": "11"}]


def test_what_is_not_read_is_named(read_as):
    assert "<staff> was skipped" in read_as("a.xml", f"<all>{PEOPLE}<staff><id>9</id></staff></all>").notes
    both = json.dumps({"people": ROWS, "staff": [{"id": "9"}]})
    assert "and not staff" in read_as("a.json", both).notes
    assert read_as("a.json", both, records="staff").rows == [{"id": "9"}]
    with pytest.raises(InputError, match="Did you mean 'staff'"):
        read_as("a.json", both, records="staf")


def test_feeds_give_their_items(read_as):
    item = "<item><title>Acme</title><guid isPermaLink='false'>7</guid>"
    item += "<pubDate>Tue, 04 Jun 2024 09:00:00 GMT</pubDate></item>"
    (row,) = read_as(
        "a.rss", f"<rss><channel><title>News</title><image><url>x</url></image>{item}</channel></rss>"
    ).rows
    assert (row["title"], row["guid"], row["pubDate"]) == ("Acme", "7", "2024-06-04T09:00:00+00:00")
    entry = "<entry><id>7</id><link href='/7'/><author><name>Ann</name></author></entry>"
    atom = f"<feed xmlns='http://www.w3.org/2005/Atom'><id>feed</id>{entry}</feed>"
    assert read_as("a.atom", atom).rows == [{"id": "7", "link.href": "/7", "author.name": "Ann"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.json", '[{"id": 1},\n{"id": secret}]', "line 2: not valid JSON"),
        ("a.json", ARRAY[:-1], "ends too soon"),
        ("a.json", "", "is empty"),
        ("a.xml", "<all>\n<p>secret & Co</p></all>", "line 2.*&amp;"),
        ("a.xml", f"<all>{PEOPLE}<secret>", "ends too soon"),
        ("a.xml", "", "empty"),
    ],
)
def test_a_broken_document_is_refused_without_being_quoted(read_as, name, content, cause):
    with pytest.raises(InputError, match=cause) as caught:
        read_as(name, content)
    assert "secret" not in str(caught.value)


def test_an_external_entity_is_not_read(read_as, tmp_path):
    (tmp_path / "private").write_text("private")
    with pytest.raises(InputError, match="entity"):
        read_as(
            "a.xml", f"<!DOCTYPE a [<!ENTITY x SYSTEM '{(tmp_path / 'private').as_uri()}'>]><a><p><n>&x;</n></p></a>"
        )


TEXT = st.text(st.characters(exclude_categories=["Cs"]), max_size=6) | st.integers() | st.booleans() | st.none()
MEMBERS = st.fixed_dictionaries({}, optional={"x": TEXT, "y": TEXT})
RECORD = st.fixed_dictionaries(
    {"id": st.integers()}, optional={"a": TEXT, "b": MEMBERS, "c": st.lists(MEMBERS | TEXT, max_size=3)}
)


@given(st.lists(RECORD, min_size=1, max_size=5), st.integers(1, 30), st.sampled_from([None, 1]))
def test_json_gives_what_a_live_record_gives_wherever_the_pieces_are_cut(read_as, rows, piece, indent):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_document, "PIECE", piece)
        found = read_as("a.json", json.dumps({"n": 1234.5e3, "data": rows}, indent=indent))
    filled = [{name: text for name, text in row.items() if text} for row in (*found.rows, *map(flatten, rows))]
    assert filled[: len(rows)] == filled[len(rows) :]


@given(st.integers(1, 90))
def test_xml_gives_the_same_wherever_the_pieces_are_cut(read_as, piece):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(xml_tree, "PIECE", piece)
        patch.setattr(xml_tree, "_LONGEST_PROLOGUE", 10 + piece)
        assert read_as("a.xml", f"<all><g>{PEOPLE}</g><x><y/></x><g>{PEOPLE}</g></all>", records="p").rows == ROWS * 2
