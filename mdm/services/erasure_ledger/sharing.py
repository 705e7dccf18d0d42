"""The ledger's copy in the database, through which all the hub folders that use that database know the same erasures.

Each folder keeps its files too, since they outlast a restore. Of two states of an entry, the later stands.
"""

from typing import Any

from mdm.services.erasure_ledger.ledger import Ledger, LedgerEntry, MarkingKey, Register
from mdm.services.erasure_ledger.marks import marking_key
from mdm.services.hub import Hub
from mdm.services.hub_key import digest
from mdm.store.counters import new_ledger_edition, read_counters
from mdm.store.database import Connection, Database
from mdm.store.erasures import ledger_entries
from mdm.store.rows import put_row, read_rows

ERASED_ELSEWHERE = "erased-elsewhere"
"""A file in `work/`: another folder has made an erasure, and this one's working files have not been cleared since."""


def pull_ledger(hub: Hub, connection: Connection) -> list[tuple[Register[Any], LedgerEntry]]:
    """Takes the database's news into the folder. Gives the entries that are news to the database."""
    ledger, unshared = Ledger.of(hub), list[tuple[Register[Any], LedgerEntry]]()
    rows = read_rows(connection, ledger_entries)
    for register in ledger.shared:
        shared = {row["entry_id"]: row for row in rows if row["register"] == register.path.stem}
        kept = {entry.id: entry for entry in register.read()}
        newer = [row for name, row in shared.items() if name not in kept or kept[name].changed_at < row["changed_at"]]
        if newer and register is ledger.erasures:
            (hub.work / ERASED_ELSEWHERE).touch()
        if newer:
            register.merge(register.parse(row["entry"]) for row in newer)
        unshared += [
            (register, entry)
            for name, entry in kept.items()
            if name not in shared or shared[name]["changed_at"] < entry.changed_at
        ]
    return unshared


def push_ledger(hub: Hub, connection: Connection) -> None:
    """Brings both up to date, in a writing transaction. It takes the writers' lock."""
    read_counters(connection, lock=True)
    _note_keys(hub)
    if unshared := pull_ledger(hub, connection):
        for register, entry in unshared:
            row = {"entry_id": entry.id, "register": register.path.stem, "changed_at": entry.changed_at}
            put_row(connection, ledger_entries, row | {"entry": entry.line()})
        new_ledger_edition(connection)


def share_ledger(hub: Hub, database: Database) -> None:
    """Brings both up to date, outside any transaction. It waits for writers only if the database lacks something."""
    with database.glancing() as connection:
        unshared = pull_ledger(hub, connection)
    if unshared:
        with database.writing() as connection:
            push_ledger(hub, connection)


def _note_keys(hub: Hub) -> None:
    ledger = Ledger.of(hub)
    types = {erasure.entity_type for erasure in ledger.erasures.read()}
    types |= {hold.entity_type for hold in ledger.holds.read()}
    keys = {marking_key(hub, entity_type): entity_type for entity_type in types}
    if new := keys.keys() - {known.key for known in ledger.keys.read()}:
        ledger.keys.merge(MarkingKey(id=digest(key), entity_type=keys[key], key=key) for key in new)
