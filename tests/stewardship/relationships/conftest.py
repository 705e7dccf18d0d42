import shutil

import pytest
from linked import Linked, make_hub


@pytest.fixture(scope="session")
def linked_folder(tmp_path_factory):
    return make_hub(tmp_path_factory.mktemp("linked") / "hub").folder


def _checked(folder):
    world = Linked(folder)
    with world.master:
        yield world
    assert world.faults() == {}


@pytest.fixture
def world(linked_folder, tmp_path):
    """On SQLite. It must pass `mdm check` at the end."""
    yield from _checked(shutil.copytree(linked_folder, tmp_path / "hub"))


@pytest.fixture(params=["sqlite", "postgresql"])
def either_world(request, linked_folder, tmp_path):
    if request.param == "sqlite":
        yield from _checked(shutil.copytree(linked_folder, tmp_path / "hub"))
    else:
        yield from _checked(make_hub(tmp_path / "hub", request.getfixturevalue("postgres_url")).folder)
