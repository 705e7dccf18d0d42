"""An edit of a Patient, as a change to a record's values."""

from collections.abc import Collection, Mapping
from typing import Any

from mdm.connectors.patients.slots import ElementSlot
from mdm.interfaces.fhir.layout import PatientLayout


def edited(
    layout: PatientLayout,
    stored: Mapping[str, Any],
    shown: Mapping[str, Any],
    sent: Mapping[str, Any],
    hidden: Collection[str],
) -> dict[str, Any]:
    """The stored values, with those changes that lead from `shown` to `sent`. What the caller could not see stays."""
    values = dict(stored)
    for slot in layout.slots:
        if slot.is_former:
            continue
        if child := slot.origin.child:
            before, after, rows = (version.get(child) or [] for version in (shown, sent, stored))
            if before != after:
                unseen = any(name.startswith(f"{child}.") for name in hidden)
                # A stored row may have fields that a Patient lacks.
                kept = [row for row in rows if unseen or any(_says(layout, slot, row, value) for value in after)]
                new = [value for value in after if not any(_says(layout, slot, row, value) for row in kept)]
                values[child] = kept + [value for value in new if not (unseen and value in before)]
        elif any(shown.get(name) != sent.get(name) for name in slot.origin.fields.values()):
            values |= {
                name: sent.get(name) for name in slot.origin.fields.values() if sent.get(name) or name not in hidden
            }
    return values


def _says(layout: PatientLayout, slot: ElementSlot, row: Mapping[str, Any], sent: Mapping[str, Any]) -> bool:
    """Whether a stored row has what was sent, in any spelling. Its word for the use may be another, such as `cell`."""
    if slot.origin.subtype and sent.get(slot.origin.subtype) != slot.use(row):
        return False
    texts = [{name: version.get(name) for name in slot.origin.fields.values()} for version in (row, sent)]
    stored, new = (layout.standardizer.record({slot.origin.child or "": [text]}, slot.attribute) for text in texts)
    return texts[0] == texts[1] or (bool(stored) and stored == new)
