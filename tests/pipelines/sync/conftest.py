"""The loaded sample hub, on SQLite unless a test's name says both databases."""

import pytest
from sites import Site

from mdm.services.live.index import LiveIndex


@pytest.fixture
def site(loaded_hub, editing, monkeypatch):
    monkeypatch.setattr("mdm.pipelines.sync.reading._SETTLE_SECONDS", 0)
    with LiveIndex(loaded_hub) as index:
        yield Site(loaded_hub, editing, index)


@pytest.fixture
def database_url(request, tmp_path):
    if getattr(request, "param", "sqlite") == "sqlite":
        return f"sqlite:///{tmp_path / 'index.db'}"
    return request.getfixturevalue("postgres_url")


def pytest_generate_tests(metafunc):
    """Tests run on SQLite alone, unless their names say both."""
    if "both_databases" in metafunc.function.__name__:
        metafunc.parametrize("database_url", ["sqlite", "postgresql"], indirect=True)
