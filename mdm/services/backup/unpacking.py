"""A backup's files, made ready in a folder of their own before any of the hub's is replaced."""

import shutil
from dataclasses import replace
from pathlib import Path

from dotenv import dotenv_values, set_key

from mdm.model.errors import ConfigError
from mdm.services.backup.archive import Archive
from mdm.services.erasure.ledger import ERASURES, Ledger
from mdm.services.hub import CONFIG_NAME, Hub, set_database, written_database
from mdm.services.intake.corrections import CORRECTIONS

KEY, WITNESS, SECRETS = "access/key", "access/audit-head", ".env"
_MERGED = (SECRETS, "state.json", "work")
SET_ASIDE = ".before-restore"


def is_same_hub(archive: Archive, folder: Path) -> bool:
    try:
        return (folder / KEY).read_bytes() == archive.file(KEY)
    except (FileNotFoundError, PermissionError, NotADirectoryError):
        return False


def unpack(archive: Archive, scratch: Path, folder: Path, database: str | None, ledger: Path | None) -> Hub:
    """The hub as it will be, with the database and the secrets of `folder`, and every ledger that can be found."""
    for name in archive.files:
        if name != WITNESS:
            (scratch / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            (scratch / name).touch(mode=0o600)
            (scratch / name).write_bytes(archive.file(name))
    if (folder / SECRETS).is_file():
        (scratch / SECRETS).touch(mode=0o600)
        for name, value in dotenv_values(folder / SECRETS, interpolate=False).items():
            set_key(scratch / SECRETS, name, value or "")
    set_database(scratch, database, written_database(folder))

    if (folder / ERASURES).exists() and not is_same_hub(archive, folder):
        raise ConfigError(f"{folder} is another hub, whose erasures would be forgotten. Restore into a new folder.")
    if ledger and not (ledger / ERASURES.name).is_file():
        raise ConfigError(f"--ledger: {ledger} has no {ERASURES.name}. Name a copy of the hub's access folder.")
    if ledger and (ledger / "key").exists() and (ledger / "key").read_bytes() != archive.file(KEY):
        raise ConfigError(f"--ledger: {ledger} belongs to another hub than the backup does.")
    known = [own / "access" for own in (archive.manifest.hub, folder) if is_same_hub(archive, own)]
    for access in [*known, *([ledger] if ledger else [])]:
        Ledger(scratch / "access").merge(Ledger(access))
    hub = Hub.open(scratch)
    return replace(hub, config=hub.config.model_copy(update={"database": replace(hub, folder=folder).database_url}))


def move_in(scratch: Path, folder: Path) -> list[str]:
    """Gives the names of the files whose differing content was set aside. `mdm.yaml` comes last."""
    Ledger(folder / "access").merge(Ledger(scratch / "access"))
    for file in (scratch / "access").glob("*.jsonl"):
        file.unlink()
    (folder / CORRECTIONS).unlink(missing_ok=True)
    kept = []
    for file in sorted((own for own in scratch.rglob("*") if own.is_file()), key=lambda own: own.name == CONFIG_NAME):
        name = file.relative_to(scratch)
        (place := folder / name).parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        if "__pycache__" in name.parts or name.suffix == ".lock":
            continue
        if place.is_file() and name.parts[0] not in _MERGED and place.read_bytes() != file.read_bytes():
            shutil.copy(place, f"{place}{SET_ASIDE}")
            kept.append(str(name))
        shutil.move(file, place)
    return kept
