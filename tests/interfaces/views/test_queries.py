import os
import sqlite3
import threading
from collections import Counter
from contextlib import closing
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import duckdb
import polars as pl
import pytest
import sqlalchemy
from lxml import etree

from mdm.connectors import database
from mdm.connectors.streams import MEDIA_TYPES, as_bytes
from mdm.interfaces.queries import engine
from mdm.interfaces.queries.cache_files import cache_folder, sweep_cache
from mdm.interfaces.queries.command import run_command
from mdm.interfaces.queries.errors import QueryError, QueryTimeoutError, QueryTooLargeError
from mdm.interfaces.queries.narrowing import Narrowing
from mdm.interfaces.queries.statement import Statement
from mdm.model.errors import InputError, MdmError
from mdm.model.queries import QueryLimits, QuerySource
from mdm.services.access.masks import MASK

pytestmark = pytest.mark.slow


def rows(hub, sql, given=None, **options):
    return run_command(hub, sql, given or {}, options).rows.rows()


def with_sources(hub, limits=None, **sources):
    sources = {name: QuerySource.model_validate(source) for name, source in sources.items()}
    return replace(
        hub, config=hub.config.model_copy(update={"query_sources": sources, "query_limits": limits or QueryLimits()})
    )


def test_one_join_gives_a_customers_orders_in_every_system(world):
    reader = world.token("reader")
    answer = world.client.get(f"/queries/orders_of?euid={world.ann}", headers=reader)
    assert [(row["item"], row["amount"]) for row in answer.json()] == [("assay", "7.25"), ("splint", "12.50")]
    assert world.last_audit() == ("query", "query orders_of of orders, xref: 2 rows", {world.ann})
    body = {"parameters": {"euid": world.ann, "since": "2020-01-01"}}
    answer = world.client.post("/queries/orders_of?format=csv", json=body, headers=reader)
    assert answer.text == f"euid,item,amount\n{world.ann},splint,12.50\n"
    spent = """
        SELECT family, born, sum(amount), count(*) FROM person JOIN xref USING (euid)
        JOIN orders ON (xref.system, local_id) = (orders.system, customer) GROUP BY ALL ORDER BY 1
    """
    assert rows(world.hub, spent) == [
        ("Quigley", date(1961, 3, 14), Decimal("19.75"), 2), ("Smith", date(1984, 11, 2), Decimal(3), 1),
    ]  # fmt: skip
    assert rows(world.hub, "SELECT given.upper(), len(records) FROM view_ohio ORDER BY 1") == [
        ("ANNABEL", 1),
        ("WILLIAM", 1),
    ]


def test_files_workbooks_markup_and_feeds_join_in_one_statement(small, tmp_path):
    import xlsxwriter

    (tmp_path / "a.csv").write_text("id;paid;day\nC1;1.234,50;03/04/2024\nC3;2,5;25/04/2024\n")
    with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
        (sheet := book.add_worksheet()).write_row(0, 0, ["id", "sheet"])
        sheet.write_row(1, 0, ["C1", "b"])
    (tmp_path / "c.xml").write_text("<r><o><id>C1</id><xml>c</xml></o><o><id>C3</id><xml>x</xml></o></r>")
    (tmp_path / "d.html").write_text("<table><tr><th>id</th><th>html</th></tr><tr><td>C1</td><td>d</td></tr></table>")
    items = "".join(f"<item><guid>{local_id}</guid><title>e</title></item>" for local_id in ("C1", "C3"))
    (tmp_path / "e.rss").write_text(f'<rss version="2.0"><channel><title>News</title>{items}</channel></rss>')
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        sources = {name[0]: {"path": str(tmp_path / name)} for name in ("a.csv", "b.xlsx", "c.xml", "d.html")}
        sources["a"]["types"] = {"paid": "decimal", "day": "date"}
        hub = with_sources(small.hub, e={"path": f"http://127.0.0.1:{server.server_port}/e.rss"}, **sources)
        joins = "JOIN b USING (id) JOIN c USING (id) JOIN d USING (id) JOIN e ON guid = id JOIN xref ON local_id = id"
        try:
            found = rows(hub, f"SELECT euid, paid, day, sheet, xml, html, title FROM a {joins}")
        finally:
            server.shutdown()
    assert found == [(small.ann, Decimal("1234.50"), date(2024, 4, 3), "b", "c", "d", "e")]


@pytest.mark.parametrize(
    ("values", "kind", "message"),
    [
        ("03/04/2024", "date", "Set date_order"),
        ("1,234", "decimal", "Set decimal_mark"),
        ("1\nabc", "integer", "row 3"),
    ],
)
def test_a_value_that_is_doubtful_or_of_the_wrong_type_stops_the_query(small, tmp_path, values, kind, message):
    (tmp_path / "t.csv").write_text("k;v\n" + "".join(f"x;{value}\n" for value in values.split()))
    with pytest.raises(InputError, match=message):
        rows(with_sources(small.hub, t={"path": str(tmp_path / "t.csv"), "types": {"v": kind}}), "FROM t")


@pytest.mark.parametrize(
    "sql",
    [
        "FROM person",
        "SELECT p FROM person p",
        "SELECT to_json(cards), reverse(y) FROM (SELECT cards, ssn FROM person) t(cards, y)",
        "SUMMARIZE person",
        "SELECT COLUMNS('s.n') FROM person",
        "FROM view_secret_everyone",
        "FROM clinic",
        "FROM orders",
    ],
)
def test_no_statement_gets_round_the_mask(small, sql):
    text = repr(rows(small.hub, sql))
    assert MASK in text
    assert not [value for value in ("212-34-5671", "1765-43-212", "77123", "'4417'", "'90'") if value in text]


def test_what_is_revealed_is_shown_and_audited(small):
    with pytest.raises(QueryError, match="'ssn' is masked"):
        rows(small.hub, "SELECT count(*) FROM person JOIN clinic USING (ssn)")
    with pytest.raises(QueryError, match="'ssn' is masked"):
        rows(small.hub, "SELECT count(DISTINCT b) FROM (SELECT a AS b FROM (SELECT ssn AS a FROM person))")
    sql = "SELECT p.ssn, card_no, balance FROM person p JOIN clinic USING (ssn)"
    assert rows(small.hub, sql, reveal=["ssn", "clinic.balance"]) == [("212-34-5671", MASK, "90")]
    assert small.last_audit()[:2] == (
        "reveal",
        "query of clinic, person: 1 rows, revealing clinic.balance, clinic.ssn, ssn",
    )
    seen = [
        small.client.get("/queries/numbers", headers=small.token(role)).json() for role in ("steward", "researcher")
    ]
    assert seen == [[{"ssn": "212-34-5671", "born": "1961-03-14"}], [{"ssn": MASK, "born": MASK}]]


def test_a_misspelt_sensitive_column_is_refused_and_one_within_a_list_is_masked(small, tmp_path):
    (tmp_path / "t.json").write_text('[{"k": 1, "card number": "4111", "kin": [{"SSN": "212-34-5671"}, {"SSN": "1"}]}]')
    path = str(tmp_path / "t.json")
    assert rows(with_sources(small.hub, t={"path": path}), "FROM t") == [("1", MASK, MASK)]
    with pytest.raises(InputError, match="no column 'kim'"):
        rows(with_sources(small.hub, t={"path": path, "sensitive": "kim"}), "FROM t")


def test_a_query_changes_nothing_and_reads_no_other_file(small, tmp_path, monkeypatch):
    (other := tmp_path / "other.csv").write_text("a\nprivate\n")
    reads = [f"FROM '{other}'", f"FROM read_csv('{other}')", f"FROM query('FROM read_text(''{other}'')')"]
    writes = [
        f"COPY person TO '{tmp_path}/out.csv'",
        f"ATTACH '{tmp_path}/new.db'",
        "SET enable_external_access = true",
    ]
    writes += ["DELETE FROM person", "SELECT 1; SELECT 2", "WITH x AS (DELETE FROM xref RETURNING *) FROM x", ""]
    for sql in reads + writes:
        with pytest.raises(MdmError, match=r"one SELECT|no table|only the index|SQL"):
            rows(small.hub, sql)
    # DuckDB itself refuses too.
    monkeypatch.setattr(engine, "Statement", lambda duck, _: Statement(duck, "SELECT 1"))
    for sql in reads + writes[:3]:
        with pytest.raises(QueryError, match=r"disabled|locked|does not exist"):
            rows(small.hub, sql)
    assert list(tmp_path.iterdir()) == [other]


def test_time_rows_and_memory_are_limited(small):
    with pytest.raises(QueryTimeoutError):
        rows(small.hub, "SELECT sum(hash(range)) FROM range(1_000_000_000_000)", timeout="1s")
    assert not [
        thread for thread in threading.enumerate() if thread.name == "query" and (thread.join(30) or thread.is_alive())
    ]
    assert len(rows(small.hub, "FROM xref", max_rows=4)) == 4
    with pytest.raises(QueryTooLargeError, match="3 rows"):
        rows(small.hub, "FROM range(1_000_000_000_000)", max_rows=3)
    for sql in (
        "SELECT repeat('x', 100) || range FROM range(900_000)",
        "SELECT len(list(range)) FROM range(90_000_000)",
    ):
        with pytest.raises(QueryTooLargeError, match="16 MB"):
            rows(with_sources(small.hub, QueryLimits(memory_mb=16)), sql)


def test_a_result_is_kept_for_its_time_and_no_longer(small):
    given = {"euid": small.bill}
    before = rows(small.hub, "orders_of", given)
    with closing(sqlite3.connect(small.hub.folder / "orders.db")) as orders, orders:
        orders.execute("UPDATE orders SET item = 'gauze' WHERE item = 'swab'")
    assert rows(small.hub, "orders_of", given) == before == [(small.bill, "swab", Decimal(3))]
    assert small.last_audit()[2] == {small.bill}
    for file in cache_folder(small.hub).iterdir():
        os.utime(file, (0, file.stat().st_mtime - 3601))
    sweep_cache(small.hub)
    assert not list(cache_folder(small.hub).iterdir())
    assert rows(small.hub, "orders_of", given)[0][1] == "gauze"


def test_over_http_parameters_are_values_and_errors_quote_no_data(small):
    def get(path, role="reader", **params):
        return small.client.get(f"/queries{path}", params=params, headers=small.token(role))

    assert get("/orders_of", euid="' OR 1=1 --").json() == []
    assert get("/orders_of", since="soon", other=1).json()["reasons"] == [
        "There is no such parameter. Valid choices: euid, since.",
        "The parameter 'euid' is needed.",
        "The parameter 'since' takes a date such as 2024-02-29.",
    ]
    assert [query["name"] for query in get("").json()["queries"]] == ["orders_of", "numbers"]
    assert get("/stewards_only").status_code == 404
    failed = get("/stewards_only", "steward")
    assert (failed.status_code, "Quigley" in failed.text) == (500, False)
    with pytest.raises(QueryError, match="Quigley"):
        rows(small.hub, "stewards_only")


@pytest.mark.parametrize(
    ("sql", "pinned"),
    [
        ("FROM xref WHERE euid = $e", "xref"),
        ("FROM person JOIN xref USING (euid) WHERE euid = $e", "person xref"),
        ("FROM person p LEFT JOIN xref x ON x.euid = p.euid WHERE $e = p.euid AND true", "person xref"),
        ("FROM person p LEFT JOIN xref x ON x.euid = p.euid AND x.euid = $e", "xref"),
        ("FROM person p, xref x WHERE x.euid = $e", "xref"),
        ("FROM person p FULL JOIN xref x ON x.euid = p.euid WHERE x.euid = $e", ""),
        ("FROM xref WHERE euid = $e OR system = 'lab'", ""),
        ("FROM xref a JOIN xref b USING (system) WHERE a.euid = $e", ""),
        ("FROM xref x(euid, b, c, d) WHERE x.euid = $e", ""),
    ],
)
def test_reading_one_entity_by_index_gives_what_reading_all_does(small, monkeypatch, sql, pinned):
    given = {"e": small.ann}
    with duckdb.connect() as duck:
        assert sorted(Narrowing(Statement(duck, sql), given).pinned()) == pinned.split()
    narrowed = rows(small.hub, f"{sql} ORDER BY ALL", given)
    monkeypatch.setattr(Narrowing, "pinned", lambda *_: {})
    assert rows(small.hub, f"{sql} ORDER BY ALL", given) == narrowed


JOINED = "FROM t JOIN xref x ON (x.system, x.local_id) = (t.system, t.Customer) WHERE x.euid = $e"


@pytest.mark.parametrize("kind", ["sqlite", "postgres_url", "mariadb_url"])
def test_a_database_is_asked_only_for_the_rows_that_can_count(small, request, tmp_path, monkeypatch, kind):
    url = f"sqlite:///{tmp_path / 'shop.db'}" if kind == "sqlite" else request.getfixturevalue(kind)
    engine = sqlalchemy.create_engine(url.replace("mariadb:", "mariadb+pymysql:"), poolclass=sqlalchemy.NullPool)
    with engine.begin() as connection:
        connection.exec_driver_sql("CREATE TABLE shop (system TEXT, customer CHAR(9), n INT, day TEXT, paid TEXT)")
        connection.exec_driver_sql(
            "INSERT INTO shop VALUES ('clinic', ' C1 ', 1, '03/04/2020', '1.234'), ('lab', 'L1', 2, NULL, NULL), "
            "('lab', 'L2', 3, '25/04/2020', '2,50'), ('lab', 'é''_', 4, NULL, '7'), (NULL, NULL, NULL, NULL, NULL)"
        )
    hub = with_sources(small.hub, t={"database": url, "table": "shop", "types": {"day": "date", "paid": "decimal"}})
    read, frame_of, given = [], database.frame_of, {"e": small.ann}
    monkeypatch.setattr(database, "frame_of", lambda found: read.append(len(found)) or frame_of(found))
    statements = {
        f"SELECT n {JOINED}": 2,
        f"SELECT day {JOINED}": 2 + 5,
        f"SELECT paid {JOINED}": 2 + 5,
        "SELECT n FROM xref x LEFT JOIN t ON t.customer = x.local_id WHERE x.euid = $e": 2,
        "SELECT n FROM t LEFT JOIN xref x ON t.customer = x.local_id AND x.euid = $e": 5,
        "SELECT n FROM t LEFT JOIN xref x ON x.euid = $e AND n = '1' WHERE (t.system, 1) = (x.system, 1)": 5,
        "SELECT n FROM t JOIN xref x ON t.customer = x.local_id WHERE x.euid = 'none'": 0,
        "SELECT paid FROM t WHERE customer = 'é''_' AND n = '4'": 1,
        "SELECT n FROM t WHERE n = 'x3'": 0,
        "SELECT n FROM t WHERE n = '3' OR n = '4'": 5,
        "SELECT n, (SELECT count(*) FROM t) FROM t WHERE n = '3'": 5,
    }
    for sql, count in statements.items():
        read.clear()
        narrowed = Counter(rows(hub, sql, given))
        assert sum(read) == count, sql
        with monkeypatch.context() as patch:
            patch.setattr(Narrowing, "_of_select", lambda *_: [])
            assert Counter(rows(hub, sql, given)) == narrowed, sql


def test_any_result_can_be_written_in_any_format(small):
    sql = """
        SELECT 1 a, 1 a, 2 "*", sum(1), NULL, now(), INTERVAL 1 DAY, 'a'::BLOB, MAP {'k': 1}, [[1.5]], {'<': [true]},
        TIME '10:00', uuid(), 'nan'::DOUBLE, [sum(2)]
    """
    result = run_command(small.hub, sql, {}, {"cache": "1m"}).rows
    written = {kind: as_bytes(result, kind) for kind in MEDIA_TYPES}
    assert pl.read_parquet(written["parquet"]).width == pl.read_csv(written["csv"]).width == 15
    assert len(etree.fromstring(written["xml"])[0]) == 14


def test_the_command_prints_csv_when_piped(small, mdm):
    sql = "SELECT system, local_id FROM xref WHERE euid = $who ORDER BY 1"
    assert (
        mdm("query", sql, "--param", f"who={small.ann}", hub=small.hub.folder).stdout
        == "system,local_id\nclinic,C1\nlab,L1\n"
    )
    with pytest.raises(QueryError, match="person has: euid, given"):
        rows(small.hub, "SELECT surname FROM person")
    with pytest.raises(MdmError, match="Did you mean 'orders_of'"):
        rows(small.hub, "order_of")
    assert ("orders", "source") in rows(small.hub, "SHOW TABLES")
