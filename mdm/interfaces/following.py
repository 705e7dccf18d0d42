"""Keeps the stored links and the groups' lasting ids up with an open hub's history."""

import threading
import time
from contextlib import suppress

from mdm.model.errors import ConfigError
from mdm.services.relationships.following import follow_links
from mdm.services.relationships.relations import Relations
from mdm.stewardship.groupings.lasting import follow_grouping
from mdm.stewardship.search.searcher import Searcher

_REST = 4
"""After a round, it rests so many times as long, so that a busy index keeps most of the processor."""


class Followers:
    """Safe to share between threads, of which one works at a time."""

    def __init__(self, searcher: Searcher, relations: Relations) -> None:
        self._searcher, self._relations, self._config = searcher, relations, searcher.hub.config
        self._lock, self._rested_at = threading.Lock(), 0.0
        subscribers = self._config.subscribers.values()
        self._subscribed = {(self._config.type_sent_to(each), name) for each in subscribers for name in each.groupings}

    def catch_up(self, *, hurry: bool = False) -> None:
        """A grouping is followed once a subscriber lists it, or all of its ids or its events have been asked for."""
        if not hurry and (self._lock.locked() or time.monotonic() < self._rested_at):
            return
        with self._lock:
            started = time.monotonic()
            follow_links(self._searcher.database, self._relations)
            for entity_type in self._config.entity_types:
                for name in self._config.groupings_of(entity_type):
                    with suppress(ConfigError):  # It names a field that the index gets only with `mdm apply`.
                        start = (entity_type, name) in self._subscribed
                        follow_grouping(self._searcher, entity_type, name, start=start)
            self._rested_at = (now := time.monotonic()) + _REST * (now - started)

    def links_followed(self, most: int) -> bool:
        """For a page. False if more than `most` changes wait."""
        return follow_links(self._searcher.database, self._relations, most)
