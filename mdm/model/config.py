"""The whole of `mdm.yaml`."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr, field_validator, model_validator

from mdm.model.access import Caller
from mdm.model.access_settings import AccessSettings
from mdm.model.alerts import Alert
from mdm.model.entity_type import EntityType
from mdm.model.euid import EuidFormat
from mdm.model.fhir import Fhir
from mdm.model.formats import CONFIGURATION
from mdm.model.groupings import Grouping, check_groupings, usual_groupings
from mdm.model.hl7 import Hl7
from mdm.model.mistakes import Mistake, inside, must_be_a_name, must_be_one_of
from mdm.model.operations import Operations
from mdm.model.plugins import pin_plugins, pinned_sources, remember_source
from mdm.model.queries import Query, QueryLimits, QuerySource, check_queries
from mdm.model.relations import Relation, check_listed, check_relations, references_of, relations_in
from mdm.model.settings import Settings
from mdm.model.sources import Source, System
from mdm.model.standardization import Standardization
from mdm.model.subscribers import Inbound, Subscriber, check_subscribers
from mdm.model.sync import Housekeeping
from mdm.model.transforms import LookupTable
from mdm.model.views import View, check_views


class HubConfig(Settings):
    version: int = CONFIGURATION.current
    """The format of this file."""
    database: str | None = None
    """A `postgresql://` or `sqlite:///` URL. By default, `index.db` in the hub."""
    locale: str | None = None
    """The ISO code of the country of records that name none. By default, worked out from each system's values."""
    euid: EuidFormat = EuidFormat()
    """How EUIDs are written. It cannot change once the index is loaded."""
    entity_types: dict[str, EntityType]
    """What is mastered, and by which rules."""
    systems: dict[str, System] = {}
    """The owners of records. Each has its own local ids."""
    sources: dict[str, Source] = {}
    """Where the systems' rows are read, and how their columns become fields."""
    lookups: dict[str, LookupTable] = {}
    """Tables of codes, for mappings and cleansing rules."""
    standardization: Standardization = Standardization()
    """The hub's own word lists and placeholders."""
    operations: Operations = Field(default_factory=Operations, exclude=True)
    """Schedules, notices of failure and workers."""
    housekeeping: Housekeeping = Field(default_factory=Housekeeping, exclude=True)
    """How long working files and sync runs are kept."""
    access: AccessSettings = Field(default_factory=AccessSettings, exclude=True)
    """Roles, single sign-on and sessions."""
    fhir: Fhir = Field(default_factory=Fhir, exclude=True)
    """What is served as FHIR Patients, and the URIs of their identifiers."""
    hl7: Hl7 = Field(default_factory=Hl7, exclude=True)
    """The assigning authorities, senders and limits of the HL7 v2 port."""
    alerts: list[Alert] = Field(default=[], exclude=True)
    """Limits on the hub's measures, which a running server watches."""
    groupings: dict[str, Grouping] = Field(default={}, exclude=True)
    """Entities that belong together. Those with an address have `household` or `site` without being told."""
    relations: dict[str, Relation] = Field(default={}, exclude=True)
    """Which relations are hierarchies, and those that stewards alone state. A `reference` field needs no entry."""
    views: dict[str, View] = Field(default={}, exclude=True)
    """The entities and fields that each audience gets."""
    subscribers: dict[str, Subscriber] = Field(default={}, exclude=True)
    """Who is sent the index's changes. Each has exactly one channel."""
    inbound: dict[str, Inbound] = Field(default={}, exclude=True)
    """AMQP queues that bring writes."""
    queries: dict[str, Query] = Field(default={}, exclude=True)
    """Saved federated queries, which the API serves."""
    query_sources: dict[str, QuerySource] = Field(default={}, exclude=True)
    """Tables that queries can join, and that are never loaded."""
    query_limits: QueryLimits = Field(default_factory=QueryLimits, exclude=True)
    """The limits of each query."""

    _folder: Path = PrivateAttr(default_factory=Path)

    @property
    def folder(self) -> Path:
        """Where the relative paths of sources, word lists and plug-ins start."""
        return self._folder

    def within(self, folder: Path) -> "HubConfig":
        config = self.model_copy()
        config._folder = folder
        return config

    def rules(self) -> str:
        """As JSON. Where the data comes from and goes to may hold secrets, and decides nothing."""
        rules = self.model_dump_json(exclude={"database", "sources"}, by_alias=True)
        return json.dumps(json.loads(rules) | {"plugins": code}) if (code := pinned_sources(rules)) else rules

    @classmethod
    def from_rules(cls, rules: Mapping[str, Any], folder: Path) -> "HubConfig":
        settings = dict(rules)
        for source in settings.pop("plugins", ()):
            remember_source(source)
        return cls.model_validate(settings).within(folder)

    def pinned(self) -> "HubConfig":
        """With its rules' plug-in files as they are now. Stewardship is no part of a model, so its own are not."""
        types = dict(self.entity_types)
        for name, spec in self.entity_types.items():
            rules = spec.model_dump_json(exclude={"stewardship"}, by_alias=True)
            if (pinned := pin_plugins(rules, self.folder)) != rules:
                types[name] = EntityType.model_validate(json.loads(pinned) | {"stewardship": spec.stewardship})
        return self.model_copy(update={"entity_types": types})

    def fitted_to(self, entity_types: dict[str, EntityType]) -> "HubConfig":
        """With the fields that an index has, whatever else the sources have been edited to map."""
        types = self.entity_types | entity_types
        sources = {name: source.fitted_to(types[source.entity_type]) for name, source in self.sources.items()}
        return self.model_copy(update={"entity_types": types, "sources": sources})

    def sources_of(self, entity_type: str) -> dict[str, Source]:
        return {name: source for name, source in self.sources.items() if source.entity_type == entity_type}

    def groupings_of(self, entity_type: str) -> dict[str, Grouping]:
        of_type = {
            name: grouping
            for name, grouping in self.groupings.items()
            if grouping.type_in(self.entity_types) == entity_type
        }
        return usual_groupings(self.entity_types[entity_type]) | of_type

    def type_sent_to(self, subscriber: Subscriber) -> str:
        return subscriber.view_in(self.views).type_in(self.entity_types)

    def relations_sent_to(self, subscriber: Subscriber) -> list[str]:
        """Rows of updates point their references at the records to keep, so they follow all that their type states."""
        entity_type, updates = self.type_sent_to(subscriber), subscriber.files and subscriber.files.updates
        stated = references_of(entity_type, self.entity_types[entity_type]) if updates else ()
        listed = *subscriber.view_in(self.views).relations, *subscriber.relations
        return sorted({*listed, *(reference.relation for reference in stated if not reference.origin)})

    def queries_of(self, caller: Caller) -> dict[str, Query]:
        roles = set(caller.role.split(", "))
        return {name: query for name, query in self.queries.items() if not query.roles or roles & set(query.roles)}

    @model_validator(mode="before")
    @classmethod
    def _in_the_present_format(cls, document: Any) -> Any:
        return CONFIGURATION.upgraded(document)

    @field_validator("entity_types")
    @classmethod
    def _references_within_a_type_name_none(cls, entity_types: dict[str, EntityType]) -> dict[str, EntityType]:
        """An entity type does not know its own name, and must still tell its relatives from other records."""
        return {name: spec.referring_to_itself_as(name) for name, spec in entity_types.items()}

    @model_validator(mode="after")
    def _names_are_usable(self) -> "HubConfig":
        if not self.entity_types:
            raise Mistake(("entity_types",), "a hub needs at least one entity type.")
        for name, entity in self.entity_types.items():
            must_be_a_name(name, "entity_types")
            entity.survivorship.check_systems(self.systems, "entity_types", name, "survivorship")
        with inside("access"):
            self.access.check(self.entity_types)
        with inside("groupings"):
            check_groupings(self.groupings, self.entity_types)
        check_relations(self.relations, self.entity_types, self.systems)
        with inside("views"):
            check_views(self.views, self.entity_types, self.systems)
        with inside("fhir"):
            self.fhir.check(self.entity_types, self.systems)
        with inside("hl7"):
            self.hl7.check(self.systems, self.access.grants)
        check_subscribers(self.subscribers, self.inbound, self.entity_types, self.systems, self.views)
        audiences = [("views", name, view, view.relations) for name, view in self.views.items()]
        audiences += [("subscribers", n, s.view_in(self.views), s.relations) for n, s in self.subscribers.items()]
        for section, name, view, listed in audiences:
            with inside(section, name, "relations"):
                check_listed(listed, view.type_in(self.entity_types), relations_in(self.entity_types, self.relations))
        for name, subscriber in self.subscribers.items():
            with inside("subscribers", name, "groupings"):
                for grouping in subscriber.groupings:
                    must_be_one_of(grouping, self.groupings_of(self.type_sent_to(subscriber)), "grouping")
        check_queries(self.queries, self.query_sources, self.entity_types, self.sources, self.access.grants)
        for number, alert in enumerate(self.alerts):
            with inside("alerts", number):
                alert.check(self.entity_types, self.systems)
        for name in self.sources:
            if not name or name.startswith(".") or set(name) & set("/\\\0"):
                raise Mistake(("sources", name), "a source's name becomes a file's, so it takes no slash or first dot.")
        return self

    @model_validator(mode="after")
    def _sources_name_what_exists(self) -> "HubConfig":
        for name, trigger in self.operations.sync.items():
            must_be_one_of(name, self.sources, "source", "operations", "sync", name)
            if trigger.on_arrival and self.sources[name].kind != "files":
                raise Mistake(("operations", "sync", name, "on_arrival"), "needs a source of files. Use 'every'.")
        for name, source in self.sources.items():
            place = ("sources", name)
            must_be_one_of(source.system, self.systems, "system", *place, "system")
            must_be_one_of(source.entity_type, self.entity_types, "entity type", *place, "entity_type")
            entity = self.entity_types[source.entity_type]
            for field in source.fields or ():
                must_be_one_of(field, entity.fields, "field", *place, "fields", field)
            for child, rows in source.children.items():
                must_be_one_of(child, entity.children, "child list", *place, "children", child)
                for number, row in enumerate(rows):
                    for field in row.fields:
                        fields = entity.children[child].fields
                        must_be_one_of(field, fields, "field", *place, "children", child, number, field)
        return self

    @model_validator(mode="after")
    def _lookups_exist(self) -> "HubConfig":
        for name, source in self.sources.items():
            for value in source.values():
                if isinstance(value.lookup, str):
                    must_be_one_of(value.lookup, self.lookups, "look-up", "sources", name)
        for name, entity in self.entity_types.items():
            for number, rule in enumerate(entity.cleansing.rules):
                if isinstance(rule.lookup, str):
                    place = ("entity_types", name, "cleansing", "rules", number, "lookup")
                    must_be_one_of(rule.lookup, self.lookups, "look-up", *place)
        return self
