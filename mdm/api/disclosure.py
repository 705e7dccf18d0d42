"""Every answer about an entity type is masked for its caller and audited here, so that no route can forget to."""

from collections.abc import Callable
from functools import wraps
from inspect import signature
from typing import Any

from fastapi import Response

from mdm.model.access import ForbiddenError
from mdm.services.entity_index import EntityIndex

_ACTIONS = {
    "match": "match", "search": "search", "search_text": "search", "look_up": "search",
    "list_history": "history", "get_transaction": "history", "compare_entities": "compare", "preview_merge": "compare",
    "list_potential_duplicates": "review", "list_held_updates": "review", "list_dead_letters": "review",
    "list_sent_messages": "history",
}  # fmt: skip
_OF_WHAT_WAS_SENT = ("get_keys", "standardize_record", "score_records")
"""Their answers hold nothing of any entity."""


def disclosing(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    name, parameters = endpoint.__name__, signature(endpoint).parameters
    if "index" not in parameters or name in _OF_WHAT_WAS_SENT:
        return endpoint

    @wraps(endpoint)
    def disclosed(**arguments: Any) -> Any:
        index = arguments["index"]
        if not isinstance(index, EntityIndex):
            return endpoint(**arguments)
        access, caller = index.access, index.caller
        try:
            answer = endpoint(**arguments)
        except ForbiddenError:
            access.audit(caller, "denied", index.entity_type, what=name)
            raise
        if answer is None or isinstance(answer, Response):
            return answer  # A write's outcome holds no values, and the log copies the write from the history.
        if name == "list_events":
            if answer.events:  # They hold no values either, and a follower asks all day long.
                access.audit(
                    caller, "events", index.entity_type, what=f"events {arguments['after'] + 1} to {answer.next}"
                )
            return answer
        named = [arguments[own] for own in ("euid", "other") if own in arguments]
        return access.show(caller, _ACTIONS.get(name, "view"), index.entity_type, answer, named)

    return disclosed
