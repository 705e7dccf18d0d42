import pytest
from desks import PEOPLE, Desk


@pytest.fixture(scope="session")
def desk_class():
    return Desk


@pytest.fixture
def open_desk(tmp_path):
    """Makes desks, on SQLite unless told otherwise. Each must pass `mdm check` at the end."""
    desks = []

    def make(url=None, **settings):
        desks.append(Desk(tmp_path / f"hub{len(desks)}", url or "sqlite:///index.db", **settings))
        return desks[-1]

    yield make
    for desk in desks:
        with desk.index:
            assert desk.faults() == {}


@pytest.fixture
def desk(open_desk):
    return open_desk()


@pytest.fixture
def either_desk(database_url, open_desk):
    return open_desk(database_url)


@pytest.fixture(scope="session")
def people():
    return PEOPLE
