"""Tells the user what each column was taken for."""

from collections.abc import Iterator

from mdm.model.fields import Field
from mdm.quality.inference.proposal import Proposal


def _type(field: Field, system: str) -> str:
    if field.type == "reference":
        other = field.system.get(system) if isinstance(field.system, dict) else field.system
        named = f"by its {field.by}" if field.by else f"of {other or 'the same system'}"
        return f"reference to {'another record' if not field.to else f'the {field.to}'} {named}"
    detail = field.issuer or field.attribute or field.group
    return f"{field.type} ({detail})" if detail else field.type


def in_full(proposal: Proposal) -> Iterator[str]:
    """A table for each source."""
    config = proposal.config
    for name, source in config.sources.items():
        fields = config.entity_types[source.entity_type].fields
        rows = [(" + ".join(source.id.columns), "the local id")] if source.id else []
        rows += [(source.updated_at.column, "the update time")] if source.updated_at else []
        for field, value in (source.fields or {}).items():
            reason = proposal.not_evidence.get((source.entity_type, field))
            is_renamed = field != fields[field].type and [field] != value.columns
            taken_for = _type(fields[field], source.system) + f", as the field {field}" * is_renamed
            rows.append(
                (" + ".join(value.columns or value.reads), taken_for + (f"; not evidence: {reason}" if reason else ""))
            )
        for child, lists in source.children.items():
            members = config.entity_types[source.entity_type].children[child].fields.items()
            evidence = ", ".join(_type(spec, source.system) for _, spec in members if spec.match)
            taken_for = f"the child list {child}" + (f", with {evidence}" if evidence else "; not evidence")
            rows += [(child_list.each or child, taken_for) for child_list in lists]
        width = max(len(column) for column, _ in rows)
        is_of_links = config.entity_types[source.entity_type].holds_links
        yield f"{name} holds {'links' if is_of_links else f'records of the type {source.entity_type}'}:"
        yield from (f"  {column:<{width}}  {taken_for}" for column, taken_for in rows)


def in_brief(proposal: Proposal) -> Iterator[str]:
    for name, entity in proposal.config.entity_types.items():
        evidence = [
            field if field == spec.type else f"{field} as {spec.issuer or spec.type}"
            for field, spec in entity.all_fields.items()
            if spec.match
        ]
        yield f"Matching records of the type {name} on {', '.join(evidence) or 'nothing'}."
        if others := [field for field, spec in entity.all_fields.items() if not spec.match]:
            yield f"Not used as evidence: {', '.join(others)}."
