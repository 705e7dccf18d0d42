"""The task of housekeeping."""

from pathlib import Path

from mdm.tasks.artifacts import publish
from mdm.tasks.markdown import text
from mdm.tasks.stage import Progress, stage_task

from mdm.admin import housekeeping
from mdm.admin.housekeeping import Tidied
from mdm.services.hub import Hub


@stage_task("tidy")
def tidy(hub: Path) -> Tidied:
    progress = Progress("tidy")
    done = housekeeping.tidy(Hub.open(hub))
    progress.done(str(done))
    publish("housekeeping", *map(text, [done, *done.notes]))
    return done
