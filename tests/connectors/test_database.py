import json
import socket
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import psycopg
import pytest
import sqlalchemy as sql
from cleansed_rows import cleanse_rows

from mdm.admin.init.new_hub import init_hub
from mdm.connectors import database
from mdm.connectors.database import engine_for, read_database
from mdm.connectors.table import FromWatermark
from mdm.model.errors import ConfigError, InputError, PassingError
from mdm.model.locations import Location
from mdm.pipelines.intake.cleanse import slices
from mdm.pipelines.intake.discovery import SourceOptions
from mdm.pipelines.intake.extract import extract

CLINIC = """
CREATE TABLE address (id INTEGER PRIMARY KEY, street VARCHAR(40), city VARCHAR(40), zip VARCHAR(9));
CREATE TABLE patients (
    site VARCHAR(2), chart INTEGER, first_name VARCHAR(40), last_name VARCHAR(40), dob DATE, address_id INTEGER,
    password_hash VARCHAR(40), updated_at {time}, PRIMARY KEY (site, chart),
    FOREIGN KEY (address_id) REFERENCES address (id));
CREATE TABLE patient_phones (
    id INTEGER PRIMARY KEY, site VARCHAR(2), chart INTEGER, kind VARCHAR(9), number VARCHAR(20),
    FOREIGN KEY (site, chart) REFERENCES patients (site, chart));
CREATE TABLE visits (
    id INTEGER PRIMARY KEY, site VARCHAR(2), chart INTEGER, fee NUMERIC(6, 2),
    FOREIGN KEY (site, chart) REFERENCES patients (site, chart));
INSERT INTO address VALUES (1, '12 Main St', 'Boston', '02134');
INSERT INTO patients VALUES ('01', 1, ' Zoé ', 'Null', '1980-07-04', 1, 'x', '2024-05-01 09:30:00'),
    ('01', 2, 'Bob', 'Lee', NULL, NULL, 'x', '2024-05-01T11:00:00'), ('02', 1, 'Cy', '', '1990-01-02', 1, 'x', NULL);
INSERT INTO patient_phones VALUES (1, '01', 1, 'home', '617-555-0110'), (2, '01', 1, 'work', '617-555-0111');
INSERT INTO visits VALUES (1, '01', 1, 12.25)
"""


def engine_of(url):
    url = url.replace("postgresql:", "postgresql+psycopg:").replace("mariadb:", "mariadb+pymysql:")
    return sql.create_engine(url, poolclass=sql.NullPool)


@pytest.fixture(params=["sqlite", "postgres", "mariadb"])
def url(request, tmp_path):
    url = (
        f"sqlite:///{tmp_path}/clinic.db"
        if request.param == "sqlite"
        else request.getfixturevalue(f"{request.param}_url")
    )
    with engine_of(url).begin() as connection:
        for statement in CLINIC.format(time="TIMESTAMPTZ" if request.param == "postgres" else "DATETIME").split(";"):
            connection.exec_driver_sql("SET TIME ZONE 'UTC';" * (request.param == "postgres") + statement)
    return url


def read(url, since=None, **settings):
    return database.read_database(Location(database=url, **settings), Path(), since).collect().rows


def test_a_table_or_query_gives_text(url, monkeypatch):
    monkeypatch.setattr(database, "FETCH_ROWS", 2)
    assert read(url, table="PATIENTS").sort("site", "chart")[
        "site", "chart", "first_name", "last_name", "dob"
    ].rows() == [
        ("01", "1", "Zoé", "Null", "1980-07-04"),
        ("01", "2", "Bob", "Lee", None),
        ("02", "1", "Cy", None, "1990-01-02"),
    ]
    query = "SELECT fee, ':a %s' AS mark FROM visits WHERE site LIKE '0%';"
    assert (
        read(url, query=query).rows()
        == read(url, FromWatermark("fee", 12), query=query).rows()
        == [("12.25", ":a %s", 1)]
    )
    assert read(url, query="SELECT fee FROM visits WHERE id = 0").columns[0] == "fee"


def test_a_watermark_keeps_its_own_moment_and_rows_without_one(url):
    def names(column, value, **settings):
        return sorted(read(url, FromWatermark(column, value), **(settings or {"table": "patients"}))["first_name"])

    assert names("updated_at", datetime(2024, 5, 1, 9, 30, tzinfo=UTC)) == ["Bob", "Cy", "Zoé"]
    assert names("UPDATED_AT", datetime(2024, 5, 1, 13, tzinfo=timezone(timedelta(hours=2)))) == ["Bob", "Cy"]
    assert names("updated_at", datetime(2024, 5, 1, 11, 0, 1), query="SELECT * FROM patients -- all") == ["Cy"]
    assert (names("chart", 2), names("site", "02")) == (["Bob"], ["Cy"])
    with pytest.raises(InputError, match="Did you mean 'updated_at'"):
        names("updated", 1)


def test_a_mistake_fails_at_once_and_changes_nothing(url):
    with pytest.raises(InputError, match="Did you mean 'patients'"):
        read(url, table="patient")
    with pytest.raises(InputError, match="nothing_here"):
        read(url, query="SELECT nothing_here FROM patients")
    with pytest.raises(InputError, match="refused"):
        read(url, query="DELETE FROM visits RETURNING id")
    assert read(url, table="visits").height == 1
    with pytest.raises(InputError) as caught:
        read(url.replace("mdm:", "mdm:s3cret").replace("clinic.db", "absent.db"), table="visits")
    assert "s3cret" not in str(caught.value)


def test_a_lost_connection_is_a_passing_fault(postgres_url, mariadb_url, monkeypatch):
    monkeypatch.setattr(database, "FETCH_ROWS", 10)
    endless = {
        postgres_url: "SELECT pg_backend_pid(), generate_series(1, 1000000000)",
        mariadb_url: "SELECT CONNECTION_ID(), seq FROM seq_1_to_1000000000",
    }
    for (url, query), stop in zip(endless.items(), ("SELECT pg_terminate_backend({})", "KILL {}"), strict=True):
        table = database.read_database(Location(database=url, query=query), Path())
        with engine_of(url).connect() as connection:  # The first rows of a billion arrive only if they are streamed.
            connection.exec_driver_sql(stop.format(next(table.batches).rows[0, 0]))
        monkeypatch.setattr(database, "FETCH_ROWS", 20_000)
        with pytest.raises(PassingError):
            table.collect()


@pytest.mark.parametrize("scheme", ["postgresql", "mysql"])
def test_a_server_that_is_down_is_a_passing_fault(scheme):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        with pytest.raises(PassingError):
            read(f"{scheme}://a:b@127.0.0.1:{port.getsockname()[1]}/c", table="d")
    with pytest.raises(ConfigError, match="knows no such database"):
        read("nonsense://127.0.0.1/c", table="d")


def test_init_finds_tables_keys_and_child_tables(url, tmp_path):
    made = init_hub(tmp_path / "hub", [url])
    (source,) = (config := made.hub.config).sources.values()
    assert (source.table, source.id.columns, source.updated_at.column) == ("patients", ["site", "chart"], "updated_at")
    assert "Left out the table visits" in " ".join(made.notes)
    if password := sql.make_url(url).password:
        assert password not in (tmp_path / "hub" / "mdm.yaml").read_text() + " ".join(made.notes)
    rows = next(slices(made.hub, extract(made.hub, "patients", tmp_path).path))
    record = cleanse_rows(config, "person", {"patients": rows}).records.filter(local_id="01|1").row(0, named=True)
    types = {name: field.type for name, field in config.entity_types["person"].all_fields.items() if field.match}
    assert {types[name]: record[name] for name in types if name in record} == {
        "given_name": "Zoé", "family_name": "Null", "birth_date": "1980-07-04",
        "address": "12 Main St", "city": "Boston", "postcode": "02134",
    }  # fmt: skip
    assert record["patient_phones"] == [
        {"kind": "home", "number": "617-555-0110"},
        {"kind": "work", "number": "617-555-0111"},
    ]
    assert types["patient_phones.number"] == "phone"
    assert "password" not in json.dumps(list(record))
    query = SourceOptions(query="SELECT chart AS id, first_name, last_name FROM patients WHERE site = '01'")
    hub = init_hub(tmp_path / "other", [url], source_options=query).hub
    assert extract(hub, next(iter(hub.config.sources)), tmp_path).rows == 2


def test_postgresql_gives_the_same_text_whatever_its_own_defaults(postgres_url):
    with psycopg.connect(postgres_url, autocommit=True) as admin:
        for default in ("DateStyle = 'SQL, DMY'", "extra_float_digits = -5"):
            admin.execute(f"ALTER DATABASE {admin.info.dbname} SET {default}")
    query = "SELECT timestamptz '2024-03-04 05:06:07Z' AS at, 1 / 3::float8 AS share"
    ((at, share),) = (
        read_database(Location(database=postgres_url, query=query), Path()).collect().rows["at", "share"].rows()
    )
    assert (at[:10], float(share)) == ("2024-03-04", 1 / 3)


def test_values_that_python_would_change_or_refuse_come_as_the_database_shows_them(postgres_url, mariadb_url):
    key = "20aa3c5e-00ff-4d20-8a09-0a0d20ff0a20"
    query = f"""SELECT date 'infinity', timestamptz '-infinity', date '0044-03-15 BC', date '2024-03-04',
        uuid_send('{key}'), '\\x00ff'::bytea, 'Zoé'::bytea, 0::numeric(20, 10)"""
    assert read(postgres_url, query=query).row(0)[:-1] == (
        "infinity", "-infinity", "0044-03-15 BC", "2024-03-04", key, "\\x00ff", "Zoé", "0.0000000000"
    )  # fmt: skip
    with engine_of(mariadb_url).begin() as connection:
        connection.exec_driver_sql(
            "CREATE TABLE t (a INT(5) ZEROFILL, b BIT(1), c DECIMAL(20, 10), d BINARY(16), e TIME)"
        )
        connection.exec_driver_sql(f"INSERT INTO t VALUES (42, 1, 0, X'{key.replace('-', '')}', '09:30')")
    assert read(mariadb_url, table="t").row(0)[:-1] == ("00042", "1", "0.0000000000", key, "09:30:00")


def test_postgresql_on_another_machine_needs_tls(postgres_url, monkeypatch):
    monkeypatch.delenv("PGSSLMODE", raising=False)
    remote = engine_for(Location(database="postgresql://db.example.org/clinic", table="people"), Path())
    assert remote.url.query["sslmode"] == "verify-full"
    with pytest.raises(ConfigError, match=r"no TLS.*sslmode=disable"):
        read_database(Location(database=f"{postgres_url}?sslmode=require", table="people"), Path())


def test_mariadb_on_another_machine_needs_tls(mariadb_url, monkeypatch):
    monkeypatch.setattr(database, "is_this_machine", lambda _: False)
    with pytest.raises(ConfigError, match=r"no TLS.*ssl_disabled=true"):
        read(mariadb_url, query="SELECT 1")
    with pytest.raises(ConfigError, match="can only be true"):
        read(f"{mariadb_url}?ssl_disabled=false", query="SELECT 1")
    assert read(f"{mariadb_url}?ssl_disabled=true", query="SELECT 1").height == 1
