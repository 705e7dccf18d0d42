"""Rows past a watermark, from a real database."""

from datetime import datetime, timedelta

import pytest
from sqlalchemy import Column, DateTime, Integer, MetaData, Table, Text, create_engine

from mdm.model.errors import PassingError

NOON = datetime(2024, 5, 1, 12)


class Origin:
    """The lab's records in a table."""

    def __init__(self, site, url, kind):
        self.site, self.engine = site, create_engine(url.replace("postgresql:", "postgresql+psycopg:"))
        columns = [Column(name, Text) for name in site.lab.header]
        self.table = Table("people", MetaData(), *columns, Column("changed", kind))
        self.table.create(self.engine)
        with site.editing() as config:
            del config["sources"]["lab"]["path"]
            config["sources"]["lab"] |= {"database": url, "table": "people", "sync": {"watermark": "changed"}}

    def insert(self, name, changed, connection=None):
        statement = self.table.insert().values(id=f"L-{name}", lname=name, changed=changed)
        if connection:
            return connection.execute(statement)
        with self.engine.begin() as source_connection:
            return source_connection.execute(statement)


@pytest.fixture
def origin(site, tmp_path, request):
    kind = getattr(request, "param", DateTime)
    made = Origin(site, f"sqlite:///{tmp_path / 'lab.db'}", kind)
    yield made
    made.engine.dispose()


def test_rows_that_share_the_mark_or_commit_late_are_not_missed(site, postgres_url):
    origin = Origin(site, postgres_url, DateTime)
    origin.insert("Ancient", NOON - timedelta(days=9))
    with origin.engine.begin() as slow:
        origin.insert("Late", NOON - timedelta(hours=2), slow)
        origin.insert("First", NOON)
        assert site.changed() == {"added": 2}
    origin.insert("Tied", NOON)
    origin.insert("Undated", None)
    run = site.sync()
    assert (run.counts.read, run.counts.added) == (4, 3)
    assert site.changed() == {}
    origin.engine.dispose()


def test_a_row_from_the_future_hides_no_other(site, origin):
    origin.insert("First", NOON)
    origin.insert("Future", datetime(2999, 1, 1))
    assert site.changed() == {"added": 2}
    origin.insert("Next", NOON + timedelta(days=3))
    assert site.changed() == {"added": 1}


def test_the_mark_moves_only_with_the_commit(site, origin, monkeypatch):
    def drop(*_):
        raise PassingError("The connection dropped.")

    origin.insert("First", NOON)
    site.sync()
    origin.insert("Second", NOON + timedelta(days=10))
    origin.insert("Third", NOON + timedelta(days=20))
    with monkeypatch.context() as patch:
        patch.setattr("mdm.pipelines.sync.runs.Counts.balance", drop)
        with pytest.raises(PassingError):
            site.sync()
    assert site.changed() == {"added": 2}
    assert site.sync().counts.read == 1


@pytest.mark.parametrize("origin", [Integer], indirect=True)
def test_numbers_are_compared_as_numbers(site, origin):
    origin.insert("First", 999_999)
    origin.insert("Second", 2_000_000)
    site.sync()
    origin.insert("Late", 1_999_990)
    run = site.sync()
    assert (run.counts.read, run.counts.added) == (2, 1)


@pytest.mark.parametrize("origin", [Text], indirect=True)
def test_a_mark_that_cannot_be_ordered_is_refused(site, origin):
    origin.insert("First", "01/05/2024")
    assert "cannot be put in order" in site.sync(expect="failed").problem
