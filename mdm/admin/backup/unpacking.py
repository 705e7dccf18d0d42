"""A backup's files, made ready in a folder of their own before any of the hub's is replaced."""

import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

from dotenv import set_key

from mdm.admin.backup.archive import Archive
from mdm.admin.backup.secrets import secrets_of
from mdm.model.errors import ConfigError
from mdm.pipelines.intake.corrections import CORRECTIONS
from mdm.services.erasure_ledger.ledger import ERASURES, Ledger
from mdm.services.hub import CONFIG_NAME, SECRETS_NAME, Hub, set_database, written_database
from mdm.services.replacing import replacing

KEY, WITNESS = "access/key", "access/audit-head"
_MERGED = (SECRETS_NAME, "state.json", "work")
SET_ASIDE = ".before-restore"


def is_same_hub(archive: Archive, folder: Path) -> bool:
    try:
        return (folder / KEY).read_bytes() == archive.file(KEY)
    except (FileNotFoundError, PermissionError, NotADirectoryError):
        return False


def add_missing_files(archive: Archive, folder: Path) -> list[str]:
    names = [name for name in archive.files if name != WITNESS and not (folder / name).exists()]
    for name in names:
        with replacing(folder / name) as partial:
            partial.write_bytes(archive.file(name))
    return names


def unpack(archive: Archive, scratch: Path, folder: Path, database: str | None, ledger: Path | None) -> Hub:
    """The hub as it will be, with the database and the secrets of `folder`, and every ledger that can be found."""
    add_missing_files(archive, scratch)
    homes = [home for home in (archive.manifest.hub, folder) if is_same_hub(archive, home)]
    left_out = archive.manifest.variables_left_out
    secrets = {name: secret for home in homes for name, secret in secrets_of(home).items() if name in left_out}
    for name, value in (secrets | secrets_of(folder)).items():
        (scratch / SECRETS_NAME).touch(mode=0o600)
        set_key(scratch / SECRETS_NAME, name, value)
    set_database(scratch, database, written_database(folder))
    if lacking := lacking_variables(archive, scratch, optional=False):
        raise ConfigError(
            f"The backup holds no secrets, and its mdm.yaml needs {', '.join(lacking)}. Nothing was changed. Put them "
            f"in {folder / SECRETS_NAME} as NAME=VALUE lines, and run this again. They can be corrected later."
        )

    if (folder / ERASURES).exists() and not is_same_hub(archive, folder):
        raise ConfigError(f"{folder} is another hub, whose erasures would be forgotten. Restore into a new folder.")
    if ledger and not (ledger / ERASURES.name).is_file():
        raise ConfigError(f"--ledger: {ledger} has no {ERASURES.name}. Name a copy of the hub's access folder.")
    if ledger and (ledger / "key").exists() and (ledger / "key").read_bytes() != archive.file(KEY):
        raise ConfigError(f"--ledger: {ledger} belongs to another hub than the backup does.")
    for access in [*(home / "access" for home in homes), *([ledger] if ledger else [])]:
        Ledger(scratch / "access").merge(Ledger(access))
    hub = Hub.open(scratch)
    return replace(hub, config=hub.config.model_copy(update={"database": replace(hub, folder=folder).database_url}))


def lacking_variables(archive: Archive, folder: Path, *, optional: bool) -> list[str]:
    """Those that the backup left out, that the folder's `mdm.yaml` names, and that have no value there."""
    known, text = secrets_of(folder).keys() | os.environ.keys(), (folder / CONFIG_NAME).read_text("utf-8")
    named = re.findall(r"\$\{(\w+):-" if optional else r"\$\{(\w+)\}", re.sub(r"(?m)^\s*#.*", "", text))
    return [name for name in archive.manifest.variables_left_out if name in named and name not in known]


def move_in(scratch: Path, folder: Path) -> list[str]:
    """Gives the names of the files whose differing content was set aside. `mdm.yaml` comes last."""
    Ledger(folder / "access").merge(Ledger(scratch / "access"))
    for file in (scratch / "access").glob("*.jsonl"):
        file.unlink()
    (folder / CORRECTIONS).unlink(missing_ok=True)
    kept = []
    for file in sorted(
        (file for file in scratch.rglob("*") if file.is_file()), key=lambda file: file.name == CONFIG_NAME
    ):
        name = file.relative_to(scratch)
        (place := folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if "__pycache__" in name.parts or name.suffix == ".lock":
            continue
        if place.is_file() and name.parts[0] not in _MERGED and place.read_bytes() != file.read_bytes():
            shutil.copy(place, f"{place}{SET_ASIDE}")
            kept.append(str(name))
        shutil.move(file, place)
    return kept
