"""`mdm backup` and `mdm restore`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import open_hub, say

if TYPE_CHECKING:
    from mdm.services.backup.archive import Manifest


def backup(context: typer.Context, file: Annotated[Path, typer.Argument(help="The file to write.")]) -> None:
    """Write the whole hub to one file, as it is at one moment. Writes go on meanwhile."""
    from mdm.services.backup.saving import back_up

    manifest = back_up(open_hub(context), file)
    say([f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB): {_contents(manifest)}."])
    say(["It holds personal data and the hub's secrets, and is not encrypted."])


def restore(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="A file that `mdm backup` wrote.")],
    database: Annotated[
        str | None, typer.Option(metavar="URL", help="Where to. Default: the hub's database, or SQLite in a new hub.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", "--yes", help="Replace the data that the database holds.")
    ] = False,
    ledger: Annotated[
        Path | None, typer.Option(metavar="DIR", help="A later copy of the hub's access folder, for its erasures.")
    ] = None,
    skip_euids: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=10**12, help="The most EUIDs that a lost database issued since."),
    ] = None,
    verify: Annotated[bool, typer.Option("--verify", help="Only check that the backup is whole.")] = False,
) -> None:
    """Restore a backup into the hub's folder, which need not exist, and into SQLite or PostgreSQL."""
    from mdm.services.backup.archive import Archive
    from mdm.services.backup.restoring import restore as restore_hub

    if verify:
        say([f"{file} is whole: {_contents(Archive(file).manifest)}."])
        return
    done = restore_hub(file, context.obj, database=database, overwrite=overwrite, ledger=ledger, skip_euids=skip_euids)
    say([f"Restored into {done.database}: {_contents(done.manifest)}."])
    say([f"Erasures made since the backup, and carried out again: {done.erasures:,}."] * bool(done.erasures))
    say(
        [f"The feed tells its followers that it was rewound to event {done.manifest.counters.last_event}."]
        * done.rewound
    )
    say(done.notes)


def _contents(manifest: "Manifest") -> str:
    records, transactions = (manifest.rows.get(f"mdm_{name}", 0) for name in ("records", "transactions"))
    history = f"{transactions:,} transaction{'s' * (transactions != 1)}"
    return f"{records:,} records and {history}, as of {manifest.taken_at:%F %T} UTC"
