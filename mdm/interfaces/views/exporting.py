"""Writing a whole view to files, as it stood at one moment, in bounded memory."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import IO, get_args

from mdm.connectors.streams import format_of, streaming
from mdm.interfaces.views.reading import ViewReader
from mdm.model.access import Caller
from mdm.model.errors import ConfigError, MdmError
from mdm.model.views import Export, Format
from mdm.services.access.guard import Access, operator
from mdm.services.erasure_ledger.copies import note_copy
from mdm.services.hub import Hub
from mdm.services.relationships.relations import Relations
from mdm.services.replacing import whole_file
from mdm.services.views.definition import Lens
from mdm.store.database import Database
from mdm.store.models import is_empty

EXPORTS = "view-exports"


def write_view(database: Database, lens: Lens, files: Mapping[Format, IO[bytes]]) -> int:
    """Gives the number of entities."""
    count = 0
    with database.reading() as connection, ExitStack() as stack:
        reader = ViewReader(database, connection, lens, Relations(lens.config))
        writers = [stack.enter_context(streaming(file, kind, reader.schema)) for kind, file in files.items()]
        for frame in reader.frames():
            count += frame.height
            for write in writers:
                write(frame)
    return count


def audit_export(access: Access, caller: Caller, lens: Lens, count: int) -> None:
    revealed = f", revealing {', '.join(sorted(lens.revealed))}" * bool(lens.revealed)
    access.audit(caller, "export", lens.entity_type, what=f"view {lens.name}: {count:,} entities{revealed}")


def export_view(hub: Hub, name: str, out: Path | None = None) -> tuple[int, list[Path]]:
    """Without `out`, replaces the view's files in the hub's `EXPORTS`. Gives the number of entities, and the files."""
    lens = Lens.named(hub.config, name)
    if out:
        paths = {format_of(out): out}
        note_copy(hub, out, "export")
    else:
        (hub.folder / EXPORTS).mkdir(mode=0o700, exist_ok=True)
        paths = {kind: hub.folder / EXPORTS / f"{name}.{kind}" for kind in (lens.view.export or Export()).formats}
    with Database(hub.database_url) as database, Access(hub) as access, ExitStack() as stack:
        files = {kind: stack.enter_context(whole_file(path)) for kind, path in paths.items()}
        with database.reading() as connection:
            if is_empty(connection):  # An empty file would tell its reader to delete everything.
                raise MdmError("The index is empty, so nothing was exported. Run `mdm load` first.")
        count = write_view(database, lens, files)
        audit_export(access, operator(), lens, count)
    return count, list(paths.values())


def exported_views(hub: Hub, names: Sequence[str] = ()) -> list[str]:
    """Those that are named, or else all that have `export`."""
    if not (chosen := list(names) or [name for name, view in hub.config.views.items() if view.export]):
        raise ConfigError("No view has the setting `export`. Name a view, or add the setting in mdm.yaml.")
    return chosen


def remove_exports(hub: Hub) -> list[Path]:
    """Those that are being written go too, so call it once the data has left the index."""
    endings = {f".{ending}" for ending in (*get_args(Format), "partial")}
    files = sorted(file for file in (hub.folder / EXPORTS).glob("*") if file.suffix in endings and file.is_file())
    for file in files:
        file.unlink(missing_ok=True)
    return files
