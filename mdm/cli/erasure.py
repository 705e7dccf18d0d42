"""`mdm erase`, `mdm erasure`, `mdm legal-hold` and `mdm subject`."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import AsJsonLines, Yes, open_hub
from mdm.cli.terminal import confirm, say

if TYPE_CHECKING:
    from mdm.services.erasure_ledger.ledger import Receipt

erasures = typer.Typer(
    name="erasure", no_args_is_help=True, help="Read the receipts of erasures, and finish or lift one."
)
holds = typer.Typer(name="legal-hold", no_args_is_help=True, help="Keep an entity from being erased.")

Euid = Annotated[str, typer.Argument(metavar="EUID", help="A retired one means its survivor.")]
Named = Annotated[str, typer.Argument(metavar="ID", help="The erasure's id, or an EUID.")]


def erase(
    context: typer.Context,
    euids: Annotated[list[str], typer.Argument(metavar="EUID", help="A retired one means its survivor.")],
    yes: Yes = False,
    reason: Annotated[
        str | None, typer.Option(metavar="TEXT", help="For the receipt, such as the request's number.")
    ] = None,
    as_json: AsJsonLines = False,
) -> None:
    """Remove entities and every trace of their data, for good, and print a receipt for each."""
    from mdm.admin.erasure import erasing
    from mdm.services.access.guard import operator

    hub = open_hub(context)
    if not yes:
        for subject in erasing.preview(hub, euids):
            records = ", ".join(f"{record.system}/{record.local_id}" for record in subject.records)
            say(f"This erases {subject.euids[0]}, with all history of its records: {records}.")
        say("It cannot be undone.")
        confirm("erase", "Nothing was erased.")
    for receipt in erasing.erase(hub, operator(), euids, reason):
        typer.echo(receipt.model_dump_json() if as_json else "\n".join(_in_words(receipt)))


def _in_words(receipt: "Receipt") -> Iterator[str]:
    yield f"Erasure {receipt.id}: {receipt.entity_type} {', '.join(receipt.euids)}"
    yield f"Erased on {receipt.erased_at:%F %T} UTC by {receipt.actor}" + f": {receipt.reason}" * bool(receipt.reason)
    if not receipt.finished_at:
        yield "It has not finished. Run `mdm erasure finish`."
    if receipt.rewritten_at:
        yield f"The database's files were rewritten on {receipt.rewritten_at:%F %T} UTC."
    if receipt.lifted_at:
        yield f"Lifted on {receipt.lifted_at:%F}: its local ids are accepted again."
    yield "Removed or blanked:"
    yield from (f"  {count:>5,}  {place}" for place, count in receipt.removed.items())
    yield "Not changed, and may still hold the data:" + " nothing known" * (not receipt.remaining)
    for copy in receipt.remaining:
        yield f"  {copy.kind:<6}  {copy.where}" + (f" ({copy.at:%F})" if copy.at else "")


@erasures.command("list")
def list_erasures(context: typer.Context, as_json: AsJsonLines = False) -> None:
    """List the erasures, oldest first."""
    from mdm.admin.erasure.receipts import list_receipts

    for receipt in (receipts := list_receipts(open_hub(context))):
        state = "  lifted" if receipt.lifted_at else "" if receipt.finished_at else "  unfinished"
        line = (
            f"{receipt.id}  {receipt.erased_at:%F}  {receipt.entity_type} {receipt.euids[0]}  by {receipt.actor}{state}"
        )
        typer.echo(receipt.model_dump_json() if as_json else line)
    say(["Nothing has been erased."] * (not receipts))


@erasures.command()
def show(context: typer.Context, name: Named, as_json: AsJsonLines = False) -> None:
    """Print a receipt again."""
    from mdm.admin.erasure.receipts import find_receipt

    receipt = find_receipt(open_hub(context), name)
    typer.echo(receipt.model_dump_json() if as_json else "\n".join(_in_words(receipt)))


@erasures.command()
def finish(context: typer.Context) -> None:
    """Complete erasures that were interrupted, or that an older copy of the database has undone."""
    from mdm.admin.erasure.erasing import finish_erasures

    count = finish_erasures(open_hub(context))
    say(f"Erasures completed: {count:,}." if count else "Every erasure is complete.")


@erasures.command()
def lift(context: typer.Context, name: Named) -> None:
    """Accept an erased entity's local ids again, as new records. What was erased stays erased."""
    from mdm.admin.erasure import erasing
    from mdm.services.access.guard import operator

    receipt = erasing.lift(open_hub(context), operator(), name)
    say(f"Lifted {receipt.id}. `mdm sync --full` takes the rows that the sources still hold.")


@holds.command()
def place(
    context: typer.Context,
    euid: Euid,
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Such as the number of the case.")],
) -> None:
    """Place a hold, and print its id."""
    from mdm.admin.erasure.holds import place_hold
    from mdm.services.access.guard import operator

    typer.echo(place_hold(open_hub(context), operator(), euid, reason).id)


@holds.command()
def release(
    context: typer.Context, hold_id: Annotated[str, typer.Argument(metavar="ID", help="As `place` printed it.")]
) -> None:
    """Release a hold."""
    from mdm.admin.erasure.holds import release_hold
    from mdm.services.access.guard import operator

    say(f"Released the hold on {release_hold(open_hub(context), operator(), hold_id).euid}.")


@holds.command("list")
def list_holds(context: typer.Context, as_json: AsJsonLines = False) -> None:
    """List the holds, released ones too."""
    from mdm.admin.erasure import receipts

    for hold in (found := receipts.list_holds(open_hub(context))):
        state = f"released {hold.released_at:%F}" if hold.released_at else "in force"
        reason = " ".join(hold.reason.split())
        line = f"{hold.id}  {hold.euid}  placed {hold.placed_at:%F} by {hold.actor}  {state}  {reason}"
        typer.echo(hold.model_dump_json() if as_json else line)
    say(["There are no legal holds."] * (not found))


def subject(
    context: typer.Context,
    euid: Euid,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Where to write it. Default: standard output.")
    ] = None,
) -> None:
    """Export all that is held on an entity, with who has read it, as JSON."""
    from pydantic_core import to_json

    from mdm.admin.erasure.subject_export import export_subject
    from mdm.services.access.guard import operator
    from mdm.services.erasure_ledger.copies import note_copy
    from mdm.services.replacing import write_text

    hub = open_hub(context)
    text = to_json(export_subject(hub, operator(), euid), indent=1).decode()
    if out is None:
        typer.echo(text)
        return
    note_copy(hub, out, "dossier")
    write_text(out, f"{text}\n")
    say(f"Wrote {out}. Notes and held updates may name other people, so read it before you hand it over.")
