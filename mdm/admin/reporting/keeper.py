"""A server's background work: the audit log, tallies, census, suspects, links and alerts, and ending a left hold."""

import logging
import threading
import time
from datetime import UTC, datetime

from mdm.admin.reporting.alerts import announce_alerts
from mdm.admin.reporting.census import Census, read_censuses, take_census
from mdm.admin.reporting.settings_notice import announce_refusal
from mdm.admin.reporting.tallying import tally_history
from mdm.interfaces.master_index import MasterIndex
from mdm.interfaces.queries.cache_files import sweep_cache
from mdm.services.access.audit_writes import copy_writes
from mdm.services.live.suspects import update_suspects
from mdm.services.live.turn import catch_going_back
from mdm.services.queue.holding import is_abandoned
from mdm.store.counters import read_counters
from mdm.store.models import is_empty
from mdm.store.tallies import today

SMALL = 20_000
"""The records that a page can count while its user waits."""
FEW_EVENTS = 1000
_TICK, _ROUND, _LONGEST_REST = 2, 30, 900
# A census takes at most these parts of the time, while someone is looking at it and otherwise.
_WATCHED, _UNWATCHED = 1 / 20, 1 / 200

_log = logging.getLogger(__name__)


class Keeper:
    """A server runs one in each process. They do no work twice, and if none runs the next catches up."""

    def __init__(self, master: MasterIndex) -> None:
        self._master = master
        self._asked, self._stopping = threading.Event(), threading.Event()
        self._examining: set[str] = set()
        """The entity types whose suspects are behind, and wanted."""
        self._thread = threading.Thread(target=self._run, name="keeper", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._asked.set()
        self._thread.join(10)

    def tallied(self, *, patient: bool = False) -> bool:
        """For a page. False if the newest changes are too many to count now."""
        master, most = self._master, None if patient or self._is_small() else FEW_EVENTS
        if not (done := tally_history(master.hub.config, master.live.database, master.access.database, most)):
            self._asked.set()
        return done

    def censuses(self, days: int = 1) -> list[Census]:
        """For a page. A small index is counted afresh; a large one as it was lately, or not yet."""
        master, small = self._master, self._is_small()
        if small:
            self.conflicts_listed()
            take_census(master.hub.config, master.live.database, master.access.database)
        else:
            self._asked.set()
        return [census for census in read_censuses(master.access.database, days) if small or census.last_transaction]

    def suspects_listed(self, entity_type: str) -> bool:
        """For a page. False if the newest changes are too many to examine now."""
        master = self._master
        if master.queue_state().held:  # Whoever holds it may keep the database to themselves for long.
            return True
        if not (done := update_suspects(master.live, entity_type, FEW_EVENTS)):
            self._examining.add(entity_type)
            self._asked.set()
        return done

    def conflicts_listed(self) -> bool:
        """For a page. False if the newest changes to links are too many to follow now."""
        if self._master.queue_state().held:
            return False
        if not (done := self._master.opened.followers.links_followed(SMALL)):
            self._asked.set()
        return done

    def catch_up(self, share: float = 1) -> None:
        master = self._master
        announce_refusal(master.hub)
        config, index, store = master.hub.config, master.live.database, master.access.database
        census = next(iter(read_censuses(store, 1)), None)
        if census is None or self._is_due(census, share):
            census = take_census(config, index, store)
        tally_history(config, index, store)
        announce_alerts(master, census)

    def _is_small(self) -> bool:
        with self._master.live.database.glancing() as connection:
            return is_empty(connection) or read_counters(connection).last_record <= SMALL

    def _is_due(self, census: Census, share: float) -> bool:
        with self._master.live.database.glancing() as connection:
            last = 0 if is_empty(connection) else read_counters(connection).last_transaction
        age = (datetime.now(UTC) - census.taken_at).total_seconds()
        # Rejects and dead letters can go with no transaction, so even an unchanged index is counted again.
        rest = census.seconds / share * (1 if last != census.last_transaction else 5)
        return share == 1 or census.day != today() or age > min(rest, _LONGEST_REST)

    def _watch(self) -> None:
        """Notices what the next write would, so that readers need not wait for one."""
        opened = self._master.opened
        catch_going_back(opened.hub, opened.live.database)
        opened.live.follow_ledger()
        if is_abandoned(opened.hub, opened.queue, self._master.queue_state()):
            _log.warning("A sync or a rule change died while it held the queue: %s.", self._master.replay())

    def _run(self) -> None:
        next_round, failing, mistake = 0.0, False, None
        while not self._stopping.is_set():
            asked = self._asked.is_set()
            self._asked.clear()
            behind = False
            try:
                self._watch()
                behind = not copy_writes(self._master.live.database, self._master.access.log, steps=5)
                self._master.views.keep_published()
                if not self._master.queue_state().held:
                    self._master.opened.followers.catch_up()
                self._examining -= {name for name in list(self._examining) if update_suspects(self._master.live, name)}
                behind |= bool(self._examining)
                if asked or time.monotonic() > next_round or mistake != self._master.settings_mistake:
                    mistake = self._master.settings_mistake
                    sweep_cache(self._master.hub)
                    next_round = time.monotonic() + _ROUND
                    self.catch_up(_WATCHED if asked else _UNWATCHED)
                failing = False
            except Exception:
                if not failing:
                    _log.exception("The audit log and the reports cannot follow the index for now.")
                failing = True
            self._asked.wait(0 if behind else _TICK)
