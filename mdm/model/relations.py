"""Relations: the sorts of link that `reference` fields state, and the `relations` section of `mdm.yaml`."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256

from mdm.model.entity_type import EntityType
from mdm.model.fields import Field
from mdm.model.mistakes import Mistake, inside, must_be_a_name, must_be_one_of
from mdm.model.settings import Settings
from mdm.model.survivorship import Survival

RANKING_RULES = ("system_priority", "most_frequent", "most_agreed", "most_recent_at_source", "most_recent")
"""The survivorship rules that can choose between entities. The others judge spellings."""
RELATION_RULES = ("system_priority", "most_frequent", "most_recent_at_source")


class Relation(Settings):
    hierarchy: bool = False
    """Each entity has one parent at a time, and none is its own ancestor."""
    many: bool | None = None
    """Whether an entity keeps every link, or survivorship chooses one. By default it keeps all of a child list or a
    file of links, or under `union`. The choice goes by a lock, by the rules that you list, and then by
    `system_priority`, `most_frequent`, `most_recent_at_source` and the later start. Rules that judge spellings, and
    plug-ins, have no say."""
    entity_type: str | None = None
    """The type that the links run from. Needed only for a relation that stewards alone state."""
    to: str | None = None
    """The type that such links run to. By default, the same."""


@dataclass(frozen=True)
class Reference:
    """One field of the type `reference`."""

    entity_type: str
    child: str | None
    name: str
    fields: Mapping[str, Field]
    """It and the fields beside it."""

    @property
    def field(self) -> Field:
        return self.fields[self.name]

    @property
    def relation(self) -> str:
        return self.field.relation or self.name

    @property
    def to_type(self) -> str:
        return self.field.to or self.entity_type

    @property
    def origin(self) -> "Reference | None":
        """In a file of links, the field that names where each link starts."""
        return Reference(self.entity_type, self.child, self.field.of, self.fields) if self.field.of else None

    @property
    def from_type(self) -> str:
        return self.origin.to_type if self.origin else self.entity_type

    def path(self, name: str | None = None) -> str:
        """Of the field, or of one beside it."""
        return f"{self.child}.{name or self.name}" if self.child else name or self.name

    def system_named_by(self, system: str) -> str | None:
        """Whose records a system's values name. None is any system's, by an identifier."""
        given = self.field.system
        return (given.get(system) if isinstance(given, dict) else given) or (None if self.field.by else system)


def all_references(entity_type: str, spec: EntityType) -> Iterator[Reference]:
    for child, fields in [(None, spec.fields), *((name, rows.fields) for name, rows in spec.children.items())]:
        yield from (Reference(entity_type, child, n, fields) for n, f in fields.items() if f.type == "reference")


def references_of(entity_type: str, spec: EntityType) -> list[Reference]:
    """Those that state links. One that only says where another's link starts is left out."""
    found = list(all_references(entity_type, spec))
    origins = {(reference.child, reference.field.of) for reference in found}
    return [reference for reference in found if (reference.child, reference.name) not in origins]


def naming_identifiers(entity_types: Mapping[str, EntityType], entity_type: str) -> list[str]:
    """The fields by which any reference names records of this type."""
    references = (found for name, spec in entity_types.items() for found in all_references(name, spec))
    return sorted({found.field.by for found in references if found.field.by and found.to_type == entity_type})


@dataclass(frozen=True, eq=False)
class RelationRules:
    """All that the settings say of one relation."""

    name: str
    ends: tuple[tuple[str, str], ...]
    """Each entity type that it runs from, with the one that it runs to."""
    hierarchy: bool
    many: bool
    references: tuple[Reference, ...]
    rules: tuple[str, ...]
    systems: tuple[str, ...]

    @property
    def entity_types(self) -> set[str]:
        return {name for ends in self.ends for name in ends}

    @property
    def watched_types(self) -> set[str]:
        """Those whose changes can change its links."""
        return self.entity_types | {reference.entity_type for reference in self.references}

    @property
    def attributes(self) -> list[str]:
        return list(dict.fromkeys(name for reference in self.references for name in reference.field.attributes))

    def fields(self, attribute: str | None = None) -> set[tuple[str, str]]:
        """The entity type and path of each field that gives an attribute or, with none, the links and their dates."""
        return {
            (reference.entity_type, reference.path(name))
            for reference, field in ((reference, reference.field) for reference in self.references)
            for name in ({attribute} & {*field.attributes} if attribute else (reference.name, field.of, *field.dates))
            if name
        }


def edition_of(relations: Iterable[RelationRules]) -> str:
    """Differs where the settings would choose other links from the same statements."""
    decisive = [(each.name, each.ends, each.hierarchy, each.many, each.rules, each.systems) for each in relations]
    return sha256(repr(decisive).encode()).hexdigest()[:16]


def relations_in(entity_types: Mapping[str, EntityType], declared: Mapping[str, Relation]) -> dict[str, RelationRules]:
    stated: dict[str, list[Reference]] = {}
    for entity_type, spec in entity_types.items():
        for reference in references_of(entity_type, spec):
            stated.setdefault(reference.relation, []).append(reference)
    return {
        name: _rules(name, declared.get(name, Relation()), stated.get(name, []), entity_types)
        for name in sorted({*stated, *declared})
    }


def _rules(
    name: str, relation: Relation, references: list[Reference], entity_types: Mapping[str, EntityType]
) -> RelationRules:
    ends = [(reference.from_type, reference.to_type) for reference in references]
    ends += [(relation.entity_type, relation.to or relation.entity_type)] if relation.entity_type else []
    chosen: list[str] = []
    systems: list[str] = []
    for reference in references[:1]:
        settings = entity_types[reference.entity_type].survivorship
        survival = settings.fields.get(reference.child or reference.name, Survival())
        chosen, systems = survival.rules or settings.default, survival.systems or settings.systems
    is_listed = chosen == ["union"] or not references or any(each.child or each.origin for each in references)
    many = not relation.hierarchy and (is_listed if relation.many is None else relation.many)
    rules = tuple(rule for rule in dict.fromkeys([*chosen, *RELATION_RULES]) if rule in RANKING_RULES)
    return RelationRules(name, (*dict.fromkeys(ends),), relation.hierarchy, many, (*references,), rules, (*systems,))


def check_relations(
    declared: Mapping[str, Relation], entity_types: Mapping[str, EntityType], systems: Collection[str]
) -> None:
    for entity_type, spec in entity_types.items():
        for reference in all_references(entity_type, spec):
            child = ("children", reference.child) if reference.child else ()
            with inside("entity_types", entity_type, *child, "fields", reference.name):
                _check_reference(reference, entity_types, systems)
    stated = [found.relation for name, spec in entity_types.items() for found in references_of(name, spec)]
    for name, relation in declared.items():
        must_be_a_name(name, "relations")
        with inside("relations", name):
            if not relation.entity_type:
                must_be_one_of(name, dict.fromkeys(stated), "reference field with the relation")
            for setting, end in (("entity_type", relation.entity_type), ("to", relation.to)):
                if end:
                    must_be_one_of(end, entity_types, "entity type", setting)
            if relation.hierarchy and relation.many:
                raise Mistake(("many",), "in a hierarchy each entity has one parent. Remove one of the two settings.")


def _check_reference(reference: Reference, entity_types: Mapping[str, EntityType], systems: Collection[str]) -> None:
    def having(field_type: str, fields: Mapping[str, Field]) -> list[str]:
        return [name for name, field in fields.items() if field.type == field_type]

    field, beside = reference.field, {n: other for n, other in reference.fields.items() if n != reference.name}
    must_be_a_name(reference.relation, "relation")
    must_be_one_of(reference.to_type, entity_types, "entity type", "to")
    named = [*field.system, *field.system.values()] if isinstance(field.system, dict) else [field.system]
    for system in filter(None, named):
        must_be_one_of(system, systems, "system", "system")
    if field.by:
        identifiers = having("identifier", entity_types[reference.to_type].fields)
        must_be_one_of(field.by, identifiers, f"identifier of {reference.to_type} named", "by")
    if field.of:
        must_be_one_of(field.of, [n for n in having("reference", beside) if not beside[n].of], "reference", "of")
    for setting, name in (("start", field.start), ("end", field.end)):
        if name:
            must_be_one_of(name, having("date", beside), "field of the type date named", setting)
    for name in field.attributes:
        must_be_one_of(name, beside, "field", "attributes")


def check_listed(names: Collection[str], entity_type: str, relations: Mapping[str, RelationRules]) -> None:
    outgoing = [name for name, relation in relations.items() if entity_type in dict(relation.ends)]
    for name in names:
        must_be_one_of(name, outgoing, f"relation from {entity_type} named")
