"""The secrets that a backup leaves out unless it is encrypted, and where a restore finds them again."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml
from dotenv import dotenv_values

from mdm.services.hub import CONFIG_NAME, SECRETS_NAME, password_in

_SETTINGS = re.compile(
    r"(subscribers|inbound|operations|access|.*\.connection)(?!.*\.(where|paging)\.).*\."
    r"(password|passphrase|token|secret(\.\d+)?|secret_key|client_secret|webhook"
    r"|(headers|parameters)\.[^.]*(auth|key|token|secret|password|cookie)[^.]*)",
    re.IGNORECASE,
)
_AROUND = re.compile(r"(&\S+\s+)?.*?(\s*)", re.DOTALL)
"""A scalar's anchor, and the line break that ends a block."""


def is_private_key(content: bytes) -> bool:
    return bool(re.search(rb"(?m)^-----BEGIN [A-Z ]*PRIVATE KEY", content))


def without_secrets(text: str) -> tuple[str, dict[str, str]]:
    """An `mdm.yaml` with a variable in the place of each secret that was typed into it, and those variables."""
    secrets, scalars = {}, dict[yaml.Node, str]()
    for place, node in _scalars(yaml.compose(text, yaml.SafeLoader), ""):
        scalars.setdefault(node, place)
    for node, place in sorted(scalars.items(), key=lambda secret: -secret[0].start_mark.index):
        whole = _SETTINGS.fullmatch(place) and not node.tag.endswith(":null")
        if (secret := node.value if whole else password_in(node.value)) and "${" not in secret:
            name = "MDM_" + re.sub(r"[^A-Z0-9]+", "_", place.upper())
            secrets[name] = secret
            value = re.sub(rf"(^|:|password=){re.escape(secret)}(?=@|&|\Z)", rf"\1${{{name}}}", node.value, count=1)
            start, end = node.start_mark.index, node.end_mark.index
            around = _AROUND.fullmatch(text[start:end])
            assert around
            text = f"{text[:start]}{around[1] or ''}{json.dumps(value, ensure_ascii=False)}{around[2]}{text[end:]}"
    return text, secrets


def _scalars(node: yaml.Node | None, place: str) -> Iterator[tuple[str, yaml.Node]]:
    if isinstance(node, yaml.ScalarNode):
        yield place, node
    elif node:
        is_list = isinstance(node, yaml.SequenceNode)
        for name, child in enumerate(node.value) if is_list else ((key.value, child) for key, child in node.value):
            yield from _scalars(child, f"{place}.{name}".lstrip("."))


def secrets_of(folder: Path) -> dict[str, str]:
    """Those of its `.env`, and those typed into its `mdm.yaml`."""
    typed: dict[str, str] = {}
    with suppress(OSError, ValueError, yaml.YAMLError, RecursionError):  # It may be why the hub is being restored.
        typed = without_secrets((folder / CONFIG_NAME).read_text("utf-8-sig"))[1]
    stored = dotenv_values(folder / SECRETS_NAME, interpolate=False)
    return {name: value for name, value in stored.items() if value is not None} | typed
