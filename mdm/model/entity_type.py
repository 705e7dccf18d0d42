"""What is mastered, and by which rules."""

from collections.abc import Collection
from typing import Any

from pydantic import model_validator

from mdm.model.attributes import Attribute, gather_attributes, reference_attributes
from mdm.model.cleansing import Cleansing, Profiling
from mdm.model.fields import RESERVED_NAMES, ChildList, Field
from mdm.model.matching import Matching
from mdm.model.mistakes import Mistake, inside, must_be_a_name
from mdm.model.settings import Settings
from mdm.model.stewardship import Stewardship
from mdm.model.survivorship import Survivorship
from mdm.model.templates import TEMPLATES, Template


class EntityType(Settings):
    template: Template | None = None
    """Supplies the usual fields, which `fields` adds to or replaces."""
    fields: dict[str, Field]
    """Each field's type, or its settings. With a `template`, it may be left out."""
    children: dict[str, ChildList] = {}
    """Lists of which a record holds any number of rows."""
    profiling: Profiling = Profiling()
    """What the profile counts, besides the usual."""
    cleansing: Cleansing = Cleansing()
    """The checks and changes that each record passes through."""
    matching: Matching = Matching()
    """Thresholds, weights, rules and keys, in place of learnt ones."""
    survivorship: Survivorship = Survivorship()
    """Which record each golden value comes from."""
    stewardship: Stewardship = Stewardship()
    """What happens to updates and stewards' decisions after the load."""

    @property
    def attributes(self) -> list[Attribute]:
        found = gather_attributes(self.fields, self.children)
        found = [attribute for attribute in found if "reference" not in attribute.origins[0].fields]
        # By themselves, references do not say what a record is.
        return found and [*found, *reference_attributes(self.fields, self.children)]

    @property
    def all_fields(self) -> dict[str, Field]:
        """With those of the child lists, as `CHILD.FIELD`."""
        return self.fields | {
            f"{child}.{name}": field for child, rows in self.children.items() for name, field in rows.fields.items()
        }

    @property
    def holds_links(self) -> bool:
        """Its records are the rows of a file of links, which say nothing of themselves."""
        return any(field.of for field in self.fields.values()) and not self.attributes

    @property
    def former(self) -> str | None:
        """The child list of former details."""
        return next((name for name, rows in self.children.items() if rows.former), None)

    def with_former(self, names: Collection[str]) -> set[str]:
        """Those fields, and the ones that hold their former values, which must be masked and shown alike."""
        found = set(names)
        for attribute in gather_attributes(self.fields, self.children) if found and self.former else ():
            paths = [
                (kind, origin.child, f"{origin.child}.{name}" if origin.child else name)
                for origin in attribute.origins
                for kind, name in origin.fields.items()
            ]
            kinds = {kind for kind, _, path in paths if path in names}
            found |= {path for kind, child, path in paths if child == self.former and kind in kinds}
        return found

    def referring_to_itself_as(self, name: str) -> "EntityType":
        """With `to` left out wherever it is that name."""

        def plain(fields: dict[str, Field]) -> dict[str, Field]:
            return {n: f.model_copy(update={"to": None}) if f.to == name else f for n, f in fields.items()}

        children = {n: rows.model_copy(update={"fields": plain(rows.fields)}) for n, rows in self.children.items()}
        is_named = any(field.to == name for field in self.all_fields.values())
        return self.model_copy(update={"fields": plain(self.fields), "children": children}) if is_named else self

    @model_validator(mode="before")
    @classmethod
    def _fill_from_template(cls, value: Any) -> Any:
        if isinstance(value, dict) and value.get("template") and isinstance(value.get("fields", {}), dict):
            return value | {"fields": TEMPLATES.get(str(value["template"]), {}) | value.get("fields", {})}
        return value

    @model_validator(mode="after")
    def _sections_agree(self) -> "EntityType":
        if not self.fields and not self.children:
            raise Mistake(("fields",), "an entity type needs at least one field.")
        for section, names in (("fields", self.fields), ("children", self.children)):
            for name in names:
                must_be_a_name(name, section)
                if name in RESERVED_NAMES or (name in self.fields and name in self.children):
                    raise Mistake((section, name), f"the name '{name}' is taken. Choose another.")
        for child, rows in self.children.items():
            for name in rows.fields:
                must_be_a_name(name, "children", child, "fields")
        if sum(rows.former for rows in self.children.values()) > 1:
            raise Mistake(("children",), "only one child list can be `former`.")
        gather_attributes(self.fields, self.children)  # It refuses an attribute of two kinds.
        with inside("profiling"):
            self.profiling.check(self.all_fields)
        with inside("cleansing"):
            self.cleansing.check(self.all_fields)
        with inside("survivorship"):
            self.survivorship.check(self.fields, self.children)
        with inside("stewardship"):
            self.stewardship.check([*self.fields, *self.children])
        return self
