"""The commented `mdm.yaml` that `mdm init` writes."""

from collections.abc import Iterator

from mdm.admin.init.source_text import Secrets, location_lines
from mdm.admin.init.yaml_text import flow, scalar
from mdm.model.entity_type import EntityType
from mdm.model.fhir import OWN_SYSTEM
from mdm.model.fields import Field
from mdm.model.formats import CONFIGURATION
from mdm.model.sources import Source, Value
from mdm.quality.inference.proposal import Proposal

_CHECKED_TYPES = ("birth_date", "sex", "phone", "email")


def config_text(proposal: Proposal, database_line: str | None, secrets: Secrets) -> str:
    return "\n".join(_lines(proposal, database_line, secrets)) + "\n"


def _field(field: Field) -> str:
    settings = field.model_dump(exclude_defaults=True)
    return field.type if len(settings) == 1 else flow(settings)


def _value(value: Value) -> str:
    settings = value.model_dump(exclude_defaults=True)
    return scalar(value.columns[0]) if settings == {"columns": value.columns[:1]} else flow(settings)


def _lines(proposal: Proposal, database_line: str | None, secrets: Secrets) -> Iterator[str]:
    config = proposal.config
    yield "# The hub's settings. A value can take ${NAME} from the environment, or from a .env file in this folder."
    yield f"version: {CONFIGURATION.current}"
    yield ""
    yield "# By default the index is the SQLite file index.db in this folder."
    yield database_line or "# database: postgresql://mdm:${MDM_DATABASE_PASSWORD}@localhost/mdm"
    yield ""
    yield "# The country of the records that name none, for addresses, phones and dates. By default it is worked out."
    yield f"locale: {config.locale}" if config.locale else "# locale: us"
    yield ""
    if turned := config.standardization.family_name_first:
        yield "# These systems write a whole name with the family name first."
        yield f"standardization: {{family_name_first: [{', '.join(map(scalar, turned))}]}}"
        yield ""
    yield "# Each entity's lasting id. Settle its form before the first load."
    yield f'euid: {{prefix: "", length: {config.euid.length}, check_digit: {config.euid.check_digit}}}'
    yield ""
    yield "entity_types:"
    for name, entity in config.entity_types.items():
        yield from _entity_type(name, entity, proposal)
    if config.relations:
        yield "# In a hierarchy each entity has one parent, and `mdm export hierarchy` gives its ancestors."
        yield "relations:"
        yield from (f"  {scalar(name)}: {{hierarchy: true}}" for name in config.relations)
        yield ""
    yield "# Where records come from. Each system has its own local ids."
    yield "systems:"
    for number, (name, system) in enumerate(config.systems.items()):
        yield f"  {scalar(name)}:"
        yield f"    unique: {str(system.unique).lower()}" + "  # Whether it holds each entity only once." * (not number)
        if not number:
            yield "    # local_id: {pattern: '[A-Z]\\d+', max_length: 12}  # Rejects a row whose id differs."
    if config.fhir.patient_type(config.entity_types) and OWN_SYSTEM not in config.systems:
        yield f"  {OWN_SYSTEM}:  # Takes the Patients that FHIR clients create with no id of the systems above."
        yield "    unique: false"
    yield ""
    yield "# What to load, and the column that each field comes from."
    yield "sources:"
    for name, source in config.sources.items():
        yield from _source(name, source, secrets)


def _entity_type(name: str, entity: EntityType, proposal: Proposal) -> Iterator[str]:
    yield f"  {scalar(name)}:"
    yield "    # A field's type says how it is standardized and compared. With `match: false` it is only carried along."
    yield "    fields:" + " {}" * (not entity.fields)
    for field, spec in entity.fields.items():
        reason = proposal.not_evidence.get((name, field))
        yield f"      {scalar(field)}: {_field(spec)}" + (f"  # {reason.capitalize()}." if reason else "")
    yield from ["    children:"] if entity.children else ()
    for child, rows in entity.children.items():
        yield f"      {scalar(child)}:"
        yield from [f"        subtype: {scalar(rows.subtype)}"] if rows.subtype else ()
        yield from ["        former: true  # Keeps what updates replace, for matching and search."] * rows.former
        yield "        fields:"
        yield from (f"          {scalar(field)}: {_field(spec)}" for field, spec in rows.fields.items())
    yield ""
    yield "    cleansing:"
    yield "      # A rule is a check, such as required, valid or pattern, or a change, such as case. A check can"
    yield "      # reject the row, blank the value, or warn. A mistyped value is still evidence, so these only warn."
    yield "      rules:"
    for field, spec in entity.fields.items():
        if spec.match and (spec.type in _CHECKED_TYPES or spec.issuer):
            yield f"        - {flow({'field': field, 'valid': True, 'on_failure': 'warn'})}"
    yield f"        # - {flow({'field': next(iter(entity.all_fields)), 'required': True, 'on_failure': 'reject'})}"
    yield "      # max_reject_rate: 0.05  # Stops the load if more of a source is rejected."
    yield ""
    yield "    # Weights and keys are learnt from the data."
    yield "    matching:"
    yield f"      # match_threshold: {entity.matching.match_threshold.probability}  # Merge from this probability up."
    yield f"      # duplicate_threshold: {entity.matching.duplicate_threshold.probability}  # Review from this one up."
    if any(attribute.kind == "business_name" and not attribute.of_another for attribute in entity.attributes):
        yield "      # site: each branch is an entity. company: one entity has all its branches and former addresses."
        yield "      # auto: the load works out which from the data, and says so."
        yield f"      organization_is: {entity.matching.organization_is}"
    yield ""
    yield "    # Which value reaches the golden record."
    yield "    survivorship:"
    systems = dict.fromkeys(source.system for source in proposal.config.sources_of(name).values())
    yield f"      # systems: [{', '.join(map(scalar, systems))}]  # Most trusted first."
    yield f"      # fields: {flow({next(iter(entity.all_fields)): 'most_recent'})}"
    yield "      # as_typed: all  # Keeps the sources' spellings. By default dates are ISO, and phones have one form."
    yield ""


def _source(name: str, source: Source, secrets: Secrets) -> Iterator[str]:
    yield f"  {scalar(name)}:"
    yield f"    system: {scalar(source.system)}"
    yield f"    entity_type: {scalar(source.entity_type)}"
    yield from (f"    {line}" for line in location_lines(name, source, secrets))
    yield from ["    joins:"] if source.joins else ()
    for label, join in source.joins.items():
        yield f"      {scalar(label)}:"
        lines = [*location_lines(name, join, secrets), f'"on": {flow(join.on)}', *["many: true"] * join.many]
        yield from (f"        {line}" for line in lines)
    if source.id:
        yield f"    id: {_value(source.id)}"
    else:
        yield "    # id: COLUMN  # Without one the id is a digest of the row, so an edited row is a new record."
    if source.columns:
        yield f"    columns: {flow(source.columns)}  # A change would alter every digest, so it stops the run."
    if source.filter:
        yield f"    filter: {scalar(source.filter)}  # The file's other rows are of another entity type."
    if update := source.updated_at:
        yield f"    updated_at: {flow(update.model_dump()) if update.format else scalar(update.column)}"
    yield "    fields:" + " {}" * (not source.fields)
    yield from (f"      {scalar(field)}: {_value(value)}" for field, value in (source.fields or {}).items())
    yield from ["    children:"] if source.children else ()
    for child, lists in source.children.items():
        yield f"      {scalar(child)}:"
        for rows in lists:
            yield f"        - each: {scalar(rows.each or '')}"
            yield from [f"          separator: {scalar(rows.separator)}"] if rows.separator else ()
            yield "          fields:"
            yield from (f"            {scalar(field)}: {_value(value)}" for field, value in rows.fields.items())
