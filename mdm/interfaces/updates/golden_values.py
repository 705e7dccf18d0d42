"""What a record's fields would hold if its system took the golden record."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from mdm.interfaces.updates.habits import Habit
from mdm.model.attributes import COMPOSITE_KINDS
from mdm.model.fields import FieldType
from mdm.services.live.rules import Rules
from mdm.survive.groups import FieldGroup
from mdm.survive.rules import plain
from mdm.survive.single import spelt

Values = Mapping[str, Any]
_LINE: tuple[FieldType, ...] = ("house_number", "street", "unit")
_TELLING_PARTS: dict[FieldType, list[FieldType]] = {"person_name": ["given_name", "family_name"], "address": ["street"]}
_PLACE: tuple[FieldType, ...] = ("city", "region", "postcode", "country")


class GoldenValues:
    """For one system's `fields`, and those of its child `lists`. `sample` has some of its records' values."""

    def __init__(
        self,
        rules: Rules,
        system: str,
        fields: Collection[str],
        lists: Mapping[str, Sequence[str]],
        sample: Sequence[Values],
    ) -> None:
        self._rules, self._system, self._fields, self._sample = rules, system, fields, sample
        self._types = {name: field.type for name, field in rules.model.spec.fields.items()}
        self._groups = [
            group
            for group in rules.model.groups
            if not (group.is_child or group.is_union or set(fields).isdisjoint(group.fields))
            if all(self._types[name] != "reference" for name in group.fields)
        ]
        children = rules.model.spec.children
        self._lists = [
            (group, lists[group.name])
            for group in rules.model.groups
            if group.is_child and group.name in lists and not children[group.name].former
            if all(field.type != "reference" for field in children[group.name].fields.values())
        ]
        self._habit = cache(self._learn)

    def changes(self, record_id: int, record: Values, golden: Values, origins: Values) -> dict[str, Any]:
        """Only for the values that differ. Another spelling of the same value is no change."""
        changes: dict[str, Any] = {}
        for group in self._groups:
            origin = origins.get(group.name)
            if origin and origin["records"] != [record_id]:
                present = spelt(group, {**record, "system": self._system}, self._rules.standardizer)
                old, new = (dict(self._arranged(group, values, present)) for values in (present, golden))
                differing = {name: text for name, text in new.items() if text and not _is_as(old.get(name), text)}
                spellings = {name: self._habit(name).spelling(text) for name, text in differing.items()}
                changes |= {} if self._is_respelling(group, record, spellings) else spellings
                # A flat's number must not stay on at a new street. Elsewhere, an empty golden value erases nothing.
                if any(self._types[name] in ("address", "street", "house_number") for name in differing):
                    changes |= {name: None for name, text in new.items() if not text and record.get(name)}
        changes |= {group.name: self._rows(group, fields, record, golden) for group, fields in self._lists}
        return {name: value for name, value in changes.items() if (value or None) != (record.get(name) or None)}

    def _is_respelling(self, group: FieldGroup, record: Values, new: Mapping[str, str]) -> bool:
        """Golden identifiers and business names are as some system typed them, which is no better a way."""
        if new and group.attribute and group.attribute.kind == "identifier":
            read, held = self._rules.standardizer.record, {**record, "system": self._system}
            return bool(old := read(held, group.attribute)) and old == read({**held, **new}, group.attribute)
        return all(
            self._types[name] == "business_name" and _bare(text) == _bare(record.get(name) or "")
            for name, text in new.items()
        )

    def _rows(self, group: FieldGroup, fields: Sequence[str], record: Values, golden: Values) -> list[Values]:
        """The record's rows of a child list, and then the golden ones that it lacks."""
        subtype = self._rules.model.spec.children[group.name].subtype

        def gist(row: Values) -> tuple[str, ...]:
            return plain(group, {name: row.get(name) for name in fields if name != subtype})

        rows, wanted = record.get(group.name) or [], {gist(row): row for row in golden.get(group.name) or ()}
        present = spelt(group, {**record, "system": self._system}, self._rules.standardizer).get(group.name) or []
        held = list(map(gist, present))
        # Where survivorship chooses one record's list, the others' rows give way to it.
        kept = [row for row, key in zip(rows, held, strict=True) if group.is_union or not wanted or key in wanted]
        return kept + [
            {name: text and self._habit(name, group.name).spelling(text) for name, text in row.items()}
            for key, row in wanted.items()
            if any(key) and key not in held
        ]

    def _arranged(self, group: FieldGroup, values: Values, present: Values) -> Iterator[tuple[str, str | None]]:
        """The values in the system's fields. A whole name or address takes the parts that it has no column for."""
        kept = {self._types[name]: name for name in group.fields if name in self._fields}
        spare = {self._types[name]: name for name in group.fields if name not in self._fields}

        def joined(kinds: Sequence[FieldType], mark: str = " ") -> str:
            return mark.join(filter(None, (values.get(spare[kind]) for kind in kinds if kind in spare)))

        for whole, parts in _TELLING_PARTS.items():
            # Another system's whole could not be split, and half a name or address is worse than the old one.
            is_split = any(values.get(kept.get(part, "")) for part in parts)
            if whole in spare and values.get(spare[whole]) and not is_split:
                return
        for name in (name for name in group.fields if name in self._fields):
            text, kind = values.get(name), self._types[name]
            if kind == "person_name":
                text = text or joined(COMPOSITE_KINDS["person_name"][1:])
            elif kind == "address":
                had = [part for part in _PLACE if part in spare and present.get(spare[part])]
                text = ", ".join(filter(None, (text or joined(_LINE), joined(had, ", "))))
            elif kind == "street" and "house_number" in spare and "address" not in kept:
                text = " ".join(filter(None, (joined(["house_number"]), text)))
            yield name, text or None

    def _learn(self, name: str, child: str | None = None) -> Habit:
        groups = self._rules.model.groups
        group = next(g for g in groups if (g.name == child if child else not g.is_child and name in g.fields))

        def respelt(text: str) -> str | None:
            record = {"system": self._system, **({child: [{name: text}]} if child else {name: text})}
            values = spelt(group, record, self._rules.standardizer)
            found: str | None = (values[child][0] if child else values).get(name)
            return found

        rows = (row for record in self._sample for row in ((record.get(child) or ()) if child else [record]))
        kind = self._rules.model.spec.all_fields[f"{child}.{name}" if child else name].type
        return Habit(kind, filter(None, (row.get(name) for row in rows)), respelt)


def _bare(text: str) -> str:
    return text.replace(".", "").replace(",", "")


def _is_as(text: str | None, golden: str) -> bool:
    """A golden value in capitals is no better than the same in mixed case."""
    return text is not None and golden in (text, text.upper())
