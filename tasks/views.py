"""The task that exports a view."""

from pathlib import Path

from mdm.tasks.stage import Progress, stage_task

from mdm.interfaces.views import exporting
from mdm.services.hub import Hub


@stage_task("export {view}")
def export_view(hub: Path, view: str) -> int:
    progress = Progress(f"export {view}")
    count, paths = exporting.export_view(Hub.open(hub), view)
    progress.done(f"{count:,} rows in {', '.join(f'{path.parent.name}/{path.name}' for path in paths)}")
    return count
