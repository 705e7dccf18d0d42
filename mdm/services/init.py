"""Makes a hub, with an `mdm.yaml` worked out from the files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from mdm.connectors.readers import open_table
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.templates import TEMPLATES
from mdm.quality.inference.account import in_full
from mdm.quality.inference.proposal import Choices, Proposal, SourceFile
from mdm.services.config_check import check_locale_option
from mdm.services.config_text import config_text
from mdm.services.extract import scan_rows, write_table
from mdm.services.files import name_systems, proposal_for
from mdm.services.hub import CONFIG_NAME, Hub, database_line
from mdm.services.replacing import write_text


@dataclass(frozen=True)
class Initialized:
    hub: Hub
    notes: list[str]
    """What each column was taken for, and whatever else was assumed."""


def init_hub(
    folder: Path,
    files: Sequence[Path | str],
    *,
    id_column: str | None = None,
    entity: str | None = None,
    unique: bool = False,
    locale: str | None = None,
    database: str | None = None,
) -> Initialized:
    """With no files, `entity` names the template to start from."""
    folder, chosen = Path(folder).resolve(), Choices(id_column, entity, unique, locale).checked()
    if folder.is_file():
        raise ConfigError(f"{folder} is a file. The hub's folder comes first: mdm init DIR FILE...")
    if (folder / CONFIG_NAME).exists():
        raise ConfigError(f"{folder} is already a hub. Edit its {CONFIG_NAME}, or choose another folder.")
    is_new = not folder.exists()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    try:
        proposal, notes = _from_files(folder, files, chosen) if files else (_from_template(chosen), [])
        text = config_text(proposal, database_line(folder, database) if database else None)
    except BaseException:
        if is_new:
            with suppress(OSError):
                folder.rmdir()
        raise
    write_text(folder / CONFIG_NAME, text)
    return Initialized(Hub.open(folder), notes)


def _from_template(chosen: Choices) -> Proposal:
    if chosen.entity not in TEMPLATES:
        raise ConfigError(f"Name the files to load, or a template with --entity: {', '.join(TEMPLATES)}.")
    types = {chosen.entity: {"template": chosen.entity}}
    config = HubConfig.model_validate({"locale": chosen.locale, "entity_types": types})
    check_locale_option(config)
    return Proposal(config)


def _from_files(folder: Path, files: Sequence[Path | str], chosen: Choices) -> tuple[Proposal, list[str]]:
    notes, scans = [], []
    # Through Parquet, so that a file need not fit in memory.
    with TemporaryDirectory(prefix=".init-", dir=folder) as scratch:
        for number, (system, path) in enumerate(name_systems(files).items()):
            table, copy = open_table(path), Path(scratch, f"{number}.parquet")
            rows, unreadable = write_table(table, copy)
            notes += table.notes
            if not rows:
                notes.append(f"{path} has a header but no rows, so its columns were judged by their names alone.")
            if unreadable:
                notes.append(f"{path.name}: {unreadable:,} of {rows:,} rows cannot be read, and will be rejected.")
            whole = path.parent.resolve() / path.name
            scans.append(
                SourceFile(system, whole.relative_to(folder) if folder in whole.parents else whole, scan_rows(copy))
            )
        proposal = proposal_for(scans, chosen, several_types=True)
    notes += [
        f"{name} has no column that plainly is an id. A digest of the row stands in, so an edited row will be a new "
        "record. --id names a column."
        for name, source in proposal.config.sources.items()
        if not source.id
    ]
    return proposal, [*in_full(proposal), *proposal.notes, *notes]
