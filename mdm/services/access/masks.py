"""Hiding the fields that a caller may not see, wherever their values turn up."""

import re
from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import is_dataclass, replace
from functools import cache
from typing import Any, Literal, Self, TypeVar, cast

from pydantic import BaseModel

from mdm.model.access import ALL_FIELDS, Grant, Permission
from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.services.live.commands import is_typed

MASK = "••••••"
"""The same for every value, so that not even a length shows."""

View = TypeVar("View")

_VALUES = ("values", "golden")
_EUIDS = frozenset(("euid", "euid_a", "euid_b", "other_euid", "from_euid", "to_euid", "parent_euid"))
_BOOKKEEPING = ("local_id", "updated_at")
_NUMERIC = ("phone", "identifier", "postcode", "number", "date", "birth_date", "coordinates", "latitude", "longitude")
_LONG_NUMBER = re.compile(r"\d(?:[\W_]{0,3}\d){8,}")


def sensitive_fields(spec: EntityType) -> frozenset[str]:
    return frozenset(spec.with_former([name for name, field in spec.all_fields.items() if field.masked]))


def hidden_fields(config: HubConfig, entity_type: str, grants: Iterable[Grant]) -> frozenset[str]:
    """Those that none of the roles may see. A role that reads no records has no say."""
    spec = config.entity_types[entity_type]
    hidden, sensitive = frozenset(spec.all_fields), sensitive_fields(spec)
    for grant in grants:
        if Permission.READ in grant.permissions:
            sees, hides = ({n.removeprefix(f"{entity_type}:") for n in names} for names in (grant.sees, grant.hides))
            hidden &= (
                set() if ALL_FIELDS in sees else spec.with_former(sensitive - spec.with_former(sees))
            ) | spec.with_former(hides)
    return hidden


class Mask:
    """For one answer. It notes the sensitive values that it lets through, and the entities that it passes."""

    def __init__(
        self, config: HubConfig, entity_type: str, hidden: frozenset[str], sees_all: bool, reads_notes: bool = False
    ) -> None:
        self._sees_all, self._reads_notes = sees_all, reads_notes
        self._config, self._entity_type, self.hidden = config, entity_type, hidden
        spec = config.entity_types[entity_type]
        self._fields, self._sensitive = spec.all_fields, sensitive_fields(spec)
        self.revealed: set[str] = set()
        self.euids: set[str] = set()
        self._exposed: set[str] = set()
        """The entities of a `view` whose sensitive values it let through."""
        self._unclaimed = 0
        """The values let through that no entity has been found for."""

    def unused(self) -> Self:
        """The same mask for another answer. Making one afresh would take a tenth of a match's time."""
        mask = copy(self)
        mask.revealed, mask.euids, mask._exposed, mask._unclaimed = set(), set(), set(), 0
        return mask

    def hides(self, field: str) -> bool:
        # Values stored under a name that has left mdm.yaml may have been sensitive.
        return field in self.hidden or (field not in self._fields and not self._sees_all)

    def value(self, field: str, value: Any) -> Any:
        if value is None or value == "":
            return value
        if self.hides(field):
            return [MASK for _ in value] if isinstance(value, list) else MASK
        if field in self._sensitive or field not in self._fields:
            self._reveal([field])
        return value

    def values(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """A record's or a golden record's fields and child lists."""
        return {
            name: [{part: self.value(f"{name}.{part}", value) for part, value in row.items()} for row in value]
            if isinstance(value, list) and all(isinstance(row, Mapping) for row in value)
            else self.value(name, value)
            for name, value in values.items()
        }

    def row(self, origin: str, row: Mapping[str, Any]) -> dict[str, Any]:
        """A row in a source's or system's layout. A column that feeds no field is hidden, as it may be anything."""
        feeds = self._feeds(origin, row)
        return {column: self._cell(feeds[column], value) for column, value in row.items()}

    def text(self, text: str) -> str:
        """A note. It may quote any field in any spelling, so a caller from whom a field is hidden gets none of it."""
        if text and not self._reads_notes:
            return MASK
        if self._sensitive and not self.hidden and self._without_numbers(text) != text:
            self._reveal(["notes"])
        return self.numbers(text)

    def reason(self, change: Any) -> str:
        """That of a transaction. The hub's own words are no secret."""
        reason: str = change.reason or ""
        return self.text(reason) if is_typed(change.kind, change.actor) else reason

    def numbers(self, text: str) -> str:
        """The text, less any number long enough to identify someone. An EUID stays."""
        return self._without_numbers(text) if self.hidden else text

    def restore(self, posted: Mapping[str, Any], stored: Mapping[str, Any]) -> dict[str, Any]:
        """Puts the stored values back wherever a form returned the mask."""
        return {name: _restored(value, stored.get(name)) for name, value in posted.items()}

    def view(self, view: View) -> View:
        """Any nest of models, dataclasses and collections, with all `values` and `golden` masked. It is not changed."""
        return cast(View, self._shown(view))

    def _shown(self, view: Any) -> Any:
        if (nest := _nest(view.__class__)) is None:
            return view
        if nest == "mapping":
            return self._members(view)
        if nest == "sequence":
            items = map(self._shown, view)
            return view._make(items) if hasattr(view, "_make") else type(view)(items)
        members = dict(iter(view)) if nest == "model" else {n: getattr(view, n) for n in view.__dataclass_fields__}
        masked = {name: value for name, value in self._members(members).items() if value is not members[name]}
        if not masked:
            return view
        return view.model_copy(update=masked) if nest == "model" else replace(view, **masked)

    def _members(self, members: Mapping[Any, Any]) -> dict[Any, Any]:
        shown: dict[Any, Any] = {}
        unclaimed = self._unclaimed
        for name, value in members.items():
            if isinstance(value, str):
                shown[name] = self.text(value) if _is_free_text(name, members) else value
                if name in _EUIDS:
                    self.euids.add(value)
            elif name in _VALUES and isinstance(value, Mapping):
                raw = members.get("layout") == "source"
                shown[name] = self.row(members.get("source") or members["system"], value) if raw else self.values(value)
            else:
                shown[name] = self._shown(value)
        if self._unclaimed > unclaimed and (euid := members.get("euid")):
            self._exposed.add(euid)
            self._unclaimed = unclaimed
        return shown

    def exposed_among(self, euids: Iterable[str]) -> set[str]:
        """A value that is in no entity's part of the answer, such as a note, may be about any of them."""
        return set(euids) if self._unclaimed else self._exposed.intersection(euids)

    def _reveal(self, fields: Collection[str]) -> None:
        self.revealed.update(fields)
        self._unclaimed += len(fields)

    def _without_numbers(self, text: str) -> str:
        # EUIDs are set aside first, or a list of them would pass for one long number.
        parts = re.split(rf"(?<![\d-])(00\d{{{max(self._config.euid.length - 2, 0)}}})(?![\d-])", text)
        return "".join(part if place % 2 else _LONG_NUMBER.sub(MASK, part) for place, part in enumerate(parts))

    def _feeds(self, origin: str, columns: Collection[str]) -> dict[str, set[str]]:
        from mdm.quality.mapping import SourceMapping  # It brings Polars, which accounts and tokens do without.

        sources = self._config.sources_of(self._entity_type)
        names = [origin] if origin in sources else [name for name, source in sources.items() if source.system == origin]
        found = [SourceMapping(self._config, name).feeds(columns) for name in names]
        found = found or [{column: [column] for column in columns}]
        known = {*self._fields, *_BOOKKEEPING}
        return {column: {field for feeds in found for field in feeds[column]} & known for column in columns}

    def _cell(self, fields: set[str], value: Any) -> Any:
        if value is None or value == "":
            return value
        opaque = not fields or isinstance(value, dict | list) or str(value).startswith("[{")
        if fields & self.hidden or (opaque and self.hidden):
            return MASK
        self._reveal({"unmapped columns"} if opaque else fields & self._sensitive)
        # A bad row is often one whose values have slipped into the wrong columns.
        numeric = any(field in _BOOKKEEPING or self._fields[field].type in _NUMERIC for field in fields)
        return self.numbers(value) if isinstance(value, str) and not numeric else value


@cache
def _nest(kind: type) -> Literal["model", "mapping", "sequence", "dataclass"] | None:
    """How a value of this type holds others. Asking each value would be half of a large answer's time."""
    if issubclass(kind, BaseModel):
        return "model"
    if issubclass(kind, Mapping):
        return "mapping"
    if issubclass(kind, list | tuple):
        return "sequence"
    return "dataclass" if is_dataclass(kind) else None


def _is_free_text(name: str, members: Mapping[Any, Any]) -> bool:
    """A reason with no actor is the matcher's, and names no value."""
    if name == "reason" and "actor" in members:
        return is_typed(members.get("kind"), members["actor"])
    return name == "note"


def _restored(posted: Any, stored: Any) -> Any:
    if posted == MASK:
        return stored
    if isinstance(posted, Mapping):
        return {name: _restored(value, (stored or {}).get(name)) for name, value in posted.items()}
    if isinstance(posted, list):
        before = stored or []
        return [_restored(item, before[place] if place < len(before) else None) for place, item in enumerate(posted)]
    return posted
