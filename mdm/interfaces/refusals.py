"""Counting refused writes for the reports, since they leave no history to count later."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress

from mdm.services.live.outcomes import Outcome
from mdm.store.database import Database, DatabaseError
from mdm.store.tallies import add_tallies, today


def tally_refusals(store: Database, writes: Iterable[tuple[str, str, object]]) -> None:
    """Each write is an entity type, a system and the answer."""
    counts = Counter(
        (entity_type, "refused", system)
        for entity_type, system, answer in writes
        if isinstance(answer, Outcome) and answer.refusal in ("rejected", "vetoed")
    )
    if counts:
        with suppress(DatabaseError), store.writing() as connection:  # The other writes of the batch have committed.
            add_tallies(connection, today(), counts)
