"""Whether an entity is in a view, and what the view shows of it. Nothing here reads the index."""

from collections.abc import Collection, Mapping
from functools import cached_property
from typing import Any

from mdm.model.access import ALL_FIELDS
from mdm.model.config import HubConfig
from mdm.model.errors import ConfigError
from mdm.model.mistakes import choices
from mdm.model.views import View, named_fields, passes
from mdm.services.access.masks import Mask, sensitive_fields


class Lens:
    """Safe to share between threads. `hidden` fields are masked whatever the view says."""

    def __init__(self, config: HubConfig, view: View, name: str = "", hidden: Collection[str] = ()) -> None:
        self.config, self.view, self.name = config, view, name
        self.entity_type = view.type_in(config.entity_types)
        self.spec = spec = config.entity_types[self.entity_type]
        present = [name for name in spec.all_fields if not name.startswith(f"{spec.former}.")]
        self.fields = named_fields(spec, view.fields or present)
        """Those that it shows, masked or not, as `FIELD` and `CHILD.FIELD`."""
        sensitive = sensitive_fields(spec)
        concealed = () if ALL_FIELDS in view.reveal else sensitive - spec.with_former(named_fields(spec, view.reveal))
        self.masked = frozenset(spec.with_former({*concealed, *named_fields(spec, view.mask), *hidden})) & set(
            self.fields
        )
        self.revealed = (sensitive & set(self.fields)) - self.masked
        """The sensitive fields that it shows in clear, for the audit log."""
        self.systems = list(config.systems if ALL_FIELDS in view.local_ids else view.local_ids)
        """Those whose local ids it shows."""
        self._mask = Mask(config, self.entity_type, self.masked, sees_all=False)

    @classmethod
    def named(cls, config: HubConfig, name: str) -> "Lens":
        if name not in config.views:
            raise ConfigError(f"There is no view '{name}'. {choices(name, config.views)}")
        return cls(config, config.views[name], name)

    @classmethod
    def whole(cls, config: HubConfig, entity_type: str) -> "Lens":
        """Every entity and field, with the sensitive fields masked."""
        return cls(config, View(entity_type=entity_type))

    @cached_property
    def members(self) -> dict[str, list[str]]:
        """Each field, and each child list with the fields that it shows."""
        members: dict[str, list[str]] = {}
        for top, _, part in (name.partition(".") for name in self.fields):
            members.setdefault(top, []).extend([part] if part else [])
        return members

    def admits(self, golden: Mapping[str, Any], systems: Collection[str]) -> bool:
        """`systems` are those of the entity's active records."""
        return passes(self.view.where, self.spec, golden, systems)

    def shape(self, golden: Mapping[str, Any]) -> dict[str, Any]:
        """Has every field of the view: one with no value is None, and an empty child list is `[]`."""
        chosen = {
            name: [{part: row.get(part) for part in parts} for row in golden.get(name) or ()]
            if parts
            else golden.get(name)
            for name, parts in self.members.items()
        }
        return self._mask.values(chosen)
