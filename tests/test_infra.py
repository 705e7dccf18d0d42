"""What can be checked of the container files without a container engine."""

import re
import tomllib
from importlib import import_module
from pathlib import Path

import pytest
import typer
import yaml

ROOT = Path(__file__).parents[1]
SERVICES = yaml.safe_load((ROOT / "infra/compose.yaml").read_text())["services"]


@pytest.mark.parametrize("name", ["worker", "api", "dask-scheduler", "dask-worker"])
def test_each_command_is_one_that_its_program_takes(name):
    program, command, *arguments = map(str, SERVICES[name]["command"])
    if program == "mdm":
        parser = typer.main.get_command(import_module("mdm.cli.main").app).commands[command]
    else:
        parser = import_module(f"distributed.cli.dask_{command}").main
    assert parser.make_context(command, arguments).args == []


def test_prefects_command_and_settings_exist():
    from prefect.cli.server import server_app
    from prefect.settings import Settings
    from prefect.settings.legacy import _get_valid_setting_names

    assert server_app.parse_args(SERVICES["prefect"]["command"][2:], exit_on_error=False)[1].arguments["port"] == 4200
    names = {name for service in ("prefect", "worker") for name in SERVICES[service]["environment"]}
    assert {name for name in names if name.startswith("PREFECT_")} <= _get_valid_setting_names(Settings)


def test_only_prefect_and_the_api_are_published_and_on_loopback_by_default():
    published = {name: service["ports"] for name, service in SERVICES.items() if "ports" in service}
    assert published.keys() == {"prefect", "api"}
    assert all(re.match(r"(\$\{\w+:-)?127\.0\.0\.1", port) for ports in published.values() for port in ports)


def test_one_service_builds_the_image_and_none_pulls_it():
    users = [service for service in SERVICES.values() if service["image"] == "open-mdm"]
    assert sorted((s["pull_policy"], "build" in s) for s in users) == [("build", True), *[("never", False)] * 4]


def test_the_image_is_given_every_package_folder():
    allowed = re.findall(r"(?m)^!(.*)", (ROOT / "infra/Dockerfile.dockerignore").read_text())
    folders = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]["package-dir"].values()
    assert set(folders) <= set(allowed)
    assert all((ROOT / name).exists() for name in allowed)


def test_the_pool_file_has_every_flow():
    from mdm.flows.catalogue import FLOWS

    listed = yaml.safe_load((ROOT / "deployments/prefect.yaml").read_text())["deployments"]
    assert {item["name"]: item["entrypoint"] for item in listed} == {
        flow.name: f"{flow.fn.__module__}.{flow.fn.__name__}" for flow in FLOWS
    }
