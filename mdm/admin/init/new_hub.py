"""Makes a hub, with an `mdm.yaml` worked out from the files."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

from mdm.admin.init.config_text import config_text
from mdm.admin.init.source_text import Secrets
from mdm.model.anonymity import NAME_THE_COLUMN, refuse_anonymous_people
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.fhir import is_person
from mdm.model.former import keeping_former
from mdm.model.locations import Location, scheme_of
from mdm.model.matching import OrganizationIs
from mdm.model.rows import POSITION
from mdm.model.templates import TEMPLATES
from mdm.pipelines.intake.discovery import SourceOptions, find_origins
from mdm.pipelines.intake.extract import scan_rows, write_extract
from mdm.pipelines.matching.file_records import open_origin, proposal_for, with_organization_is
from mdm.quality.inference.account import in_full
from mdm.quality.inference.proposal import Choices, Origin, Proposal, SourceFile
from mdm.services.config_check import check_locale_option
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
    organization_is: OrganizationIs | None = None,
    database: str | None = None,
    source_options: SourceOptions | None = None,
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
        proposal, notes = (
            _from_sources(folder, files, source_options or SourceOptions(), chosen)
            if files
            else (_from_template(chosen), [])
        )
        proposal = with_organization_is(proposal, organization_is or "auto")
        types = {
            name: keeping_former(spec) if is_person(name, spec) else spec
            for name, spec in proposal.config.entity_types.items()
        }
        proposal = replace(proposal, config=proposal.config.model_copy(update={"entity_types": types}))
        text = config_text(proposal, database_line(folder, database) if database else None, secrets := Secrets())
        secrets.save(folder / ".env")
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


def _from_sources(
    folder: Path, places: Sequence[Path | str], source_options: SourceOptions, chosen: Choices
) -> tuple[Proposal, list[str]]:
    notes: list[str] = []
    # Through Parquet, so that a source need not fit in memory.
    with TemporaryDirectory(prefix=".init-", dir=folder) as scratch:
        files = [
            _copied(name, origin, folder, Path(scratch, f"{number}.parquet"), notes)
            for number, (name, origin) in enumerate(find_origins(places, source_options, notes).items())
        ]
        proposal = proposal_for(files, replace(chosen, for_hub=True), several_types=True)
    for name, spec in proposal.config.entity_types.items():
        refuse_anonymous_people(name, spec, NAME_THE_COLUMN)
    notes += [
        f"{name} has no column that plainly is an id. A digest of the row stands in, so an edited row will be a new "
        "record. --id names a column."
        for name, source in proposal.config.sources.items()
        if not source.id
    ]
    return proposal, [*in_full(proposal), *proposal.notes, *dict.fromkeys(notes)]


def _copied(name: str, origin: Origin, folder: Path, copy: Path, notes: list[str]) -> SourceFile:
    if origin.structure and not origin.location:
        no_rows = origin.structure.no_rows.with_row_index(POSITION).lazy()
        return SourceFile(name, origin, no_rows, origin.structure.members)
    origin, table = open_origin(origin, copy.parent)
    rows, unreadable = write_extract(table, copy)
    file = SourceFile(name, origin, scan_rows(copy), table.lists, table.sparse)
    notes += table.notes
    if not rows:
        notes.append(f"{file.name} has a header but no rows, so its columns were judged by their names alone.")
    if unreadable:
        notes.append(f"{Path(file.name).name}: {unreadable:,} of {rows:,} rows cannot be read, and will be rejected.")
    return replace(file, origin=replace(origin, location=origin.location and _from_hub(origin.location, folder)))


def _from_hub(location: Location, folder: Path) -> Location:
    """The location with its files named as the hub will look for them, and not from the current folder."""

    def moved(name: str) -> str:
        whole = Path(name).expanduser().parent.resolve() / Path(name).name
        return str(whole.relative_to(folder) if folder in whole.parents else whole)

    files = location.connection.model_dump(include={"key_file", "known_hosts", "ca_file"}, exclude_none=True)
    changes: dict[str, object] = {
        "connection": location.connection.model_copy(update={key: moved(name) for key, name in files.items()}),
        "options": {key: moved(value) if key == "object" else value for key, value in location.options.items()},
    }
    if location.path and scheme_of(location.path) == "file":
        changes["path"] = moved(location.path)
    if location.reader and ".py:" in location.reader:
        changes["reader"] = moved(location.reader)
    return location.model_copy(update=changes)
