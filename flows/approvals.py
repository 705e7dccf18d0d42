"""Asks an operator for approval in Prefect's UI.

The run is suspended, so it keeps no process and no lock. Once it is resumed it starts from the top, and finds the
answer. A question has a kind and a subject, such as `image` and that image's id. Together they are its pause key.

A schedule goes on while its source awaits an answer, so a mended file is synced with no answer at all. The runs of `mdm
load` and `mdm sync` are never suspended.
"""

from collections.abc import Collection
from typing import Literal, cast

from mdm.flows.announcing import notify_of
from mdm.flows.listing import every
from mdm.flows.operated import this_run
from prefect import get_client, get_run_logger, suspend_flow_run
from prefect.client.schemas import FlowRun
from prefect.client.schemas.filters import FlowRunFilter
from prefect.exceptions import Pause
from prefect.input import RunInput, keyset_from_paused_state
from prefect.runtime import flow_run as runtime
from prefect.states import Cancelled, Suspended

Kind = Literal["image", "sync"]

_HOW_TO_ANSWER = "To see the figures and answer, choose Resume in the run's menu in Prefect."


class Answer(RunInput):
    decision: Literal["approve", "decline"]


def can_ask() -> bool:
    """A command's run has no worker to resume it."""
    return this_run().deployment_id is not None


def ask(kind: Kind, subject: str, figures: str, notice: str | None) -> None:
    """Ends the run's process. `figures` is Markdown, and heads the form."""
    form = Answer.with_initial_data(description=f"**Give your decision below these figures.**\n\n{figures}")
    try:
        suspend_flow_run(wait_for_input=form, key=f"{kind}-{subject}")
    except Pause:
        get_run_logger().info(_HOW_TO_ANSWER)
        if notice:
            notify_of(runtime.flow_name or "", this_run(), Suspended(message=f"{notice}\n{_HOW_TO_ANSWER}"))
        raise


def answers(kind: Kind) -> dict[str, bool]:
    """By subject, whether this run has had it approved. Retry forgets them."""
    return {
        subject: cast(Answer, Answer.load(keyset_from_paused_state(Suspended(pause_key=key)))).decision == "approve"
        for key in this_run().empirical_policy.pause_keys or ()
        if (subject := _subject(kind, key))
    }


def open_questions(kind: Kind) -> list[tuple[str, FlowRun]]:
    """Those of this run's hub: each subject, and the run that asks."""
    paused = FlowRunFilter.model_validate({"state": {"type": {"any_": ["PAUSED"]}}})
    with get_client(sync_client=True) as client:
        runs = every(client.read_flow_runs, flow_run_filter=paused)
    return [
        (subject, run)
        for run in runs
        if run.parameters.get("hub") == this_run().parameters["hub"]
        and (subject := run.state and _subject(kind, run.state.state_details.pause_key))
    ]


def withdraw_questions(kind: Kind, *, but: Collection[str]) -> None:
    """Cancels the runs that ask about what has since been settled or replaced."""
    for subject, run in open_questions(kind):
        if subject not in but:
            message = f"It needs no answer any more. The run '{this_run().name}' has taken its place."
            with get_client(sync_client=True) as client:
                client.set_flow_run_state(run.id, Cancelled(name="Superseded", message=message))


def _subject(kind: Kind, pause_key: str | None) -> str | None:
    prefix, _, subject = (pause_key or "").partition("-")
    return subject if prefix == kind else None
