"""Starting over."""

from mdm.model.errors import MdmError
from mdm.services.erasure_ledger.ledger import Ledger
from mdm.services.erasure_ledger.sharing import share_ledger
from mdm.services.hub import Hub
from mdm.services.hub_lock import load_lock
from mdm.services.issued_mark import note_issued
from mdm.services.load_state import update_state
from mdm.services.status import index_status
from mdm.store.bulk import empty_index
from mdm.store.database import Database


def describe_loss(hub: Hub) -> str:
    counts = index_status(hub).values()
    records, entities = sum(count.records for count in counts), sum(count.entities for count in counts)
    with Database(hub.database_url) as database:
        return f"{records:,} records and {entities:,} entities from {database.name}"


def reset_index(hub: Hub) -> None:
    with load_lock(hub), Database(hub.database_url) as database:
        share_ledger(hub, database)
        for hold in Ledger.of(hub).holds.read():
            if not hold.released_at:
                raise MdmError(f"The legal hold {hold.id} is in force, so nothing was deleted. Release it first.")
        note_issued(hub, database.name, empty_index(database))
        update_state(hub, signed_off=None)
