"""The commented `mdm.yaml` that `mdm init` writes."""

import json
import re
from collections.abc import Iterator, Mapping

from mdm.model.entity_type import EntityType
from mdm.model.fields import Field
from mdm.model.sources import Source, Value
from mdm.quality.inference.proposal import Proposal

_CHECKED_TYPES = ("birth_date", "sex", "phone", "email")


def config_text(proposal: Proposal, database_line: str | None) -> str:
    return "\n".join(_lines(proposal, database_line)) + "\n"


def _scalar(text: str) -> str:
    """YAML that gives the text back, whatever is in it."""
    if re.fullmatch(r"[^\W\d]([\w ./-]*\w)?|/[\w./-]*", text) and text.lower() not in _NOT_TEXT:
        return text
    quoted = json.dumps(text.replace("${", "$${"), ensure_ascii=False)
    return "".join(mark if mark.isprintable() else f"\\U{ord(mark):08x}" for mark in quoted)


_NOT_TEXT = {"null", "true", "false", "yes", "no", "on", "off"}


def _flow(settings: Mapping[str, object]) -> str:
    def spelt(value: object) -> str:
        if isinstance(value, list):
            return f"[{', '.join(map(spelt, value))}]"
        return str(value).lower() if isinstance(value, bool) else _scalar(str(value))

    return "{" + ", ".join(f"{name}: {spelt(value)}" for name, value in settings.items()) + "}"


def _field(field: Field) -> str:
    settings = field.model_dump(exclude_defaults=True)
    return field.type if len(settings) == 1 else _flow(settings)


def _value(value: Value) -> str:
    return _scalar(value.columns[0]) if len(value.columns) == 1 else _flow(value.model_dump(exclude_defaults=True))


def _lines(proposal: Proposal, database_line: str | None) -> Iterator[str]:
    config = proposal.config
    yield "# The hub's settings. A value can take ${NAME} from the environment, or from a .env file in this folder."
    yield "version: 1"
    yield ""
    yield "# By default the index is the SQLite file index.db in this folder."
    yield database_line or "# database: postgresql://mdm:${MDM_DATABASE_PASSWORD}@localhost/mdm"
    yield ""
    yield "# How addresses, phones and dates are read: us, gb, fr or au. By default it is worked out from the values."
    yield f"locale: {config.locale}" if config.locale else "# locale: us"
    yield ""
    yield "# Each entity's lasting id. Settle its form before the first load."
    yield f'euid: {{prefix: "", length: {config.euid.length}, check_digit: {config.euid.check_digit}}}'
    yield ""
    yield "entity_types:"
    for name, entity in config.entity_types.items():
        yield from _entity_type(name, entity, proposal)
    yield "# Where records come from. Each system has its own local ids."
    yield "systems:"
    for number, (name, system) in enumerate(config.systems.items()):
        yield f"  {_scalar(name)}:"
        yield f"    unique: {str(system.unique).lower()}" + "  # Whether it holds each entity only once." * (not number)
        if not number:
            yield "    # local_id: {pattern: '[A-Z]\\d+', max_length: 12}  # Rejects a row whose id differs."
    yield ""
    yield "# The files to load, and the column that each field comes from."
    yield "sources:"
    for name, source in config.sources.items():
        yield from _source(name, source)


def _entity_type(name: str, entity: EntityType, proposal: Proposal) -> Iterator[str]:
    yield f"  {_scalar(name)}:"
    yield "    # A field's type says how it is standardized and compared. With `match: false` it is only carried along."
    yield "    fields:"
    for field, spec in entity.fields.items():
        reason = proposal.not_evidence.get((name, field))
        yield f"      {_scalar(field)}: {_field(spec)}" + (f"  # {reason.capitalize()}." if reason else "")
    yield ""
    yield "    cleansing:"
    yield "      # A rule is one of required, valid, pattern, one_of, length, range and validator. On failure it can"
    yield "      # reject the row, blank the value, or warn. A mistyped value is still evidence, so these only warn."
    yield "      rules:"
    for field, spec in entity.fields.items():
        if spec.match and (spec.type in _CHECKED_TYPES or spec.issuer):
            yield f"        - {_flow({'field': field, 'valid': True, 'on_failure': 'warn'})}"
    yield f"        # - {_flow({'field': next(iter(entity.fields)), 'required': True, 'on_failure': 'reject'})}"
    yield "      # max_reject_rate: 0.05  # Stops the load if more of a source is rejected."
    yield ""
    yield "    # Weights and keys are learnt from the data."
    yield "    matching:"
    yield f"      # match_threshold: {entity.matching.match_threshold.probability}  # Merge from this probability up."
    yield f"      # duplicate_threshold: {entity.matching.duplicate_threshold.probability}  # Review from this one up."
    yield ""
    yield "    # Which value reaches the golden record."
    yield "    survivorship:"
    systems = dict.fromkeys(source.system for source in proposal.config.sources_of(name).values())
    yield f"      # systems: [{', '.join(map(_scalar, systems))}]  # Most trusted first."
    yield f"      # fields: {_flow({next(iter(entity.fields)): 'most_recent'})}"
    yield ""


def _source(name: str, source: Source) -> Iterator[str]:
    yield f"  {_scalar(name)}:"
    yield f"    system: {_scalar(source.system)}"
    yield f"    entity_type: {_scalar(source.entity_type)}"
    yield f"    path: {_scalar(source.path)}"
    if source.id:
        yield f"    id: {_value(source.id)}"
    else:
        yield "    # id: COLUMN  # Without one the id is a digest of the row, so an edited row is a new record."
    if update := source.updated_at:
        yield f"    updated_at: {_flow(update.model_dump()) if update.format else _scalar(update.column)}"
    yield "    fields:"
    yield from (f"      {_scalar(field)}: {_value(value)}" for field, value in (source.fields or {}).items())
