"""`mdm plan`, `mdm apply`, `mdm rollback` and `mdm backout`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import Yes, open_hub
from mdm.cli.terminal import confirm, print_table, say

if TYPE_CHECKING:
    from mdm.pipelines.rule_changes.ledger import Entry
    from mdm.pipelines.rule_changes.plan import Forecast


def plan(
    context: typer.Context,
    retrain: Annotated[
        bool, typer.Option("--retrain", help="Learn the weights and keys again, even if no rule has changed.")
    ] = False,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also list each record whose EUID would change.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the summary as JSON.")] = False,
) -> None:
    """Report what the rules now in mdm.yaml would do to the index. Nothing is changed."""
    from mdm.pipelines.rule_changes.plan import REPORT
    from mdm.pipelines.rule_changes.planning import make_plan

    hub = open_hub(context)
    made = make_plan(hub, say, retrain=retrain, out=out)
    if as_json:
        typer.echo(made.model_dump_json())
    elif made.is_empty:
        typer.echo("No changes. The index has the rules of mdm.yaml.")
    for name, entity_type in made.entity_types.items():
        if not as_json and not entity_type.is_empty:
            _describe(name, entity_type)
        say(entity_type.notes)
        say(entity_type.check.lines("they are named by the EUIDs that their records have now"))
    say(made.notes)
    if not made.is_empty:
        say(f"\nRead {hub.reports / REPORT}. Then `mdm apply` carries out plan {made.plan_id}.")
    elif not retrain:
        say("`mdm plan --retrain` learns the weights again from today's records.")


def _describe(name: str, forecast: "Forecast") -> None:
    from mdm.pipelines.rule_changes.plan import VERDICTS

    typer.secho(f"\n{name}{', retrained' * forecast.retrained}", bold=True)
    for edit in forecast.edits:
        typer.echo(f"  {edit.setting}: {edit.before or 'none'} -> {edit.after or 'none'}")
    print_table(["The plan makes", ""], [[label, count] for label, count in forecast.counts.items()])
    if forecast.judgements:
        print_table(VERDICTS, forecast.verdicts)


def apply(
    context: typer.Context,
    plan_id: Annotated[
        str | None, typer.Argument(metavar="PLAN", help="Apply nothing but the plan with this id.")
    ] = None,
) -> None:
    """Carry out the last plan, while the index keeps serving. After a crash, run it again."""
    from mdm.pipelines.rule_changes.applying import apply_plan

    if entry := apply_plan(open_hub(context), say, plan_id):
        _summarize(entry)
        say("\n`mdm rollback` takes it back.")
    else:
        typer.echo("There is nothing to apply. The index has the rules of mdm.yaml.")


def rollback(
    context: typer.Context,
    plan_id: Annotated[
        str | None, typer.Argument(metavar="PLAN", help="Take back nothing but the plan with this id.")
    ] = None,
) -> None:
    """Take back the last apply: return to the earlier model and its EUIDs."""
    from mdm.pipelines.rule_changes.rollback import roll_back

    _summarize(roll_back(open_hub(context), say, plan_id))
    say("\nmdm.yaml is as you left it. Undo the edit there too, or the next plan will propose it again.")


def backout(
    context: typer.Context,
    run: Annotated[
        int | None, typer.Option(metavar="N", min=1, max=2**53, help="A sync run, as `mdm runs list` numbers it.")
    ] = None,
    system: Annotated[str | None, typer.Option(metavar="NAME", help="A system, with all of its records.")] = None,
    yes: Yes = False,
) -> None:
    """Take back what one sync run wrote, or all of one system's records."""
    from mdm.pipelines.rule_changes.backout import back_out, describe_backout

    hub = open_hub(context)
    if not yes:
        say(f"This backs out {describe_backout(hub, run, system)}.")
        confirm("backout", "Nothing was changed.")
    _summarize(back_out(hub, say, run_id=run, system=system))
    if system:
        say(f"\nRemove {system} and its sources from mdm.yaml, or its new and changed rows will be synced.")
    else:
        say("\nThose rows are synced again when they change, or by `mdm sync --full`.")


def _summarize(entry: "Entry") -> None:
    typer.echo(entry.headline)
    if counts := entry.details.done.counts:
        print_table(["It made", ""], [[label, count] for label, count in counts.items()])
