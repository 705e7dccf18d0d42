"""How each subscriber and inbound queue stands, for the dashboard, the API and the command line."""

from datetime import UTC, datetime, timedelta
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection, func, select

from mdm.interfaces.opened_hub import OpenedHub
from mdm.interfaces.subscribers.courier import Route, routes_of
from mdm.interfaces.subscribers.positions import Position, committed_at, read_position
from mdm.services.queue.holding import is_empty
from mdm.store.counters import read_counters
from mdm.store.deliveries import couriers
from mdm.store.erasures import rewinds
from mdm.store.feed_queries import EVENTS_AFTER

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
        health = {row.courier: row._asdict() for row in store.execute(select(couriers))}
        positions = {Route("subscribers", name): read_position(store, name) for name in config.subscribers}
    active, now, standings = routes_of(config), datetime.now(UTC), []
    with opened.live.database.reading() as index:
        for route in sorted(routes, key=lambda own: own.section == "inbound"):
            own, position = health.get(str(route), {}), positions.get(route)
            backlog = _backlog(index, position) if position else {}
            rest = config.subscribers[route.name].rest if position else timedelta()
            states = {
                "paused": route not in active,
                "failing": own.get("failures"),
                "stopped": not own.get("seen_at") or own["seen_at"] < now - _SILENT,
                "snapshot": position and position.snapshot,
                "behind": backlog and backlog["waiting_since"] < now - rest - _MOMENT,
                "current": True,
            }
            channel = config.subscribers[route.name].channel if route in positions else "amqp"
            about = {"name": route.name, "direction": "out" if route in positions else "in", "channel": channel}
            standings.append(
                Standing.model_validate(own | about | backlog | {"state": next(filter(states.get, states))})
            )
    return standings


def _backlog(index: Connection, position: Position) -> dict[str, Any]:
    first = None if is_empty(index) else index.execute(EVENTS_AFTER, {"after": position.last_event, "most": 1}).first()
    if not first:
        return {}
    # A restore makes the numbers jump.
    jumps = select(func.min(rewinds.c.event_id) - rewinds.c.rewound_to - 1).where(
        rewinds.c.rewound_to >= first.event_id
    )
    skipped = sum(index.scalars(jumps.group_by(rewinds.c.transaction_id, rewinds.c.rewound_to)))
    count = read_counters(index).last_event - first.event_id + 1 - skipped
    return {"waiting_events": count, "waiting_since": committed_at(index, first.transaction_id)}
