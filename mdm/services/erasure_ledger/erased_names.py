"""References that name an erased record, which are emptied wherever they turn up."""

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import Any

from mdm.model.relations import Reference
from mdm.model.rows import text_of
from mdm.services.erasure_ledger.marks import Marks
from mdm.standardize.record_names import identifier_name, local_id_name

IsErased = Callable[[str, str, str], bool]
"""Given an entity type, a scheme and a name in it. A scheme is a system, or `#` and an identifier field."""


def is_marked(marks: Mapping[str, Marks], entity_type: str, scheme: str, name: str) -> bool:
    return entity_type in marks and marks[entity_type].judge(scheme, name) is True


def names_erased(reference: Reference, system: str, is_erased: IsErased, text: str | None) -> bool:
    by = reference.field.by
    name = (identifier_name if by else local_id_name)(text)
    return bool(
        name and is_erased(reference.to_type, f"#{by}" if by else reference.system_named_by(system) or "", name)
    )


def without_names(
    values: Mapping[str, Any], system: str, references: Iterable[Reference], is_erased: IsErased
) -> Mapping[str, Any]:
    """Of a record, a golden record, a lock, or a write by field, which nothing may have checked yet."""

    def emptied(row: Any, name: str, is_gone: Callable[[str | None], bool]) -> Any:
        held = row.get(name) if isinstance(row, Mapping) else None
        if isinstance(held, list):  # A golden field that keeps all its values.
            return {**row, name: [None if is_gone(text_of(text)) else text for text in held]}
        return {**row, name: None} if is_gone(text_of(held)) else row

    for reference in references:
        is_gone = partial(names_erased, reference, system, is_erased)
        if not reference.child:
            values = emptied(values, reference.name, is_gone)
        elif isinstance(rows := values.get(reference.child), list):
            values = {**values, reference.child: [emptied(row, reference.name, is_gone) for row in rows]}
    return values
