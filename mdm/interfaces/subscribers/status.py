"""How each subscriber and inbound queue stands, for the dashboard, the API and the command line."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field

from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.courier import Route, routes_of
from mdm.interfaces.subscribers.positions import FeedPosition, committed_at, read_position
from mdm.store import schema
from mdm.store.counters import read_counters
from mdm.store.database import Connection
from mdm.store.deliveries import couriers
from mdm.store.erasures import events_skipped
from mdm.store.models import is_empty
from mdm.store.rows import read_rows, rows_after

_SILENT = timedelta(seconds=90)
_MOMENT = timedelta(seconds=5)


class Standing(BaseModel):
    name: str
    direction: Literal["out", "in"]
    channel: str
    state: Literal["current", "behind", "snapshot", "failing", "paused", "stopped"]
    """`stopped`: no process is working on it."""
    messages: int = Field(0, description="Delivered or taken in, so far.")
    succeeded_at: datetime | None = None
    waiting_events: int = Field(0, description="Of the feed. A change is about three, and not all are for it.")
    waiting_since: datetime | None = None
    failures: int = Field(0, description="In a row.")
    failing_since: datetime | None = None
    problem: str | None = None
    retry_at: datetime | None = None


def read_standings(opened: OpenedHub) -> list[Standing]:
    config = opened.hub.config
    if not (routes := routes_of(config, paused=True)):
        return []
    with opened.access.database.reading() as store:
        health = {row["courier"]: dict(row) for row in read_rows(store, couriers)}
        positions = {Route("subscribers", name): read_position(store, name) for name in config.subscribers}
    active, now, standings = routes_of(config), datetime.now(UTC), []
    with opened.live.database.reading() as index:
        for route in sorted(routes, key=lambda standing: standing.section == "inbound"):
            state, position = health.get(str(route), {}), positions.get(route)
            backlog = _backlog(index, position) if position else {}
            rest = config.subscribers[route.name].rest if position else timedelta()
            states = {
                "paused": route not in active,
                "failing": state.get("failures"),
                "stopped": not state.get("seen_at") or state["seen_at"] < now - _SILENT,
                "snapshot": position and position.snapshot,
                "behind": backlog and backlog["waiting_since"] < now - rest - _MOMENT,
                "current": True,
            }
            channel = config.subscribers[route.name].channel if route in positions else "amqp"
            about = {"name": route.name, "direction": "out" if route in positions else "in", "channel": channel}
            standings.append(
                Standing.model_validate(state | about | backlog | {"state": next(filter(states.get, states))})
            )
    return standings


def _backlog(index: Connection, position: FeedPosition) -> dict[str, Any]:
    if is_empty(index) or not (events := rows_after(index, schema.events, position.last_event, 1)):
        return {}
    first = events[0]
    count = read_counters(index).last_event - first.event_id + 1 - events_skipped(index, first.event_id)
    return {"waiting_events": count, "waiting_since": committed_at(index, first.transaction_id)}
