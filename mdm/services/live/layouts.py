"""From values as they are sent to a cleansed record."""

import re
from collections.abc import Mapping
from typing import Any

from mdm.model.config import HubConfig
from mdm.model.mistakes import choices
from mdm.model.rows import text_of
from mdm.quality.live import RecordChecks, RecordCleanser, Verdict
from mdm.quality.local_ids import id_faults
from mdm.quality.mapping import SourceMapping, folded
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.standardize import Standardizer

_SURROGATES = re.compile("[\ud800-\udfff]")
_UNNAMEABLE = re.compile("[\0-\x1f\ud800-\udfff]")


def nameable(text: str) -> bool:
    """Whether it could be a local id or an EUID, and so is safe to look up."""
    return not _UNNAMEABLE.search(text)


def is_unicode(value: object) -> bool:
    if isinstance(value, str):
        return value.isascii() or not _SURROGATES.search(value)
    if isinstance(value, Mapping):
        return all(map(is_unicode, value.values()))
    return not isinstance(value, list) or all(map(is_unicode, value))


class Layouts:
    def __init__(self, config: HubConfig, entity_type: str, standardizer: Standardizer) -> None:
        self._config, self._spec = config, config.entity_types[entity_type]
        self._checks = RecordChecks(config, entity_type, standardizer)
        sources = config.sources_of(entity_type)
        self._cleansers = {name: RecordCleanser(config, name, standardizer) for name in sources}
        self._columns: dict[str, dict[str, set[str]]] = {}
        for name, source in sources.items():
            used = {folded(column) for column, target in SourceMapping(config, name).uses() if target != "local_id"}
            self._columns.setdefault(source.system, {})[name] = used

    def check_system(self, system: str) -> None:
        if system not in self._config.systems:
            raise NotFoundError(f"There is no such system. {choices(system, list(self._config.systems))}")

    def read(
        self, values: Mapping[str, Any], system: str | None, local_id: str, layout: str, source: str | None = None
    ) -> Verdict:
        """A system with no source of this entity type has the type's fields for its columns."""
        if system is not None:
            self.check_system(system)
        if not is_unicode(values) or not is_unicode(local_id):
            raise RejectedError("a value is not valid Unicode")
        if layout == "source" and system in self._columns:
            return self._cleansers[self._source(values, system, source)].cleanse(values, local_id)
        record = self.by_fields(values, strict=layout != "cleansed")
        record.update(system=system or "", local_id=text_of(local_id), updated_at=None)
        faults = id_faults(record["local_id"], self._config.systems[system].local_id) if system else []
        return Verdict(record, faults) if layout == "cleansed" else self._checks.judge(Verdict(record, faults))

    def by_fields(self, values: Mapping[str, Any], strict: bool = True) -> dict[str, Any]:
        record: dict[str, Any] = {name: text_of(values.get(name)) for name in self._spec.fields}
        for name, child in self._spec.children.items():
            rows = values.get(name) or []
            if not isinstance(rows, list) or not all(isinstance(row, Mapping) for row in rows):
                raise RejectedError(f"{name} must be a list of objects")
            for row in rows if strict else ():
                _refuse_unknown(row, child.fields)
            read = ({field: text_of(row.get(field)) for field in child.fields} for row in rows)
            record[name] = [row for row in read if any(row.values())]
        if strict:
            _refuse_unknown(values, record)
        return record

    def _source(self, values: Mapping[str, Any], system: str, source: str | None) -> str:
        own, sent = self._columns[system], set(map(folded, values))
        if source is not None and source not in own:
            raise NotFoundError(f"The system has no such source. {choices(source, list(own))}")
        source = source or max(own, key=lambda name: len(own[name] & sent))
        if not own[source] & sent:
            raise RejectedError(f"the record has none of its system's columns: {', '.join(sorted(own[source]))}")
        return source


def _refuse_unknown(values: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name in values:
        if name not in known:
            raise RejectedError(f"a field is unknown. {choices(name, list(known))}")
