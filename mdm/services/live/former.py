"""A record's former details: what updates replaced. They lie in a child list, so matching and search read them."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from mdm.model.attributes import Attribute, Origin
from mdm.model.former import MOST_FORMER
from mdm.services.live.rules import Rules

Row = dict[str, str | None]


def with_former(rules: Rules, before: Mapping[str, Any] | None, after: dict[str, Any]) -> dict[str, Any]:
    """`after`, with the former details of `before` and those that it replaces. None of them is a present one."""
    spec = rules.model.spec
    if not (child := spec.former):
        return after
    earlier = [*((before or {}).get(child) or ()), *(after.get(child) or ())]
    if not before and not earlier:
        return after | {child: []}
    system, rows = (before or {}).get("system"), list[Row]()
    for attribute in rules.matcher.attributes:
        if not (place := next((origin for origin in attribute.origins if origin.child == child), None)):
            continue
        present = _values(after, attribute, place)
        replaced = [row for row in _values(before or {}, attribute, place) if row not in present] if present else []
        kept = [row for each in earlier if any((row := {n: each.get(n) for n in place.fields.values()}).values())]
        if not (kept or replaced):
            continue
        alone = replace(attribute, origins=[place])

        def standard(row: Row, alone: Attribute = alone) -> list[Any]:
            return rules.standardizer.record({"system": system, child: [row]}, alone)

        seen = [value for row in present for value in standard(row)]
        if attribute.kind == "person_name":
            replaced = [row for row in replaced if any(_is_renamed(name, seen) for name in standard(row))]
        for row in (*kept, *replaced):
            if new := [value for value in standard(row) if value not in seen]:
                seen += new
                rows.append(dict.fromkeys(spec.children[child].fields) | row)
    rows.sort(key=lambda row: earlier.index(row) if row in earlier else len(earlier))
    return after | {child: rows[-MOST_FORMER:]}


def _values(record: Mapping[str, Any], attribute: Attribute, place: Origin) -> list[Row]:
    """A record's present values of an attribute, as rows of the former list."""

    def rows() -> Iterator[Row]:
        for origin in attribute.origins:
            if origin is not place:
                for row in record.get(origin.child) or () if origin.child else [record]:
                    yield {name: row.get(origin.fields.get(kind, "")) for kind, name in place.fields.items()}

    return [row for row in rows() if any(row.values())]


def _is_renamed(name: Mapping[str, Any], present: list[Any]) -> bool:
    """A change of the given name alone is mostly a correction, and the old one may be a twin's."""
    return bool(name.get("temporary")) or all(name.get("family") != other.get("family") for other in present)
