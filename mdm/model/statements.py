"""What HL7 and FHIR files say of their records besides their values, as columns of those readers' rows."""

import json
from collections.abc import Hashable, Iterable
from typing import Literal, NamedTuple, TypeVar

ID, AUTHORITY = "id", "authority"
LINKS = "links"
"""The merges and links that name the row's record."""
DELETED_BY = "deleted_by"
"""The message that deleted the record. Such a row is left out, as by a filter."""
ACTIVE = "active"
EMPTIED = "emptied"
"""The columns that a message gave as null, with a space between. The other empty ones were left unsaid."""

Name = TypeVar("Name", bound=Hashable)


class Link(NamedTuple):
    """A merge retires `record` in favour of `other`. Both are values of the column `id`."""

    kind: Literal["merge", "link", "unlink"]
    record: str
    other: str
    authority: str = ""
    """`NAMESPACE&OID`, where the record is another source's."""
    other_authority: str = ""
    message: str = ""
    """Tells it from another message that says the same."""
    sent_at: str = ""
    place: int = 0
    """Among the source's messages."""


def links_text(links: Iterable[Link]) -> str | None:
    listed = [{name: value for name, value in link._asdict().items() if value} for link in links]
    return json.dumps(listed, ensure_ascii=False) if listed else None


def links_in(text: str | None) -> list[Link]:
    return [Link(**link) for link in json.loads(text or "[]")]


def survivors(merges: Iterable[tuple[Name, Name]]) -> dict[Name, Name]:
    """Each retired record with the one that stands in the end. As in the index, a merge that reverses another takes
    its place, and a retired record is not merged into a third."""
    into: dict[Name, Name] = {}

    def end_of(record: Name) -> Name:
        while record in into:
            record = into[record]
        return record

    for record, survivor in merges:
        if record != survivor and record not in into:
            if end_of(survivor) == record:
                del into[survivor]
            into[record] = end_of(survivor)
    return {record: end_of(record) for record in into}
