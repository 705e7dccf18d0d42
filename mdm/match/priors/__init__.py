"""What the matcher believes before it sees any data. Each table of a TOML file here gives its `reason`."""

import tomllib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from typing import Any

from mdm.match.levels import Level


@cache
def priors(file: str) -> Mapping[str, Mapping[str, Any]]:
    return tomllib.loads(files(__name__).joinpath(f"{file}.toml").read_text("utf-8"))


@cache
def prior_levels(file: str, table: str) -> tuple[Level, ...]:
    return tuple(Level(**level) for level in priors(file)[table]["levels"])
