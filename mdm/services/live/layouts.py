"""From values as they are sent to a cleansed record."""

import re
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pydantic_core import to_json

from mdm.model.config import HubConfig
from mdm.model.mistakes import choices
from mdm.model.nesting import TooDeepError, flatten
from mdm.model.rows import text_of
from mdm.quality.live import RecordChecks, RecordCleanser, Verdict
from mdm.quality.local_ids import id_faults
from mdm.services.live.errors import NotFoundError, RejectedError
from mdm.standardize import Standardizer

_UNNAMEABLE = re.compile("[\0-\x1f\ud800-\udfff]")
_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
_PLAIN = {str, int, float, type(None)}


def nameable(text: str) -> bool:
    """Whether it could be a local id or an EUID, and so is safe to look up."""
    return not _UNNAMEABLE.search(text)


def is_storable(text: str) -> bool:
    return not _UNSTORABLE.search(text)


def is_unicode(value: object) -> bool:
    try:
        to_json(value, fallback=str)
    except ValueError:
        return False
    return True


class Layouts:
    def __init__(self, config: HubConfig, entity_type: str, standardizer: Standardizer) -> None:
        self._config, self._spec = config, config.entity_types[entity_type]
        self.checks = RecordChecks(config, entity_type, standardizer)
        sources = config.sources_of(entity_type)
        self._cleansers = {name: RecordCleanser(config, name, standardizer) for name in sources}
        self._sources: dict[str, list[str]] = {}
        for name, source in sources.items():
            self._sources.setdefault(source.system, []).append(name)
        self._known = lru_cache(256)(self._count_known)

    def check_system(self, system: str) -> None:
        if system not in self._config.systems:
            raise NotFoundError(f"There is no such system. {choices(system, list(self._config.systems))}")

    def mapped(
        self, values: Mapping[str, Any], system: str | None, local_id: str, layout: str, source: str | None = None
    ) -> Verdict:
        """For `checks` to judge. A system with no source of this entity type has the type's fields for its columns."""
        if system is not None:
            self.check_system(system)
        if not is_unicode(values) or not is_unicode(local_id):
            raise RejectedError("a value is not valid Unicode, or is nested too deeply")
        if layout == "source" and system in self._sources:
            return self._cleansers[self._source(values, system, source)].mapped(values, local_id)
        record = self.by_fields(values, strict=layout != "cleansed")
        record.update(system=system or "", local_id=text_of(local_id), updated_at=None)
        faults = id_faults(record["local_id"], self._config.systems[system].local_id) if system else []
        return Verdict(record, faults, judged=layout == "cleansed")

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
        sources = self._sources[system]
        if source is not None and source not in sources:
            raise NotFoundError(f"The system has no such source. {choices(source, sources)}")
        try:
            columns = tuple(values if set(map(type, values.values())) <= _PLAIN else flatten(values))
        except TooDeepError as error:
            raise RejectedError(str(error)) from None
        source = source or max(sources, key=lambda name: self._known(name, columns))
        if not self._known(source, columns):
            wanted = dict.fromkeys(column for column, _ in self._cleansers[source].mapping.uses())
            raise RejectedError(f"the record has none of its system's columns: {', '.join(wanted)}")
        return source

    def _count_known(self, source: str, columns: tuple[str, ...]) -> int:
        feeds = self._cleansers[source].mapping.feeds(columns).values()
        return sum(bool(set(targets) - {"local_id", "updated_at"}) for targets in feeds)


def _refuse_unknown(values: Mapping[str, Any], known: Mapping[str, Any]) -> None:
    for name in values:
        if name not in known:
            raise RejectedError(f"a field is unknown. {choices(name, list(known))}")
