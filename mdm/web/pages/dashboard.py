"""The first page: the state of one entity type, and of the hub."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from mdm.admin.flow_runs import recent_runs
from mdm.admin.reporting.alerts import read_alerts, waiting_writes
from mdm.admin.reporting.periods import ReportPeriod
from mdm.admin.reporting.summaries import series
from mdm.admin.retraining import next_step
from mdm.interfaces.subscribers.status import read_standings
from mdm.model.access import Permission
from mdm.services.outgrown import retraining_reasons
from mdm.web.guard import needs
from mdm.web.rendering import page
from mdm.web.site import ChosenType, CurrentSite
from mdm.web.viewer import Viewer

router = APIRouter()

_DAYS_OF_QUALITY = 90


@router.get("/")
def dashboard(
    request: Request,
    site: CurrentSite,
    viewer: Annotated[Viewer, needs(Permission.MONITOR)],
    entity_type: ChosenType,
) -> Response:
    master, keeper, period = site.master, site.keeper, ReportPeriod.of()
    keeper.tallied()
    censuses = keeper.censuses(_DAYS_OF_QUALITY)
    changes = series(master, entity_type, period, ["additions", "updates", "deletes"])
    records = censuses[-1].of(entity_type).total.records if censuses else 0
    with master.live.database.glancing() as connection:
        outgrown = retraining_reasons(connection, {entity_type: records}).get(entity_type)
    response = page(
        request,
        "oversight/dashboard.html",
        entity_type=entity_type,
        census=censuses[-1] if censuses else None,
        quality=[(census.day, total) for census in censuses if (total := census.of(entity_type).total).records],
        changes=[(day, sum(counts)) for day, *counts in zip(period.steps, *changes.values(), strict=True)],
        alerts=[alert for alert in read_alerts(master, censuses[-1]) if alert.raised] if censuses else [],
        retraining=outgrown and f"{outgrown} {next_step(site.hub, entity_type)}",
        standings=read_standings(master.opened),
        queue=master.queue_state(),
        waiting=waiting_writes(master),
        runs=recent_runs(site.hub.folder, 6),
    )
    if not censuses:
        response.headers["Refresh"] = "3"  # Until the first count is in.
    return response
