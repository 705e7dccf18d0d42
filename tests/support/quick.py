"""`--quick`, which `make quick` passes: only the tests that need no server and are not marked `slow`."""

import pytest

# These start a server or the command, as does every fixture whose name ends in `_server`.
_STARTING = {
    "mdm", "prefect_env", "crashing_postgres", "browser", "serving", "start", "serve", "s3_endpoint", "broker_urls",
    "make_receiver", "provider",
}  # fmt: skip


def _starts_something(fixture):
    return fixture.endswith("_server") or fixture in _STARTING


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help="leave out the tests that are slow or need a server")


def pytest_collection_modifyitems(config, items):
    if config.getoption("quick"):
        left = {t for t in items if t.get_closest_marker("slow") or any(map(_starts_something, t.fixturenames))}
        config.hook.pytest_deselected(items=list(left))
        items[:] = [test for test in items if test not in left]


@pytest.hookimpl(wrapper=True)
def pytest_fixture_setup(fixturedef, request):
    """A fixture that only one of a test's parameters asks for, such as PostgreSQL, is not known until now."""
    if request.config.getoption("quick") and _starts_something(fixturedef.argname):
        fixturedef.func = lambda **_: pytest.skip("needs a server")
    return (yield)
