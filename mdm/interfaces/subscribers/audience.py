"""What one subscriber may see."""

from collections.abc import Sequence
from hashlib import sha256

from pydantic_core import to_json

from mdm.interfaces.subscribers.past import Name, State
from mdm.model.config import HubConfig
from mdm.model.mistakes import choices
from mdm.model.views import passes
from mdm.services.live.errors import NotFoundError
from mdm.services.relationships.relations import Relations
from mdm.services.views.definition import Lens


class Audience:
    def __init__(self, config: HubConfig, name: str) -> None:
        if name not in config.subscribers:
            raise NotFoundError(f"There is no such subscriber. {choices(name, config.subscribers)}")
        self.name, self.settings = name, config.subscribers[name]
        self.view_name, self.system, self.echo = self.settings.view, self.settings.system, self.settings.echoed
        self.lens = lens = Lens(config, self.settings.view_in(config.views))
        self.entity_type = lens.entity_type
        self.clear_fields = [field for field in lens.fields if field not in lens.masked]
        self.masked_fields = sorted(lens.masked)
        self.relations = config.relations_sent_to(self.settings)
        groupings, clear = config.groupings_of(self.entity_type), set(self.clear_fields)
        self.groupings = [name for name in self.settings.groupings if groupings[name].fields(lens.spec) <= clear]
        self.follows = {*self.relations, *self.groupings}
        """The relations and groupings whose changes it is told of."""
        self.known_relations = Relations(config)
        self._kinds, self._systems = self.settings.kinds, {*lens.systems, self.system}
        self._needs = None if self.settings.all_entities else self.system
        seen = lens.entity_type, lens.view.where, self.settings.where, lens.view.local_ids, self.system, self._needs
        place = self.settings.database and self.settings.database.location.where
        listed = *self.relations, *self.groupings
        decisive = to_json([seen, sorted(self.clear_fields), self.masked_fields, place, *listed], exclude_none=True)
        self.scope = sha256(decisive).hexdigest()[:16]

    def wants(self, kind: str) -> bool:
        return kind in self._kinds

    def snapshot_for(self, why: str | None) -> str | None:
        return why if self.wants("snapshot") else None

    def admits(self, state: State) -> bool:
        systems = {system for system, _ in state.records}
        if not systems or (self._needs and self._needs not in systems):
            return False
        lens = self.lens
        return lens.admits(state.golden, systems) and passes(self.settings.where, lens.spec, state.golden, systems)

    def show(self, state: State) -> dict[str, object]:
        records = [
            {"system": system, "local_id": local_id} for system, local_id in state.records if system in self._systems
        ]
        return {"golden": self.lens.shape(state.golden), "records": records} | self.own_ids(state.records)

    def gone(self, had: Sequence[Name]) -> dict[str, object]:
        return {"golden": None, "records": []} | self.own_ids(had)

    def own_ids(self, records: Sequence[Name]) -> dict[str, object]:
        return {"local_ids": [local_id for system, local_id in records if system == self.system]} if self.system else {}
