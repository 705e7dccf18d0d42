"""`mdm teach`."""

from typing import TYPE_CHECKING, Annotated

import typer

from mdm.cli.options import open_master
from mdm.cli.terminal import say
from mdm.model.counts import count_of
from mdm.model.errors import ConfigError, MdmError

if TYPE_CHECKING:
    from mdm.stewardship.review.deciding import Verdict
    from mdm.stewardship.review.pairings import Pairing

_VERDICTS: dict[str, "Verdict"] = {"s": "same", "d": "different", "l": "later"}
_WIDEST = 48


def teach(
    context: typer.Context,
    count: Annotated[int, typer.Option(min=1, help="How many pairs to ask about.")] = 50,
    entity: Annotated[str | None, typer.Option(metavar="TYPE", help="Needed if the hub has several.")] = None,
) -> None:
    """Judge the pairs that would teach the matcher most. Nothing is masked."""
    from mdm.stewardship.review.deciding import Decisions
    from mdm.stewardship.review.pairings import Pairings
    from mdm.stewardship.review.teaching import teaching_progress
    from mdm.store.cases import CaseFilter

    with open_master(context) as master:
        if not entity and len(types := list(master.hub.config.entity_types)) > 1:
            raise ConfigError(f"Say which entity type with --entity: {', '.join(types)}.")
        index = master[entity or types[0]]
        decisions, pairings = Decisions(master.live, index), Pairings(master.live, index.entity_type)
        for number in range(1, count + 1):
            if not (case := decisions.assignments.next_case(CaseFilter(sort="teaching"))):
                break
            pairing = pairings.of_case(case)
            master.access.audit(index.caller, "review", index.entity_type, pairing.seen)
            _show(f"Pair {number} of {count}", pairing)
            while (key := typer.prompt("(s)ame, (d)ifferent, (l)ater or (q)uit").lower()[:1]) not in (*_VERDICTS, "q"):
                pass
            if key == "q":
                break
            try:
                if decisions.decide(case, _VERDICTS[key], None, pairing.seen).proposed:
                    say("It waits for a second steward's approval.")
            except MdmError as refusal:
                say(f"Not applied. {refusal}")
        with master.live.database.reading() as connection:
            progress = teaching_progress(decisions.assignments.cases(connection))
    say([str(progress), "`mdm plan --retrain` shows what the weights would learn from them."])


def _show(title: str, pairing: "Pairing") -> None:
    a, b = (side.golden or {} for side in pairing.sides)
    rows = [(title, *(count_of(len(side.records), "record") for side in pairing.sides))]
    rows += [(name, _text(a.get(name)), _text(b.get(name))) for name in a | b if a.get(name) or b.get(name)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo("\n".join(["", *("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows)]))


def _text(value: object) -> str:
    """A source's text must not steer the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in str(value or ""))[:_WIDEST]
