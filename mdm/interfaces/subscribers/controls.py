"""What an operator can do about a subscriber. Each takes effect at once, in whichever process delivers to it."""

from datetime import UTC, datetime

from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.audience import Audience
from mdm.interfaces.subscribers.courier import Route
from mdm.interfaces.subscribers.health import CourierHealth
from mdm.interfaces.subscribers.positions import FeedPosition, at_head, back_to, move
from mdm.model.access import Caller
from mdm.services.live.errors import ConflictError
from mdm.store.database import Connection
from mdm.store.history_ranges import last_before
from mdm.store.models import is_empty


def retry(opened: OpenedHub, name: str) -> None:
    """Ends the wait after a failure."""
    if name not in opened.hub.config.inbound:
        Audience(opened.hub.config, name)
    for route in (Route("subscribers", name), Route("inbound", name)):
        CourierHealth(opened.access.database, str(route)).end_wait()


def send_snapshot(opened: OpenedHub, caller: Caller, name: str, *, skip_backlog: bool = False) -> None:
    """Of the index as the subscriber should hold it by now. The changes that wait for it follow, unless skipped."""
    audience = Audience(opened.hub.config, name)
    if not audience.wants("snapshot") and not skip_backlog:
        raise ConflictError(f"The subscriber {name} takes no snapshots. Add 'snapshot' to its 'events'.")

    def step(index: Connection, old: FeedPosition) -> FeedPosition:
        start = at_head(index, audience) if skip_backlog else old
        return start.afresh(audience.snapshot_for("request"), old.rewound)

    move(opened.live.database, opened.access.database, audience, step)
    what = f"{name}: snapshot{', backlog skipped' * skip_backlog}"
    opened.access.audit(caller, "subscriber", audience.entity_type, what=what)
    retry(opened, name)


def rewind(opened: OpenedHub, caller: Caller, name: str, to: datetime | int) -> None:
    """Sends again every change from a time on, or after a version."""
    audience = Audience(opened.hub.config, name)
    if isinstance(to, datetime):
        to = max(to if to.tzinfo else to.replace(tzinfo=UTC), datetime.fromtimestamp(0, UTC))
        if to > datetime.now(UTC):
            raise ConflictError("That time has not come yet. A time with no zone is in UTC.")

    def step(index: Connection, old: FeedPosition) -> FeedPosition:
        if is_empty(index):
            raise ConflictError("The index is empty, so there is nothing to send again.")
        number = to if isinstance(to, int) else last_before(index, to)
        if number > old.last_transaction:
            raise ConflictError(f"The subscriber {name} has not got that far: it is at version {old.last_transaction}.")
        return back_to(index, old, number).afresh(None, "request")

    moved = move(opened.live.database, opened.access.database, audience, step)
    what = f"{name}: rewound to version {moved.last_transaction}"
    opened.access.audit(caller, "subscriber", audience.entity_type, what=what)
    retry(opened, name)
