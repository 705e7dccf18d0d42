"""Looking up erasures and legal holds, which takes neither the database nor the matcher."""

from mdm.services.erasure_ledger.ledger import Erasure, Ledger, LegalHold, Receipt
from mdm.services.hub import Hub
from mdm.services.live.errors import NotFoundError


def list_receipts(hub: Hub, entity_type: str | None = None) -> list[Receipt]:
    return [erasure.receipt for erasure in Ledger.of(hub).erasures.read() if entity_type in (None, erasure.entity_type)]


def find_erasure(hub: Hub, name: str, entity_type: str | None) -> Erasure:
    for erasure in Ledger.of(hub).erasures.read():
        if name.strip() in (erasure.id, *erasure.euids) and entity_type in (None, erasure.entity_type):
            return erasure
    raise NotFoundError("No erasure has that id or EUID.")


def find_receipt(hub: Hub, name: str, entity_type: str | None = None) -> Receipt:
    return find_erasure(hub, name, entity_type).receipt


def list_holds(hub: Hub, entity_type: str | None = None) -> list[LegalHold]:
    return [entry.hold for entry in Ledger.of(hub).holds.read() if entity_type in (None, entry.entity_type)]
