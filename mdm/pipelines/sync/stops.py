"""The runs that stopped for approval, and can still be approved."""

from mdm.services.hub import Hub
from mdm.store.database import Database
from mdm.store.sync_runs import stops_since_last_sync


def open_stops(hub: Hub) -> dict[str, list[int]]:
    """By source, the numbers of its runs that have stopped since it was last synced."""
    stops: dict[str, list[int]] = {}
    with Database(hub.database_url) as database, database.reading() as connection:
        for source, run_id in stops_since_last_sync(connection):
            stops.setdefault(source, []).append(run_id)
    return stops
