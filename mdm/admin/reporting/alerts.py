"""Each alert of `mdm.yaml` against its measure, and the word to operators when it is raised or cleared."""

import logging
from dataclasses import dataclass
from datetime import UTC, datetime

from mdm.admin.reporting.census import Census, SystemCensus
from mdm.admin.reporting.periods import ReportPeriod, read_tallies
from mdm.admin.reporting.precision import precisions
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.notifications import Notice, is_delivered
from mdm.model.alerts import SHARES, Alert
from mdm.services.hub import Hub
from mdm.services.queue.storage import last_applied
from mdm.store.audit import take_turn
from mdm.store.database import Connection
from mdm.store.rows import add_rows, delete_rows, read_column
from mdm.store.tallies import raised_alerts, today

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AlertState:
    alert: Alert
    entity_type: str
    value: float | None
    """None while there is nothing to measure."""

    @property
    def raised(self) -> bool:
        above, below, value = self.alert.above, self.alert.below, self.value
        return value is not None and ((above is not None and value > above) or (below is not None and value < below))

    @property
    def subject(self) -> str:
        measure = "the upper bound of precision" if self.alert.measure == "precision" else self.alert.measure
        where = ", ".join(filter(None, (self.entity_type, self.alert.system)))
        return f"{measure.replace('_', ' ').capitalize()} ({where})"

    @property
    def limit(self) -> str:
        above = self.alert.above
        return f"below {self.shown(self.alert.below)}" if above is None else f"above {self.shown(above)}"

    def shown(self, value: float | None) -> str:
        if value is None:
            return "not known"
        return f"{100 * value:.3g}%" if self.alert.measure in SHARES else f"{value:,.0f}"

    def __str__(self) -> str:
        return f"{self.subject} is {self.shown(self.value)}, {'' if self.raised else 'no longer '}{self.limit}."


def waiting_writes(master: MasterIndex) -> int:
    """Of all entity types, by subtraction."""
    state = master.queue_state()
    with master.live.database.reading() as connection:
        return max(state.last_ticket - last_applied(connection, state), 0)


def read_alerts(master: MasterIndex, census: Census) -> list[AlertState]:
    config = master.hub.config
    return [
        AlertState(alert, entity_type, _measure(master, census, alert, entity_type))
        for alert in config.alerts
        for entity_type in ([alert.entity_type] if alert.entity_type else config.entity_types)
    ]


def announce_alerts(master: MasterIndex, census: Census) -> None:
    """Each change is told once, however many servers run. One that no channel took is news again in the next round."""
    readings = {f"{alert.subject} {alert.limit}": alert for alert in read_alerts(master, census)}
    raised = {name for name, reading in readings.items() if reading.raised}
    with master.access.database.writing() as connection:
        take_turn(connection, "alerts")
        changed = sorted(raised ^ set(read_column(connection, raised_alerts.c.alert)))
        for name in changed:
            _note(connection, name, name in raised)
    for name in changed:
        if name in readings and not _tell(master.hub, readings[name]):
            with master.access.database.writing() as connection:
                take_turn(connection, "alerts")
                _note(connection, name, name not in raised)


def _note(connection: Connection, name: str, raised: bool) -> None:
    delete_rows(connection, raised_alerts, alert=name)
    if raised:
        add_rows(connection, raised_alerts, {"alert": name, "raised_at": datetime.now(UTC)})


def _tell(hub: Hub, reading: AlertState) -> bool:
    """False if every channel failed."""
    _log.warning("%s", reading)
    address = hub.config.access.url and f"{hub.config.access.url.rstrip('/')}/reports/alerts"
    state, settings = "Raised" if reading.raised else "Cleared", hub.config.operations.notify
    notice = Notice(
        hub=hub.folder.name, flow="alert", run=reading.subject, state=state, message=str(reading), url=address
    )
    return is_delivered(settings, notice)


def _measure(master: MasterIndex, census: Census, alert: Alert, entity_type: str) -> float | None:
    counts = census.of(entity_type)
    match alert.measure:
        case "review_backlog":
            return counts.backlog
        case "held_updates":
            return counts.held_updates
        case "queued":
            return waiting_writes(master)
        case "precision":
            with master.live.database.reading() as connection:
                intervals = [
                    precision.interval for precision in precisions(connection, entity_type) if precision.active
                ]
            return intervals[0][1] if intervals and intervals[0] else None
        case name if name.endswith("_today"):
            measures = ["rejected", "refused"] if name == "errors_today" else [name.removesuffix("_today")]
            tallies = read_tallies(master.access.database, entity_type, ReportPeriod(today(), today(), "day"), measures)
            return sum(number for (*_, subject), number in tallies.items() if alert.system in (None, subject))
    holding = counts.systems.get(alert.system, SystemCensus()) if alert.system else counts.total
    value: float | None = getattr(holding, alert.measure)
    return value
