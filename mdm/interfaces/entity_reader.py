"""All that can be read about one entity type."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial, wraps
from inspect import signature
from typing import Any, TypeVar, cast

from mdm.interfaces.opened_hub import OpenedHub
from mdm.match.explanation import Explanation
from mdm.model.access import Caller
from mdm.services.access.guard import Access
from mdm.services.live.errors import NotFoundError
from mdm.services.live.index import LiveIndex
from mdm.services.live.trying import Standardized, score_records, standardize_record
from mdm.services.live.views import (
    AssumedMatch,
    Candidate,
    EntityView,
    Event,
    HeldUpdate,
    Judgement,
    PotentialDuplicate,
    RecordView,
    Transaction,
    TransactionDetail,
)
from mdm.services.queue.dead_letters import DeadLetter, list_letters
from mdm.stewardship.groupings.finding import EntityGroup, groups_of
from mdm.stewardship.groupings.lasting import GroupEvent, group_events, with_lasting_ids
from mdm.stewardship.relationships.disclosure import Disclosure
from mdm.stewardship.relationships.reading import EntityLinks, entity_links
from mdm.stewardship.relationships.views import Hierarchy, Relationships
from mdm.stewardship.search.ranking import Mode
from mdm.stewardship.search.searcher import Hits

Method = TypeVar("Method", bound=Callable[..., Any])


def _audited(action: str) -> Callable[[Method], Method]:
    """For the Python API. The HTTP API and the pages audit what they show, once they have masked it."""

    def decorate(method: Method) -> Method:
        bind = signature(method).bind

        @wraps(method)
        def audited(self: "EntityReader", *arguments: Any, **named: Any) -> Any:
            answer = method(self, *arguments, **named)
            if self.caller.via != "python":
                return answer
            if action != "events":
                given = bind(self, *arguments, **named).arguments
                euids = [given[name] for name in ("euid", "other") if name in given]
                self.access.show(self.caller, action, self.entity_type, answer, euids)
            elif events := answer[0]:
                what = f"events {events[0].event_id} to {answer[1]}"
                self.access.audit(self.caller, action, self.entity_type, what=what)
            return answer

        return cast(Method, audited)

    return decorate


class EntityReader:
    def __init__(self, opened: Callable[[], OpenedHub], entity_type: str, caller: Caller) -> None:
        self._opened, self.entity_type, self.caller = opened, entity_type, caller

    @property
    def access(self) -> Access:
        """Nothing here masks. The HTTP API and the pages do, with this."""
        return self._opened().access

    @_audited("view")
    def record(self, system: str, local_id: str) -> RecordView:
        """The record with its EUID. A deleted one is not found."""
        return self._filled().record(self.entity_type, system, local_id)

    @_audited("view")
    def entity(self, euid: str, as_of: datetime | None = None) -> EntityView:
        """A retired EUID leads to its survivor. A time with no zone is in UTC."""
        return self._filled().entity(self.entity_type, euid, as_of)

    @_audited("view")
    def groups(self, euid: str) -> list[EntityGroup]:
        """Its household and other groups, except those that rest on a field that the caller may not see."""
        searcher, hidden = self._opened().searcher, self.access.mask(self.caller, self.entity_type).hidden
        found = groups_of(searcher, self.entity_type, self._filled().entity(self.entity_type, euid, None).euid, hidden)
        return [with_lasting_ids(searcher, self.entity_type, group) for group in found]

    @_audited("history")
    def group_events(self, after: int = 0, limit: int = 1000, lasting_id: str | None = None) -> list[GroupEvent]:
        """Who joined and left which group, oldest first. With a lasting id, that group's history."""
        opened, hidden = self._opened(), self.access.mask(self.caller, self.entity_type).hidden
        if not self._live():
            return []
        return group_events(opened.searcher, self.entity_type, hidden, after, limit, lasting_id)

    @_audited("view")
    def relationships(
        self,
        euid: str,
        relation: str | None = None,
        *,
        as_of: datetime | None = None,
        on: date | None = None,
        after: int = 0,
        limit: int = 100,
    ) -> Relationships:
        """Its links in both directions, as the index had them at `as_of`, whose dates cover the day `on`."""
        with self._links(euid, as_of, on) as links:
            return links.relationships(relation, after, limit)

    @_audited("view")
    def hierarchy(
        self,
        euid: str,
        relation: str | None = None,
        *,
        as_of: datetime | None = None,
        on: date | None = None,
        after: str | None = None,
        limit: int = 100,
    ) -> Hierarchy:
        """Its ancestors, its ultimate parent, and a page of its descendants."""
        with self._links(euid, as_of, on) as links:
            return links.hierarchy(relation, after, limit)

    @contextmanager
    def _links(self, euid: str, as_of: datetime | None, on: date | None) -> Iterator[EntityLinks]:
        opened, live = self._opened(), self._filled()
        disclosure = Disclosure(partial(self.access.mask, self.caller), opened.hub.config.entity_types)
        with entity_links(live, opened.relations, disclosure, self.entity_type, euid, as_of, on) as links:
            yield links
        if disclosure.revealed:
            what = f"relationships: {', '.join(sorted(disclosure.revealed))}"
            self.access.audit(self.caller, "reveal", self.entity_type, [links.euid], what)

    @_audited("search")
    def lookup(self, value: str, identifier: str | None = None, *, offset: int = 0, limit: int = 20) -> Hits:
        """The entities that hold an identifier, however it is spelt."""
        return self._opened().searcher.holders(self.entity_type, identifier, value, offset, limit)

    @_audited("search")
    def search(
        self,
        text: str = "",
        fields: Mapping[str, str] | None = None,
        *,
        mode: Mode | str = Mode.WEIGHTED,
        system: str | None = None,
        offset: int = 0,
        limit: int = 20,
    ) -> Hits:
        """`text` is whatever was typed into one box: details in any order, an EUID or a local id."""
        hidden = self.access.mask(self.caller, self.entity_type).hidden
        return self._opened().searcher.search(
            self.entity_type, text, fields, mode=Mode(mode), system=system, offset=offset, limit=limit, hidden=hidden
        )

    def prepare_search(self) -> None:
        """Does the work that the first search after a load would otherwise wait for."""
        self._opened().searcher.warm(self.entity_type)

    @_audited("match")
    def match(self, values: Mapping[str, Any], system: str | None = None, limit: int = 10) -> list[Candidate]:
        """Best first. `values` are in the system's layout or, with no system, are the entity type's fields."""
        return live.match(self.entity_type, values, system, limit) if (live := self._live()) else []

    def keys(self, values: Mapping[str, Any], system: str | None = None) -> list[int]:
        return self._opened().live.keys(self.entity_type, values, system)

    def standardize(self, values: Mapping[str, Any], system: str | None = None) -> Standardized:
        """The record as a write would map, cleanse and standardize it."""
        return standardize_record(self._opened().live.rules(self.entity_type), values, system)

    def score(
        self,
        values: Mapping[str, Any],
        other: Mapping[str, Any],
        system: str | None = None,
        other_system: str | None = None,
    ) -> Explanation:
        """The score of two records, neither of which need be in the index."""
        return score_records(self._opened().live.rules(self.entity_type), values, other, system, other_system)

    @_audited("events")
    def events(self, after: int = 0, limit: int = 1000) -> tuple[list[Event], int]:
        """In commit order, with the cursor for the next call."""
        return live.events(self.entity_type, after, limit) if (live := self._live()) else ([], after)

    @_audited("history")
    def history(self, euid: str, before: int | None = None, limit: int = 100) -> list[Transaction]:
        """Newest first. Pass the last one's id as `before` for more."""
        return self._filled().history(self.entity_type, euid, before, limit)

    @_audited("history")
    def transaction(self, transaction_id: int) -> TransactionDetail:
        return self._filled().transaction(self.entity_type, transaction_id)

    @_audited("view")
    def assumed_matches(self, euid: str) -> list[AssumedMatch]:
        return self._filled().assumed_matches(self.entity_type, euid)

    @_audited("view")
    def judgements(self, euid: str) -> list[Judgement]:
        return self._filled().judgements(self.entity_type, euid)

    @_audited("compare")
    def compare(self, euid: str, other: str) -> Explanation:
        return self._filled().compare(self.entity_type, euid, other)

    @_audited("compare")
    def preview_merge(self, euid: str, other: str) -> EntityView:
        return self._filled().preview_merge(self.entity_type, euid, other)

    @_audited("review")
    def potential_duplicates(self, after: int = 0, limit: int = 100) -> list[PotentialDuplicate]:
        return live.potential_duplicates(self.entity_type, after, limit) if (live := self._live()) else []

    @_audited("review")
    def held_updates(self, after: int = 0, limit: int = 100) -> list[HeldUpdate]:
        return live.held_updates(self.entity_type, after, limit) if (live := self._live()) else []

    @_audited("review")
    def dead_letters(self, after: int = 0, limit: int = 100) -> list[DeadLetter]:
        return list_letters(self._opened().queue, self.entity_type, after, limit)

    def _live(self) -> LiveIndex | None:
        opened = self._opened()
        return None if opened.is_empty() else opened.live

    def _filled(self) -> LiveIndex:
        if live := self._live():
            return live
        raise NotFoundError("The index is empty.")
