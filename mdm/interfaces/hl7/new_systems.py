"""Making a system of an assigning authority that the feed meets for the first time, as `mdm init` does for files."""

import fcntl
import json
import logging
import re
import shutil
from collections.abc import Sequence

import yaml

from mdm.connectors.hl7.authorities import Authorities
from mdm.connectors.hl7.events import MOST_AUTHORITIES, Number, is_oid
from mdm.model.errors import ConfigError
from mdm.services.hub import CONFIG_NAME, Hub, read_config
from mdm.services.replacing import replacing

_PLAIN_NAME = re.compile(r"\w[\w .-]{0,63}")

_log = logging.getLogger(__name__)


def add_system(hub: Hub, number: Number) -> bool:
    """Writes it into `mdm.yaml`. False if that cannot be done."""
    path = (hub.folder / CONFIG_NAME).resolve()
    try:
        with (hub.folder / f".{CONFIG_NAME}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            config = read_config(hub.folder / CONFIG_NAME)
            if (authorities := Authorities(config)).system(number):
                return True
            is_taken = authorities.system(number._replace(oid=""))  # By an authority with another OID.
            name = number.oid if is_taken else number.authority
            if (
                len(config.systems) >= MOST_AUTHORITIES
                or authorities.is_euid(number)
                or not _PLAIN_NAME.fullmatch(name)
            ):
                return False
            text = _with_entry(path.read_text("utf-8-sig"), ["systems", name], {})
            if is_oid(number.oid):
                text = _with_entry(text, ["fhir", "systems", name], f"urn:oid:{number.oid}")
            with replacing(path) as edited:
                edited.write_text(text, "utf-8")
                shutil.copymode(path, edited)
                read_config(edited)
    except (OSError, ConfigError, yaml.YAMLError):
        return False
    _log.warning("The HL7 feed met a new assigning authority, and added its system to %s.", CONFIG_NAME)
    return True


def _with_entry(text: str, keys: Sequence[str], value: object) -> str:
    """The rest of the text stays as it was written."""
    node = root = yaml.compose(text, yaml.SafeLoader)
    assert node is not None
    while isinstance(node, yaml.MappingNode) and keys[1:] and keys[0] in (held := {k.value: v for k, v in node.value}):
        node, keys = held[keys[0]], keys[1:]
    for key in reversed(keys[1:]):
        value = {key: value}
    entry = f"{json.dumps(keys[0], ensure_ascii=False)}: {json.dumps(value, ensure_ascii=False)}"
    at, column = node.start_mark.index, node.start_mark.column
    if getattr(node, "flow_style", False):
        return f"{text[: at + 1]}{entry}{', ' * bool(node.value)}{text[at + 1 :]}"
    if node is root:
        return f"{text.rstrip()}\n\n{' ' * column}{entry}\n"
    return f"{text[:at]}{entry}\n{' ' * column}{text[at:]}"
