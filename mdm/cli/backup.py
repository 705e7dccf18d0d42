"""`mdm backup` and `mdm restore`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import open_hub
from mdm.cli.terminal import say
from mdm.model.counts import count_of
from mdm.model.errors import ConfigError

if TYPE_CHECKING:
    from mdm.admin.backup.archive import BackupManifest

_PASSPHRASE = "MDM_BACKUP_PASSPHRASE"


def backup(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(help="The file to write.")],
    encrypt: Annotated[
        bool,
        typer.Option("--encrypt", help=f"Ask for a passphrase, and keep the secrets too. ${_PASSPHRASE} implies it."),
    ] = False,
) -> None:
    """Write the whole hub to one file, as it is at one moment. Writes go on meanwhile."""
    from mdm.admin.backup.saving import back_up

    hub, encrypt = open_hub(context), encrypt or _PASSPHRASE in os.environ
    manifest = back_up(hub, file, _passphrase(twice=True) if encrypt else None)
    say([f"Wrote {file} ({file.stat().st_size / 1e6:,.1f} MB): {_contents(manifest)}."])
    if encrypt:
        say(["It is encrypted. Without its passphrase, nobody can restore it."])
        return
    say(["It holds personal data, and is not encrypted; --encrypt would do that."])
    if left_out := [*manifest.variables_left_out, *manifest.keys_left_out]:
        say([f"These secrets are left out, so keep a copy of them elsewhere: {', '.join(left_out)}."])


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
    files_only: Annotated[
        bool, typer.Option("--files-only", help="Only put back the files that the folder lacks, and touch no database.")
    ] = False,
) -> None:
    """Restore a backup into the hub's folder, which need not exist, and into SQLite or PostgreSQL."""
    from mdm.admin.backup.archive import Archive
    from mdm.admin.backup.restoring import restore as restore_hub
    from mdm.admin.backup.unpacking import add_missing_files

    if verify:
        say([f"{file} is whole: {_contents(Archive(file, _passphrase).manifest)}."])
        return
    if files_only:
        say([f"Put back: {', '.join(add_missing_files(Archive(file, _passphrase), context.obj)) or 'nothing'}."])
        return
    done = restore_hub(
        file, context.obj, database=database, overwrite=overwrite, ledger=ledger, skip_euids=skip_euids,
        passphrase=_passphrase,
    )  # fmt: skip
    say([f"Restored into {done.database}: {_contents(done.manifest)}."])
    say([f"Erasures made since the backup, and carried out again: {done.erasures:,}."] * bool(done.erasures))
    say(
        [f"The feed tells its followers that it was rewound to event {done.manifest.counters.last_event}."]
        * done.rewound
    )
    say(done.notes)


def _passphrase(*, twice: bool = False) -> str:
    if _PASSPHRASE in os.environ:
        return os.environ[_PASSPHRASE]
    if not sys.stdin.isatty():
        raise ConfigError(f"An encrypted backup needs a passphrase. Set {_PASSPHRASE}, or run this in a terminal.")
    return str(typer.prompt("The backup's passphrase", hide_input=True, confirmation_prompt=twice, err=True))


def _contents(manifest: "BackupManifest") -> str:
    records, transactions = (manifest.rows.get(f"mdm_{name}", 0) for name in ("records", "transactions"))
    history = count_of(transactions, "transaction")
    return f"{records:,} records and {history}, as of {manifest.taken_at:%F %T} UTC"
