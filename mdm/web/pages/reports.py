"""The reports. Each is the same table on screen and as CSV."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, NamedTuple

from fastapi import APIRouter, Depends, Query, Request, Response

from mdm.admin.reporting import summaries
from mdm.admin.reporting.census import Census, TypeCensus
from mdm.admin.reporting.periods import ReportPeriod, Step
from mdm.model.access import Permission
from mdm.services.live.errors import NotFoundError
from mdm.store.listings import LISTINGS
from mdm.web.downloads import csv_file
from mdm.web.guard import needs
from mdm.web.parameters import (
    Before,
    Day,
)
from mdm.web.rendering import page, redirect, url
from mdm.web.site import ChosenType, CurrentSite, Site
from mdm.web.viewer import Viewer

router = APIRouter()

_PAGE = 50


class Report(NamedTuple):
    title: str
    about: str
    charts: tuple[str, ...] = ()
    dated: bool = True


REPORTS = {
    "activity": Report("Activity", "What changed in the index.", ("additions", "updates")),
    "assumed-matches": Report("Assumed matches", "The links that the matcher made by itself.", ("assumed_matches",)),
    "potential-duplicates": Report("Potential duplicates", "The pairs raised for review.", ("duplicates",)),
    "merges": Report("Merges", "Entities that were merged, unmerged or split.", ("merges", "unmerges")),
    "deactivations": Report(
        "Deactivations", "Records deactivated, reactivated or deleted.", ("deactivations", "deletes")
    ),
    "errors": Report("Errors", "Each system's rows and writes that did not get in.", ("rejected", "refused")),
    "stewards": Report("Stewards", "The decisions that each steward made."),
    "precision": Report("Precision", "How many assumed matches are right, going by a random sample.", dated=False),
    "alerts": Report("Alerts", "Each threshold in mdm.yaml, against its measure now.", dated=False),
}


@dataclass
class Asked:
    request: Request
    site: Site
    viewer: Viewer
    name: str
    entity_type: str
    period: ReportPeriod

    def sheet(self) -> summaries.ReportTable:
        master, census = self.site.master, self._census() if self.name in ("errors", "alerts") else None
        match self.name:
            case "activity":
                return summaries.activity(master, self.entity_type, self.period)
            case "errors":
                counts = census.of(self.entity_type) if census else TypeCensus()
                return summaries.errors(master, self.entity_type, self.period, counts)
            case "stewards":
                return summaries.throughput(master, self.entity_type, self.period)
            case "precision":
                return summaries.precision(master, self.entity_type)
        return summaries.alerts(master, self.entity_type, census)

    def _census(self) -> Census | None:
        return next(iter(self.site.keeper.censuses()), None)


def _asked(
    request: Request,
    site: CurrentSite,
    viewer: Annotated[Viewer, needs(Permission.REPORT)],
    report: str,
    entity_type: ChosenType,
    step: Step = "day",
    start: Annotated[Day, Query(alias="from")] = None,
    end: Annotated[Day, Query(alias="to")] = None,
) -> Asked:
    if report not in REPORTS:
        raise NotFoundError("There is no such report.")
    return Asked(request, site, viewer, report, entity_type, ReportPeriod.of(step, start, end))


@router.get("/reports")
def first_report(viewer: Annotated[Viewer, needs(Permission.REPORT)]) -> Response:
    return redirect(url("reports", "activity"))


@router.get("/reports/{report}")
def show_report(
    asked: Annotated[Asked, Depends(_asked)],
    before: Before = None,
    form: Annotated[Literal["page", "csv"], Query(alias="format")] = "page",
) -> Response:
    if form == "csv":
        return _download(asked)
    report, master, entity_type, period = REPORTS[asked.name], asked.site.master, asked.entity_type, asked.period
    values: dict[str, Any] = {"tallied": asked.site.keeper.tallied(), "sheet": None, "rows": None, "older": None}
    if listing := LISTINGS.get(asked.name):
        rows = listing.page(asked.site.database, entity_type, period.times, before, _PAGE + 1)
        shown = asked.viewer.show("report", entity_type, list(rows.values())[:_PAGE])
        values |= {"rows": shown, "older": list(rows)[_PAGE - 1] if len(rows) > _PAGE else None}
    else:
        values["sheet"] = asked.sheet()
    charts = summaries.series(master, entity_type, period, report.charts)
    values |= {"charts": {summaries.MEASURES[name]: chart for name, chart in charts.items()}, "reports": REPORTS}
    return page(
        asked.request, "oversight/report.html", name=asked.name, entity_type=entity_type, period=period, **values
    )


def _download(asked: Asked) -> Response:
    viewer, entity_type, period = asked.viewer, asked.entity_type, asked.period
    dates = f"-{period.start}-{period.end}" if REPORTS[asked.name].dated else ""
    name = f"{entity_type}-{asked.name}{dates}"
    # A sheet of counts holds nobody, so it must not show in a person's trail as an export would.
    viewer.access.audit(viewer.caller, "export" if asked.name in LISTINGS else "report", entity_type, what=name)
    if listing := LISTINGS.get(asked.name):
        mask, rows = viewer.mask(entity_type), listing.whole(asked.site.database, entity_type, period.times)
        noted = (row | {"note": mask.text(row["note"])} if row.get("note") else row for row in rows)
        return csv_file(name, listing.columns, (row.values() for row in noted))
    asked.site.keeper.tallied(patient=True)
    sheet = asked.sheet()
    return csv_file(name, sheet.headings, sheet.rows)
