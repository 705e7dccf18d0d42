"""Which of a file's columns stand for which fields of an index that has never seen the file."""

from collections.abc import Mapping

from mdm.model.config import HubConfig
from mdm.model.entity_type import EntityType
from mdm.model.errors import ConfigError
from mdm.model.fields import Field
from mdm.model.mistakes import choices
from mdm.model.rows import POSITION, folded
from mdm.model.sources import Source, Value
from mdm.quality.inference.proposal import Choices, SourceFile, propose
from mdm.quality.mapping import columns_used
from mdm.standardize.identifier import issuer_named

_VAGUE = ("identifier", "date", "number", "code", "string", "text")
"""Two fields of one of these types need not mean the same."""
_WHOLE = ("person_name", "address")


def layout_of(
    file: SourceFile, config: HubConfig, entity_type: str, named: Mapping[str, str]
) -> tuple[Source, EntityType, bool]:
    """`named` gives some fields' columns. The source has the system whose layout the file has, if any.

    The entity type gains a field where the file has a name or address whole, and the index has only the parts.
    The last says whether whole names have the family name first.
    """
    spec, columns = config.entity_types[entity_type], file.rows.drop(POSITION).collect_schema().names()
    present = set(map(folded, columns))
    for field, column in named.items():
        if field not in spec.fields:
            raise ConfigError(f"--column: there is no field '{field}'. {choices(field, spec.fields)}")
        if folded(column) not in present:
            raise ConfigError(f"--column: the file has no column '{column}'. {choices(column, columns)}")
    blank = Source(system=file.system, entity_type=entity_type, path=file.system, fields={})
    layouts = [
        blank.model_copy(update={"system": source.system, "fields": source.fields, "children": source.children})
        for source in config.sources_of(entity_type).values()
        if source.fields
    ]
    fitting = [layout for layout in layouts if {*map(folded, dict(columns_used(layout)))} <= present]
    source = max(fitting, key=lambda source: len(source.fields or ()), default=blank)
    fields = {name: Value(columns=[column]) for name, column in named.items()}
    by_name = {name: Value(columns=[name]) for name in spec.fields if folded(name) in present}
    for found in (source.fields or {}, by_name):
        fields |= _unused(found, fields)
    proposed = propose([file], Choices(None, entity_type, False, None).checked()).config
    found, spec = _by_meaning(proposed, spec, entity_type)
    turned = source.system in config.standardization.family_name_first or proposed.standardization.family_name_first
    return source.model_copy(update={"fields": fields | _unused(found, fields)}), spec, bool(turned)


def _unused(found: Mapping[str, Value], fields: Mapping[str, Value]) -> dict[str, Value]:
    taken = {folded(column) for value in fields.values() for column in value.columns}
    return {
        name: table
        for name, table in found.items()
        if name not in fields and taken.isdisjoint(map(folded, table.columns))
    }


def _by_meaning(proposed: HubConfig, spec: EntityType, entity_type: str) -> tuple[dict[str, Value], EntityType]:
    """Takes the columns for what `mdm init` would."""
    meanings = proposed.entity_types[entity_type].fields
    found, fields = dict[str, Value](), dict(spec.fields)
    for name, value in (next(iter(proposed.sources.values())).fields or {}).items():
        meaning = meanings[name]
        if not meaning.match or (meaning.type in _VAGUE and not meaning.issuer):
            continue
        alike = [
            field
            for field, declared in spec.fields.items()
            if declared.match and declared.attribute == meaning.attribute and field not in found
            if (declared.type, issuer_named(declared.issuer)) == (meaning.type, issuer_named(meaning.issuer))
            if declared.group == meaning.group or declared.type in ("phone", "email")
        ]
        if (
            not alike
            and meaning.type in _WHOLE
            and not (meaning.group or meaning.attribute)
            and meaning.type in (attribute.name for attribute in spec.attributes)
        ):
            alike = [f"whole_{meaning.type}"]
            fields[alike[0]] = Field(type=meaning.type)
        found |= dict.fromkeys(alike[:1], value)
    return found, spec.model_copy(update={"fields": fields})
