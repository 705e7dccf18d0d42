"""What readers get of relationships."""

from datetime import date
from typing import Literal

from pydantic import BaseModel, Field

Status = Literal["waiting", "ambiguous", "overruled", "ended", "future", "ending"]


class LinkOrigin(BaseModel):
    rule: str = Field(description="The survivorship rule that chose it, or `steward` or `locked`.")
    system: str | None = Field(description="With `local_id`, the record that states it. None for a steward's.")
    local_id: str | None


class Relationship(BaseModel):
    relation: str
    direction: Literal["outgoing", "incoming"] = Field(description="As seen from the entity that was asked for.")
    from_entity_type: str
    from_euid: str
    to_entity_type: str
    to_euid: str
    starts: date | None
    ends: date | None
    attributes: dict[str, str]
    origin: LinkOrigin


class Statement(BaseModel):
    """What a record or a steward says that is not among the entity's relationships."""

    relation: str
    status: Status = Field(
        description="Its target has not arrived; several entities hold the identifier; survivorship or a steward chose "
        "otherwise; its dates do not cover the day; or a steward has set a last day that is still to come."
    )
    system: str | None = Field(description="With `local_id`, the record that says it. None for a steward.")
    local_id: str | None
    to_entity_type: str | None
    to_euid: str | None
    to_system: str | None
    to_identifier: str | None = Field(description="The field that `to_id` is a value of, unless it is a local id.")
    to_id: str | None
    starts: date | None
    ends: date | None


class FoundRelationship(BaseModel):
    """The matcher holds the two to be related, and not the same."""

    relation: str
    euid: str = Field(description="The other entity, which is of the same type.")
    reason: str
    review: str | None = Field(description="`open`, or a steward's `different` or `dismiss`. None if it needed none.")


class Relationships(BaseModel):
    euid: str
    relationships: list[Relationship] = Field(description="The outgoing ones are all on the first page.")
    other_statements: list[Statement]
    found: list[FoundRelationship] = Field(description="As they are now, so empty with `as_of`.")
    next: int | None = Field(description="The `after` of the next page of incoming ones.")


class Relative(BaseModel):
    entity_type: str
    euid: str
    depth: int = Field(description="The links between it and the entity that was asked for.")
    parent_euid: str | None


class Hierarchy(BaseModel):
    euid: str
    relation: str | None = Field(description="None if the entity type is in no hierarchy.")
    relations: list[str] = Field(description="All the hierarchies that the entity type is in.")
    ultimate_parent: str = Field(description="The entity itself, if it has no parent.")
    ancestors: list[Relative] = Field(description="The parent first.")
    descendants: list[Relative] = Field(description="Level by level.")
    withheld: Relationship | None = Field(description="A link that is left out, as it would close a cycle.")
    next: str | None = Field(description="The `after` of the next page of descendants.")
