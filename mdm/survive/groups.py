"""Which fields survive together, and by which rules.

Counting ignores letter case and, in names, addresses, phones and identifiers, spaces and punctuation. Dates, sexes,
phones, websites and numbers are counted, and reach a plug-in, in their one spelling.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from mdm.model.access import ALL_FIELDS
from mdm.model.attributes import COMPOSITE_KINDS, Attribute, Kind, country_fields, kind_of
from mdm.model.config import HubConfig
from mdm.model.fields import Field
from mdm.model.relations import RELATION_RULES
from mdm.model.survivorship import Survival, fields_of, natural_groups
from mdm.standardize import Conventions, Standardizer
from mdm.standardize.conventions import hub_word_lists
from mdm.standardize.locale import Locales
from mdm.standardize.spelling import Step, plan_steps

_USUAL = ("system_priority", "valid", "most_frequent", "most_agreed", "most_complete", "most_recent_at_source")
# People move, so newer contact details beat more frequent ones.
_CONTACT = ("system_priority", "valid", "most_recent_at_source", "most_frequent", "most_agreed", "most_complete")
# A name with its middle name should not lose to two copies without it.
_NAME = ("system_priority", "valid", "most_agreed", "most_complete", "most_recent_at_source")
_DEFAULTS = {"address": _CONTACT, "phone": _CONTACT, "email": _CONTACT, "person_name": _NAME}

# Elsewhere punctuation can be the value: 1.5 is not 15, and blood group A- is not A.
_PUNCTUATED_FREELY = {
    *COMPOSITE_KINDS["person_name"], *COMPOSITE_KINDS["address"], "business_name", "phone", "identifier",
}  # fmt: skip
_INITIALLED = ("given_name", "middle_name")
_COUNTED_RESPELT = ("birth_date", "date", "sex", "phone", "number", "website")
_INHERITED = "_record."


@dataclass(frozen=True)
class FieldGroup:
    """Fields that come from one record, or a child list."""

    name: str
    fields: tuple[str, ...]
    is_child: bool
    rules: tuple[str, ...]
    systems: tuple[str, ...]
    loose: frozenset[str]
    """The fields whose spaces and punctuation do not tell two values apart."""
    attribute: Attribute | None
    """What tells a real value from a placeholder or a slip, if the fields make one value."""
    before_choice: tuple[Step, ...] = ()
    """Respellings of every record's value, so that the rules count two spellings of a date as one."""
    after_choice: tuple[Step, ...] = ()
    """Respellings of the value chosen. Parts that were only worked out must not help it to win."""
    initialled: frozenset[int] = frozenset()
    """The places of the fields in which one letter may stand for a name."""

    @cached_property
    def columns(self) -> tuple[str, ...]:
        """Its members of a record or a golden record."""
        return (self.name,) if self.is_child else self.fields

    @cached_property
    def inherited(self) -> dict[str, str]:
        """The record's fields that tell a child row's country, each by the name that the steps know it by."""
        names = (name for step in self.before_choice for name in (step.country, step.line) if name)
        return {name: name.removeprefix(_INHERITED) for name in names if name.startswith(_INHERITED)}

    @property
    def inputs(self) -> tuple[str, ...]:
        """With the country and address that tell how to read them."""
        readers = (*self.before_choice, *self.after_choice, *(self.attribute.origins if self.attribute else ()))
        telling = (name for reader in readers for name in (reader.country, reader.line) if name and not self.is_child)
        return tuple(dict.fromkeys((*self.columns, *telling, *self.inherited.values())))

    @property
    def kinds(self) -> set[Kind]:
        """The kinds of value whose reading or spelling its golden value depends on."""
        spelt = {kind_of(step.type) for step in (*self.before_choice, *self.after_choice)}
        return spelt | {self.attribute.kind} if self.attribute else spelt

    @property
    def is_union(self) -> bool:
        return self.rules == ("union",)


def plan_groups(config: HubConfig, entity_type: str) -> list[FieldGroup]:
    """Every field and child list, each in exactly one group."""
    spec = config.entity_types[entity_type]
    settings, natural = spec.survivorship, natural_groups(spec.fields, spec.children)
    members = settings.members(spec.fields, natural)
    groups = []
    for name, fields in (members | {name: list(child.fields) for name, child in spec.children.items()}).items():
        survival, is_child = settings.fields.get(name, Survival()), name in spec.children
        types = (spec.children[name] if is_child else spec).fields
        whole = None if is_child else next((a for a in natural.values() if set(fields_of(a)) == set(fields)), None)
        usual: tuple[str, ...] = _DEFAULTS.get(whole.kind if whole else "", _USUAL)
        usual = RELATION_RULES if not is_child and types[fields[0]].type == "reference" else usual
        chosen = survival.rules or (["union"] if is_child else settings.default)
        # The usual rules settle whatever the chosen ones leave tied.
        rules = ("union",) if chosen == ["union"] else tuple(dict.fromkeys([*chosen, *usual, "mixed_case"]))
        systems = tuple(dict.fromkeys(settings.systems if survival.systems is None else survival.systems))
        loose = frozenset(field for field in fields if types[field].type in _PUNCTUATED_FREELY)
        as_typed = {ALL_FIELDS, name} & set(settings.as_typed)
        respelt = [field for field in fields if not as_typed and (is_child or field not in settings.as_typed)]
        steps = tuple(_steps(types, respelt, name if is_child else None, spec.fields))
        after = (
            () if is_child or "union" in rules else tuple(step for step in steps if step.type not in _COUNTED_RESPELT)
        )
        before = tuple(step for step in steps if step not in after)
        initialled = frozenset(
            at for at, field in enumerate(fields) if not is_child and types[field].type in _INITIALLED
        )
        groups.append(
            FieldGroup(name, tuple(fields), is_child, rules, systems, loose, whole, before, after, initialled)
        )
    return groups


def spellings_of(config: HubConfig, entity_type: str, field: str, text: str) -> set[str]:
    """How golden records may spell a text of `FIELD` or `CHILD.FIELD`, before the data has settled the locales."""
    steps = [step for group in plan_groups(config, entity_type) for step in (*group.before_choice, *group.after_choice)]
    steps = [step for step in steps if field == (f"{step.child}.{step.field}" if step.child else step.field)]
    word_lists = hub_word_lists(config)
    codes = [config.locale] if config.locale else Locales(word_lists).written
    spellings = (Standardizer(config, Conventions(locale=code, word_lists=word_lists)).spelling for code in codes)
    name = field.rpartition(".")[2]
    return {spelling.row(steps, {name: text}, "")[name] for spelling in spellings}


def _steps(
    types: Mapping[str, Field], fields: Collection[str], child: str | None, of_record: Mapping[str, Field]
) -> Iterator[Step]:
    """A field that a plug-in standardizes may mean anything, and is left alone."""
    for attribute in natural_groups(types, ()).values():
        (origin,) = attribute.origins
        *telling, inherits = country_fields(types[fields_of(attribute)[0]], types, of_record)
        country, line = (name and _INHERITED + name for name in telling) if inherits else (origin.country, origin.line)
        kept_fields = {
            kind: name for kind, name in origin.fields.items() if name in fields and not attribute.standardizer
        }
        yield from plan_steps(replace(origin, fields=kept_fields, child=child), types, country, line)
