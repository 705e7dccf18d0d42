"""Digests of the installed packages that hold a hub's plug-ins. Unlike a plug-in's file, they cannot be frozen."""

import re
from collections.abc import Iterable
from functools import cache
from hashlib import sha256
from importlib.metadata import entry_points
from importlib.util import find_spec
from pathlib import Path

from mdm.model.plugins import GROUPS


def package_digests(texts: Iterable[str]) -> dict[str, str]:
    """Of each package that one of the texts names, as `package.module:function` or by an entry point."""
    names = (text.removeprefix("plugin:") for text in texts)
    targets = (target for name in names for target in (name, *_entry_points().get(name, ())))
    named = (re.fullmatch(r"(\w+)(\.\w+)*(?<!\.py):[\w.]+", target) for target in targets)
    return {
        package: digest
        for package in sorted({found[1] for found in named if found})
        if (digest := _code_digest(package))
    }


@cache
def _entry_points() -> dict[str, list[str]]:
    installed, targets = entry_points(), dict[str, list[str]]()
    for point in (point for group in GROUPS for point in installed.select(group=f"mdm.{group}")):
        targets.setdefault(point.name, []).append(f"{point.module}:{point.attr}")
    return targets


def _code_digest(package: str) -> str | None:
    if not (spec := find_spec(package)):
        return None
    files = [file for folder in spec.submodule_search_locations or () for file in sorted(Path(folder).rglob("*.py"))]
    files = files or ([Path(spec.origin)] if spec.has_location and spec.origin else [])
    return sha256(b"".join(sha256(file.read_bytes()).digest() for file in files)).hexdigest() if files else None
