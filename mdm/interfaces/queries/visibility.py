"""Which columns a query gets in clear. The rest are masked before DuckDB is given them, so no SQL can get at them."""

import re
from collections.abc import Collection, Iterable
from functools import cached_property

from mdm.model.access import ALL_FIELDS, Caller
from mdm.model.config import HubConfig
from mdm.model.fields import PUBLIC_ISSUERS
from mdm.model.rows import folded
from mdm.model.views import named_fields
from mdm.quality.inference.headers import read_header
from mdm.quality.mapping import SourceMapping
from mdm.services.access.masks import hidden_fields, sensitive_fields

_SECRET = re.compile(r"\b(iban|cvv|cvc|password|(credit|debit) ?card|bank ?account|(card|cc) ?(number|num|no))\b")
_NOT_PERSONAL = (*PUBLIC_ISSUERS, "doi", "vat")  # A column `vat` is mostly an amount.


class Visibility:
    def __init__(self, config: HubConfig, caller: Caller, reveal: Collection[str]) -> None:
        self._config, self._reveal = config, reveal
        self._sees_all = any(ALL_FIELDS in grant.sees for grant in caller.grants)
        self.barred = {name: hidden_fields(config, name, caller.grants) for name in config.entity_types}
        """By entity type, the fields that the caller's roles may not see."""
        self.hidden = {
            name: self.barred[name]
            | (sensitive_fields(spec) - set(spec.all_fields if ALL_FIELDS in reveal else named_fields(spec, reveal)))
            for name, spec in config.entity_types.items()
        }

    @property
    def key(self) -> str:
        """The same for all callers who get the same answers."""
        return repr([sorted(self._reveal), self._sees_all, [sorted(columns) for columns in self.barred.values()]])

    def of_source(self, source: str, column: str, members: Iterable[str]) -> tuple[bool, bool]:
        """Whether a column is sensitive, and whether it is masked. `members` are the names within a column's lists."""
        if source in self._config.sources:
            entity_type = self._config.sources[source].entity_type
            fed = SourceMapping(self._config, source).feeds([column])[column]
            known = {*self._config.entity_types[entity_type].all_fields, "local_id", "updated_at"}
            fields = {(entity_type, field) for field in fed if field in known}
            unknown = not fields or bool(list(members))  # Nothing says what it holds.
        else:
            names = [column, column.rpartition(".")[2], *members]
            fields = {namesake for name in names for namesake in self._namesakes.get(folded(name), ())}
            listed = folded(column) in map(folded, self._config.query_sources[source].sensitive)
            unknown = listed or any(_sounds_secret(name) and folded(name) not in self._namesakes for name in names)
        specs = self._config.entity_types
        sensitive = unknown or any(field in sensitive_fields(specs[path]) for path, field in fields)
        if any(field in self.barred[path] for path, field in fields) or (unknown and not self._sees_all):
            return sensitive, True
        if ALL_FIELDS in self._reveal or f"{source}.{column}".lower() in map(str.lower, self._reveal):
            return sensitive, False
        return sensitive, unknown or any(field in self.hidden[path] for path, field in fields)

    @cached_property
    def _namesakes(self) -> dict[str, set[tuple[str, str]]]:
        """The fields that are sensitive or barred, by their names and by those of the columns that feed them."""
        found: dict[str, set[tuple[str, str]]] = {}
        for entity_type, spec in self._config.entity_types.items():
            uses = [
                use for name in self._config.sources_of(entity_type) for use in SourceMapping(self._config, name).uses()
            ]
            for name, field in [*((field, field) for field in spec.all_fields), *uses]:
                if field in sensitive_fields(spec) | self.barred[entity_type]:
                    found.setdefault(folded(name), set()).add((entity_type, field))
        return found


def _sounds_secret(name: str) -> bool:
    header = read_header(name)
    is_identifier = header.meaning == "identifier" and header.issuer not in (None, *_NOT_PERSONAL)
    return is_identifier or bool(_SECRET.search(" ".join(header.words)))
