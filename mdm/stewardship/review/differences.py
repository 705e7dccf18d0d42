"""Records side by side, field by field. Two spellings of one value are no difference."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Any, Literal

from mdm.model.entity_type import EntityType
from mdm.standardize import Standardizer
from mdm.standardize.countries import country_named

Agreement = Literal["same", "partly", "different", "alone"]
Values = Mapping[str, Any]
_LONGEST_MARKED = 300
# Without the rest of their name or address, these have no standard form.
_DEPENDENT = (
    "title", "middle_name", "generation", "address_2", "house_number", "unit", "region", "country",
    "latitude", "longitude",
)  # fmt: skip


@dataclass
class ShownValue:
    text: str
    key: str | None
    """Equal for values that mean the same. None for a placeholder such as N/A, which is not compared."""
    system: str | None
    differs: bool = False
    pieces: list[tuple[str, bool]] = field(default_factory=list)
    """The text in parts, each with whether to mark it."""


@dataclass
class ComparedField:
    name: str
    cells: list[list[ShownValue]]
    agreement: Agreement


class Differ:
    """`shown` hides what the viewer may not see. Values are compared before that, but marked after it."""

    def __init__(self, spec: EntityType, standardizer: Standardizer, shown: Callable[[Values], Values]) -> None:
        self._spec, self._standardizer, self._shown = spec, standardizer, shown
        self._attributes = {
            (origin.child, name): attribute
            for attribute in spec.attributes
            for origin in attribute.origins
            for name in origin.fields.values()
        }
        self._parts = {
            name: list(origin.fields.values())
            for attribute in spec.attributes
            for origin in attribute.origins
            if not origin.child
            for name in origin.fields.values()
        }
        self._keys: dict[tuple[str | None, str, str, str | None], str | None] = {}

    def rows(
        self, columns: Sequence[Sequence[tuple[str | None, Values]]], against_first: bool = False
    ) -> list[ComparedField]:
        """Each column is some records, as a system and values, and gets their distinct values. A value differs if
        another column that has values lacks it or, with `against_first`, if the first one does."""
        records = [[(system, values, self._shown(values)) for system, values in column] for column in columns]
        rows = []
        for name in [*self._spec.fields, *self._spec.children]:
            # A golden value is read as its record's system wrote it, since 04/07 is not one date everywhere.
            systems = {
                t: shown for column in columns for shown, raw in column if shown for t in texts_of(raw.get(name))
            }
            cells = [self._cell(name, column, systems) for column in records]
            if any(cells):
                real = [[value for value in cell if value.key is not None] for cell in cells]
                for number, cell in enumerate(real):
                    others = real[: min(number, 1)] if against_first else real[:number] + real[number + 1 :]
                    _mark(cell, [other for other in others if other])
                rows.append(ComparedField(name, cells, _agreement([cell for cell in real if cell])))
        return rows

    def against_golden(
        self, golden: Values, records: Sequence[tuple[str, Values]], spelt: Callable[[Values], Values]
    ) -> list[ComparedField]:
        """A column for the golden record, and one for each record. What would be spelt as the golden value is does not
        differ from it: a whole address, say, whose street and city are the golden ones."""
        rows = self.rows([[(None, golden)], *([record] for record in records)], against_first=True)
        for number, (system, values) in enumerate(records, 1):
            written = spelt({**values, "system": system})
            for row in rows:
                parts = [name for name in self._parts.get(row.name, ()) if written.get(name) != values.get(name)]
                agrees = all(self._agree(name, written.get(name), golden.get(name)) for name in parts)
                # Each system has its own id for one target. The entity's links say where records disagree.
                is_reference = row.name in self._spec.fields and self._spec.fields[row.name].type == "reference"
                if is_reference or (row.name in parts and agrees):
                    for value in row.cells[number]:
                        value.differs, value.pieces = False, [(value.text, False)]
        return rows

    def _agree(self, name: str, one: Any, other: Any) -> bool:
        ours, theirs = ({self._key(name, text, None) for text in texts_of(value)} for value in (one, other))
        return not theirs or ours <= theirs

    def _cell(
        self, name: str, records: Sequence[tuple[str | None, Values, Values]], systems: Mapping[str, str]
    ) -> list[ShownValue]:
        values: dict[str | None, ShownValue] = {}
        for system, raw, shown in records:
            held, visible = _items(raw.get(name)), texts_of(shown.get(name))
            for (item, text), seen in zip(
                held, visible if len(visible) == len(held) else visible[:1] * len(held), strict=False
            ):
                key_of = self._row_key if isinstance(item, Mapping) else self._key
                key = key_of(name, item, system or systems.get(text))
                values.setdefault(key, ShownValue(seen, key, system, pieces=[(seen, False)]))
        return list(values.values())

    def _row_key(self, child: str, row: Values, system: str | None) -> str | None:
        keys = {name: self._key(name, row[name], system, child) for name in sorted(row) if row[name]}
        return "\n".join(f"{name} {key}" for name, key in keys.items() if key is not None) or None

    def _key(self, name: str, text: str, system: str | None, child: str | None = None) -> str | None:
        if (asked := (child, name, text, system)) not in self._keys:
            attribute = self._attributes.get((child, name))
            record = {"system": system or ""} | ({child: [{name: text}]} if child else {name: text})
            found = self._standardizer.record(record, attribute) if attribute else []
            parts = [str(part) for label, part in found[0].items() if part and label != "subtype"] if found else []
            declared = (self._spec.children[child] if child else self._spec).fields.get(name)
            field_type = declared and declared.type
            is_placeholder = attribute and not found and field_type not in _DEPENDENT
            key = "|".join(parts) or (field_type == "country" and country_named(text)) or text
            self._keys[asked] = None if is_placeholder else " ".join(key.casefold().split())
        return self._keys[asked]


def texts_of(value: Any) -> list[str]:
    return [text for _, text in _items(value)]


def _items(value: Any) -> list[tuple[Any, str]]:
    """A field's value, the several that a union keeps, or a child list's rows, each with its text."""
    items = value if isinstance(value, list) else [value]
    texts = (", ".join(filter(None, item.values())) if isinstance(item, Mapping) else item for item in items)
    return [(item, text) for item, text in zip(items, texts, strict=True) if text]


def _agreement(cells: Sequence[list[ShownValue]]) -> Agreement:
    if len(cells) < 2:
        return "alone"
    keys = [{value.key for value in cell} for cell in cells]
    return "same" if all(key == keys[0] for key in keys) else "partly" if set.intersection(*keys) else "different"


def _mark(cell: list[ShownValue], others: list[list[ShownValue]]) -> None:
    for value in cell:
        lacking = [other for other in others if all(cell.key != value.key for cell in other)]
        if lacking:
            value.differs, value.pieces = True, _pieces(value.text, lacking[0][0].text)


def _pieces(text: str, other: str) -> list[tuple[str, bool]]:
    """Marks the letters that differ where the two are much alike, and otherwise the whole."""
    a, b = text.lower(), other.lower()
    if a == b or len(a) != len(text) or max(len(a), len(b)) > _LONGEST_MARKED:
        return [(text, True)]
    matcher = SequenceMatcher(None, a, b, autojunk=False)
    pieces = [(text[start:end], tag != "equal") for tag, start, end, _, _ in matcher.get_opcodes() if end > start]
    # Where the other has more, such as a unit, a marked full stop or no mark at all would hide the difference.
    tells = any(marked and any(map(str.isalnum, piece)) for piece, marked in pieces)
    # Two phones of one area share digits by chance.
    is_scattered = sum(marked for _, marked in pieces) > max(2, len(text) // 10)
    return pieces if tells and not is_scattered and matcher.ratio() >= 0.7 else [(text, True)]
