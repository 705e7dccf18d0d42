"""What an index's rules make of records that it does not store, and of an unmerge that it does not commit."""

from collections.abc import Mapping
from typing import Any

from pydantic import BaseModel, Field

from mdm.match.explanation import Explanation
from mdm.services.live.commands import BaseCommand, RecordId
from mdm.services.live.entities import name_of
from mdm.services.live.probing import as_version
from mdm.services.live.reader import Reader
from mdm.services.live.rules import Rules
from mdm.services.live.splitting import unmerge
from mdm.services.live.workspace import Workspace


class Standardized(BaseModel):
    values: dict[str, Any] = Field(description="By field, after the mapping and the cleansing rules.")
    standard: dict[str, list[dict[str, Any]]] = Field(description="The standard parts of each attribute's values.")
    rejected: list[str] = Field(description="Why a write of it would be refused.")
    blanked: list[str]
    warnings: list[str]


def standardize_record(rules: Rules, values: Mapping[str, Any], system: str | None) -> Standardized:
    verdict = rules.read(values, system)
    standard = {
        name: [{part: member for part, member in value.items() if member is not None} for value in found]
        for name, found in rules.matcher.standardize(verdict.record).items()
    }
    return Standardized(
        values=rules.values(verdict.record),
        standard=standard,
        rejected=[reason for reason in verdict.reasons if not reason.startswith("the local id")],  # None was given.
        blanked=verdict.blanked,
        warnings=verdict.warnings,
    )


def score_records(
    rules: Rules, values: Mapping[str, Any], other: Mapping[str, Any], system: str | None, other_system: str | None
) -> Explanation:
    return rules.explain([([as_version(rules, values, system)], [as_version(rules, other, other_system)])])[0]


def unmerged_records(reader: Reader, retired: str) -> list[RecordId]:
    """Those that an unmerge would give to the retired EUID. It is worked out as the real one is, and not committed."""
    space = Workspace(reader.connection, reader.backend, reader.rules)
    change = space.begin(BaseCommand(entity_type=reader.rules.entity_type, actor=""), "unmerge")
    return [name_of(record) for record in unmerge(space, change, space.entity(retired)).active]
